# Query languages other than SQL. `reads` are regular expressions, in which spaces and line breaks mean nothing. Each must match
# the whole of a query whose strings have been emptied to `''`, and lists what may appear, so that anything else is unknown.
reads:
  graphql: >
    (?!.*\b(?:mutation|subscription)\b) (?:query\b[\w\s()\[\]:,$!=']*)?
    \{ (?: [\w\s{}:,@] | \.\.\. | \(\s*\w+\s*:[\w\s{}\[\]:,.$'-]*\) )* \}
  cypher: >
    (?i: (?!.*(?<![.:$a-z_])(?:create|insert|merge|set|delete|remove|drop|foreach|load|call|use|alter|grant|deny|revoke|terminate)\b)
      (?!.*\w\s*\.\s*\w+\s*\() (?:(?:explain|profile)\s+)? (?:optional\s+)? match\s*(?:\w+\s*=\s*\w*)?\( [\w\s{}()\[\]:,.$*+%|=~<>!'-]* \breturn\b
      [\w\s{}()\[\]:,.$*+%|=<>!'-]* ;?
    | call\s+db\.(?:labels|relationshipTypes|propertyKeys|schema\.\w+)\(\) ;? )
  sparql: >
    (?i: (?!.*(?<![?:\w])(?:insert|delete|load|clear|drop|create|add|move|copy|service|from|into|exec\w*)\b)
      (?:(?:prefix\s+\w*:|base)\s*''\s*)* (?: select\s+(?:(?:distinct|reduced)\s+)?[?*(] | ask\b | construct\b ) [^;{]* \{ .* \} [^;]* )
  gremlin: >
    g (?: \s*\. (?: [VE] | has\w* | (?:out|in|both)[EV]? | otherV | values | valueMap | elementMap | properties | label | id | count | limit
      | range | dedup | order | by | path | group | groupCount | select | as | project | fold | unfold | sum | mean | min | max | toList | next )
      \( (?: [\w\s,'.-] | \b(?:[gl]te?|n?eq|within|between)\([\w\s,'.-]*\) )* \) )+
  mongo: >
    (?!.*\$(?:out|merge|where|function|accumulator)\b) db (?:\.\w+)?
    (?: \. (?: find | findOne | aggregate | count | countDocuments | estimatedDocumentCount | distinct | stats | getIndexes | getCollectionNames
      | limit | sort | skip | pretty | toArray ) \( (?: [\w\s{}\[\]:,'$.-] | \b(?:ObjectId|ISODate)\(''\) )* \) )+ ;?
  # Splunk's, Kusto's and CloudWatch's: a source, and stages that only filter and count.
  pipeline: >
    (?i: (?: \w [^|;\[`]* | fields\s[^|;\[`]* )?
      (?: \| \s* (?: search | where | filter | stats | tstats | eventstats | streamstats | summarize | count | top | rare | head | tail | take
        | limit | sort | order | table | fields | display | project(?:-\w+)? | extend | eval | rename | dedup | distinct | rex | regex | parse
        | spath | bin | bucket | chart | timechart | render | fillnull | getschema | mv-?expand ) \b [^|;\[`]* )+ )
  flux: >
    from\([\w\s:,']*\) (?: \s*\|>\s* (?: range | filter | group | mean | sum | count | min | max | first | last | limit | sort | keep
      | aggregateWindow | yield ) \( (?: [\w\s:,.'=!<>\[\]-] | \(\w\) )* \) )+
  redis: >
    (?i: (?: ping | info | dbsize | m?get | exists | type | p?ttl | keys | scan | strlen | h(?:get|mget|getall|keys|vals|len) | l(?:range|len)
      | s(?:members|card|ismember) | z(?:range|card|score) | x(?:range|len) ) (?:[\ ]+[\w:*.'-]+){0,4} )
# Text that a tool may be asked, but that is no program: a question, or a filter such as `status = open AND age > 3`.
question: (?i:(?:what|which|who|whose|when|where|why|how|is|are|does|did|can|should)\b) [\w\s,.'’?%-]*
filter: >
  (?>(?: [\s()] | (?i:and|or|not)\b | [\w.]+ \s* (?: [!<>]?[=~] | [<>:] | (?i:\b(?:contains|like|in|is)\b) ) \s* (?: ''|[\w.*@:-]+|\([\w\s,'.-]*\) )
  | (?i:order\s+by\s+\w+(?:\s+(?:asc|desc))?) )+)
# Plain words, for a tool that does not say that it runs anything.
keywords: '[^;{}$`|\\]*'
# SQL Server runs one of these even if it cannot make sense of the words before it.
inner_statement: >
  (?i: (?<![a-z_]) (?: delete\s+from | (?:insert|merge)\s+into | update\s+\S+\s+set
    | (?:create|alter|drop|truncate)\s+(?:table|view|index|schema|database|procedure|login) ) \b )
# The starts of programs, by which one is noticed under an argument of any name.
program_shape: >
  (?is: \s* (?: (?:optional\s+)?match\s*\( | (?:create|merge)\s*\(\w*: | mutation\b[^{]{0,200}\{ | g\.\w+\( | db\.\w+(?:\.\w+)?\(
    | exec(?:ute)?(?:\s*\(|\s+[\w.\[\]]+\s*(?:$|[;@'])) | (?:insert|delete)\s+(?:data|where)\s*\{ | flush(?:all|db)\b | \.(?:drop|set|purge)\s ) )

# The rest are lists of words.
# Besides the changing verbs of tools.yaml, these start a command in some language.
commands: >
  exec execute call do begin declare load copy define eval evalsha script config flushall flushdb dbcc sp xp usp for let
  mutation subscription kill vacuum pragma backup checkpoint reconfigure use replicaof slaveof debug
# Harmless functions, besides those of SQL.
functions: ago dc dcount values earliest latest tolower toupper toint isnotnull isnotempty startofday and or not in by
# In the name of a tool or its server, or early in its description. Text given to one of these may be a program.
languages: >
  cypher neo memgraph sparql gremlin graphql mongo mongodb redis valkey splunk spl kusto kql influx influxdb flux cassandra cql aql
  arango arangodb surreal surrealdb dynamodb partiql couchbase xquery db database graph warehouse datastore
# These cannot change anything.
reading_languages: promql prometheus logql loki traceql jql jira confluence lucene soql sosl wiql nrql gaql jsonpath jmespath xpath
# A tool with one of these in its name looks through prose.
prose: >
  recall retrieve ask
  doc docs documents documentation knowledge kb wiki notes articles papers memory memories web rag semantic natural question questions faq
