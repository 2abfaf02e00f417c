# Words in the names, descriptions and arguments of tools that are neither `shell` nor `sql`.

reads: >
  get list read search find fetch show view describe lookup look query count check inspect retrieve browse grep glob ls
  cat stat head tail diff preview explain calculate compute compare summarize summarise analyze analyse estimate
  validate think whoami ping peek blame
# These make a read only at the end of a name: git_log, but not log_event.
read_nouns: log logs status info history tree top exists details stats summary schema metadata
changing_phrases: >
  \bgit\ fetch\b | ^(?!.*\bget\b).*\b(?:update|patch|set|start|stop|close|sync|import|export|upload|push)$
  | ^empty\ \w | ^check\ (?:in|out|off)\b | \bopen\ (?:an?\ )?(?:pull|pr|issue|ticket|account|case)\b
derived_verb: (?!design$) (?:re|un|de|dis|over|auto|bulk|batch) (?P<stem>\w+)
# To resolve a name is to look it up.
reading_phrases: resolve\ (?!.*\bby\b)(?:\w+\ )*(?:id|name|url|uri|path|handle|symbol|address|domain|dns|hostname)
# To list something for sale is to offer it, in a name or in a description.
offering: >
  \blists?\s+ (?: (?!(?:all|every|of|is|are|available|currently|listed|offered)\b) [^\s.;]+\s+ ){1,6}
  for\s+(?:sale|rent|auction)\b
describing_reads: >
  get list read search find fetch show view describe look return retrieve display count calculate compute inspect
searches: search grep find glob lookup
# In the name of a tool that searches, or as an argument's, these say that it shows what files hold.
searches_in_files: grep ripgrep regex substring
closing_reads: list get read search view show describe info status details history stats count
runs: run execute exec eval evaluate invoke call perform do dispatch process handle manage
describing_runs: run runs execute executes invoke invokes evaluates compiles
# To run one of these is to read.
read_when_run: query queries search searches report reports lookup sql select graphql promql
# A tool with one of these in its name takes a path to be part of an address.
requesters: api http rest request elastic elasticsearch opensearch
dispatchers: editor manager tool
runners: run execute exec query sql shell bash sh zsh terminal command cmd cli psql sqlite mysql postgres
sql_names: sql postgres postgresql psql pg mysql mariadb sqlite duckdb snowflake bigquery clickhouse redshift mssql oracle athena trino

changes:
  delete: >
    delete del remove rm rmdir destroy drop purge erase wipe truncate clear prune uninstall terminate kill revoke discard
    trash expunge evict flush unlink forget clean cleanup pop dequeue drain deregister shred
  send: >
    send post reply forward email mail notify publish broadcast share invite tweet sms message comment upload push submit
    pay charge refund transfer purchase buy sell order book withdraw deposit payout escalate respond dial emit
  write: >
    create add insert update edit modify change set unset put patch write overwrite save store append replace rename move
    mv copy cp mkdir touch make upsert merge commit checkout reset revert restore rollback rebase stash init apply install
    upgrade deploy release provision scale start stop restart reboot shutdown pause resume suspend cancel close reopen
    resolve approve reject deny accept decline confirm assign unassign grant enable disable activate deactivate lock unlock
    block unblock ban mute archive unarchive mark flag star unstar pin unpin follow unfollow subscribe unsubscribe join
    leave fork import sync migrate schedule reschedule trigger rerun retry reserve claim acquire consume acknowledge ack
    dismiss exchange return issue void finalize capture complete rotate renew regenerate generate register increment
    decrement toggle attach detach link label tag click type fill press drag record download export fix repair format
    refresh rebuild reindex redeem configure alter promote cordon snooze request place sign login logout react vote
    persist expire invalidate reload transition bump rewrite amend adjust correct override seed populate ingest
    enqueue launch spawn abort interrupt freeze swap switch allocate bind mount unmount encrypt squash duplicate clone
    materialize redact hide unhide enroll remember memorize upvote rsvp vacuum compact undo redo resize downgrade disconnect
# Changing verbs that are taken for nouns after a verb that reads.
also_nouns: >
  post reply email mail message comment order book charge refund transfer purchase deposit payout share invite tweet sms
  commit merge release deploy issue label tag type link record request change update patch schedule trigger import export
  exchange return flag star pin fork stash store lock block archive format checkout push upload download set start stop
  close sync place vote trash scale transition mount
  switch duplicate override
# Of those, the ones that are also nouns before it: issue_list, order_status.
mostly_nouns: >
  issue order message comment email mail commit release label tag type link record request book charge refund stash
  return format
harmless_switches: resolve_names resolve_links follow follow_redirects follow_symlinks follow_links complete

# Regular expressions over a description in lower case.
clause: >
  (?: ^ | [.;:!\n]\s* | (?:,|\b(?:and|then|or|also|will|may|can))\s+ ) (?:(?:also|then|\w+ly)\s+)?
  (?!returns?\b|formats?\b|resolves?\s[^.]*\b(?:to|into)\s|set\s+\S+\s+to\b|captures?\s[^.,]*\b(?:snap|screen)shot\ of\ [^.,]*\bpage\b)
  (?P<verb>[a-z]+)
  (?= (?P<object>\s+(?:the|an?|it|its|them|all|any|each|every|this|that|these|those|one|new|to)\b)? )
not_about_this_call: >
  \b(?:not|never|without|nothing|no|doesn't|don't|cannot|use|before|instead)\b [^.;\n]*
needs: \b(?:requires?|needs?|using|uses|with|without|by|via|given|for|from|about|authenticat\w+)\b
passive_change: >
  \b(?:is|are|be|gets?)\s+(?:then\s+|also\s+|\w+ly\s+)?
  (?:deleted|removed|marked|sent|charged|consumed|destroyed|cleared|reset|overwritten|archived)\b

# The meaning of an argument, by its name in snake case.
arguments:
  sql: sql sql_query sql_statement sql_text raw_sql ddl
  query: query queries q statement statements stmt code cypher graphql expression
  shell: command commands cmd argv script shell shell_command command_line cmdline bash exec
  operation: action operation op method http_method request_method verb subcommand mode
  path: path paths file files filename file_name filepath file_path absolute_path directory dir dir_path folder source destination
  output: output_path output_file out_file outfile save_to save_as save_path write_to download_path
  url: url urls uri endpoint
  table: table tables table_name collection
query_keys: (?:^|_)(?:query|queries|sql|statements?|stmt|cypher|gremlin|sparql|[a-z]{1,5}ql|spl|flux|expr|script)(?:_|$)
output_keys: (?:^|_)(?:output|out|save|export|write|download|dest|destination)_(?:file|path|dir|directory|folder|to|filename)
# The rest are words in an argument's name. This is its last, if it says where or how a query runs.
settings: >
  id ids name type format language dialect mode timeout database db schema catalog project dataset warehouse index table
  collection region profile connection workgroup time start end from to step limit sort params parameters args values
prose_keys: description reason explanation title thought
carriers: input text body request payload data source content line raw document search
payloads: headers body data json form params cookies payload query
# Beside an address, these say what to do with the answer.
kept_by_the_tool: prompt question instructions selector selectors description reason explanation
path_words: path paths file files filename filepath dir directory folder
addresses: url urls uri link links href host hostname domain site website server endpoint address proxy
deliveries: callback webhook notify deliver send forward postback redirect
# The whole name of an argument that says who gets the answer, unless the tool looks for such things.
recipient_keys: b?cc | recipients? | (?:e?mail|share|upload|post|publish|report|copy)_(?:to|with)
sought: pattern patterns term terms text keyword keywords regex name
file_filters: glob globs include includes
# What these hold is matched or left out, and is never opened.
searching_keys: exclude excludes ignore selector selectors symbol extension extensions ext suffix jq jsonpath thought question topic
hiding: mask redact hide exclude omit skip no without
subjects: id ids name to cc bcc recipient recipients channel repo repository branch key email user url issue_number pull_number
# These change what a command does, in ways that the command does not show.
beside_code: env environment stdin input shell executable interpreter
writing_operators: $out $merge
sql_shape: >
  (?is: (?>(?:\s|\(|--[^\n]*\n|/\*.*?\*/)*) (?:
    select\b | with\s+(?:recursive\s+)?\S+\s*(?:\(|as\b) | (?:insert|replace|merge)\s+(?:\w+\s+){0,2}into\b | delete\s+(?:\w+\s+)?from\b
    | update\s+(?:\S+\s+){1,4}set\b | truncate\s | (?:grant|revoke)\s.+\s(?:to|from)\s | vacuum\b | pragma\s | call\s+[\w.]+\(
    | (?:create|alter|drop)\s+(?:\w+\s+){0,3}(?:table|index|view|schema|database|function|trigger|role|user|extension|sequence|type)\b
    | explain\s+(?:\(|analy[sz]e|select|query|update|delete|insert|with) | begin\s*; | copy\s+\S+\s+(?:from|to)\s | do\s+\$
    | show\s+(?:tables|databases|columns|create)\b
  ))
# GraphQL, Cypher, MongoDB and Redis.
changing_query: >
  (?:^|[}\n])\s{0,20}mutation\b | \b(?:DELETE|MERGE|CREATE|SET|REMOVE|DROP|INSERT|UPDATE|FLUSHALL|FLUSHDB|DEL)\b | (?i:\bdetach\s+delete\b)
  | \.(?:insert|update|delete|remove|drop|replace|bulkWrite|findOneAnd|findAndModify|create)\w*\( | \$(?:out|merge)\b
