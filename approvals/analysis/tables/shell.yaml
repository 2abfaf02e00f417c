system_folders: /bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /opt/homebrew/bin
help_for_subcommands: git gh glab docker podman kubectl helm terraform gcloud az npm pip pip3 uv poetry cargo conda systemctl
credential_users: psql mysql mariadb pg_dump pg_isready redis-cli mongosh
# The tables, and the further programs, that talk to no other machine. `reaching_commands` are the exceptions.
local_tables: files shell system builds
local_programs: git sqlite3 dpkg dpkg-query apt-cache ss ip ifconfig
# In a build's target, these changing verbs are nouns. The next are things that a build leaves alone.
target_nouns: type link format order message email mail comment request tag label record
live_targets: db database schema migration migrations prod production staging live remote cloud infra secrets pages in
# Programs whose plain operands are names, such as branches, packages or tests, and never something to run.
programs_that_take_names: git npm pnpm yarn pip pip3 uv poetry cargo go pytest jest vitest mocha rspec mypy eslint tsc

# The rest are regular expressions, in which spaces and line breaks mean nothing.

reaching_commands: getent | git\ ls-remote | go\ (?:list|doc|mod\ \w+) | cargo\ search
# With another operand these discard other work, apply another patch or change another setting.
commands_of_no_kind: >
  git\ (?:checkout|restore|apply|am|subtree|maintenance|update-ref|replace) | patch | truncate
  | (?:npm|pnpm|yarn|pip3?|poetry)\ (?:config|set)(?:\ .*)?
message_options: git\ (?:commit|tag)\ (?:-[a-z]*m|--message)
# NAME=value settings that cannot make a program run or write anything.
harmless_environment: >
  (?: LANG | LANGUAGE | LC_[A-Z]+ | TZ | TERM | COLUMNS | LINES | NO_COLOR | FORCE_COLOR | CLICOLOR\w* | GREP_COLORS?
    | LS_COLORS | TIME_STYLE | BLOCK_?SIZE | POSIXLY_CORRECT | CI | DEBUG | NODE_ENV | RUST_BACKTRACE | RUST_LOG
    | PYTHONUNBUFFERED | PYTHONDONTWRITEBYTECODE | GIT_OPTIONAL_LOCKS | GIT_TERMINAL_PROMPT | GH_REPO | MANWIDTH
    | AWS_PROFILE | AWS_REGION | AWS_DEFAULT_REGION | AWS_DEFAULT_OUTPUT | CLOUDSDK_CORE_PROJECT | TF_WORKSPACE
    | PGPASSWORD | MYSQL_PWD | REDISCLI_AUTH
    | COMPOSE_PROJECT_NAME | DOCKER_CONTEXT | HELM_NAMESPACE | SYSTEMD_COLORS
  ) = [^\n]*
  | (?:GIT_|GH_|AWS_|SYSTEMD_|MAN|PSQL_)? PAGER = (?:cat)?
  | PG(?:HOST|PORT|USER|DATABASE|SSLMODE|CONNECT_TIMEOUT|APPNAME) = [^$`]* | RAILS_ENV = (?:test|development)
  | IFS = [\s,:;|]*
# Names that a script may use for itself, because neither the shell nor programs heed them.
own_variables: >
  (?!.*(?:proxy|config)|[a-z]*path$|histchars$|auto_resume$) [a-z][a-z0-9_]* | [A-Z]
  | (?:(?:SRC|LOG|OUT|BASE|ROOT|DATA|TARGET|SOURCE|PROJECT|REPO|INPUT|OUTPUT|MY)_?)?
    (?:DIR|FILES?|NAME|ROOT|SRC|LOG|OUT|BASE|TARGET|REPO|URL|ID|COUNT|PATTERN|BRANCH|SHA|POD|NS|NAMESPACE|DATE|VERSION|RESULT)
# Variables that the command can fill without naming them, or that hold spaces.
chosen_variables: _ | \d+ | [@*-] | IFS | PS\d | REPLY | OPTARG | MAPFILE | BASH\w* | OLDPWD | DIRSTACK
build_targets: >
  (?:[\w:-]*:)? (?: all | build | compile | assemble | package | verify | check | lint | type[_-]?check | docs? | spec | tests? | unit
    | coverage | mypy | flake8 | py(?:py)?[\d.]* ) (?: [-_:A-Z][\w.:-]* )?
  | [\w-]+[-_]tests? | //[\w/.:]*
sending_options: --(?:push|publish|deploy|upload|submit|scan|pastebin)\b | .*\b(?:push=true|type=registry) | -P\w*(?:release|deploy|publish)
# Commands whose output is a name or a number, never an option.
plain_output: >
  \s*+ (?: pwd | whoami | hostname | nproc | uname\ -[a-z] | id\ -[ugn]+ | (?:which|command\ -v)\ \w[\w.-]*
    | date\ (?:-u\ )?\+%[\w%:-]+ | git\ rev-parse\ (?:(?:--short|--abbrev-ref)\ )?(?:HEAD|--show-toplevel)
    | git\ merge-base(?:\ \w[\w/.~^-]*){2} | git\ branch\ --show-current | git\ describe(?:\ --tags|\ --abbrev=0)*
    | [^;&\n\#|]*+(?:\|[^;&\n\#|]++)*?(?<!\\)\|\ ?wc\ -[lcw] | seq(?:\ \d+){1,3}
    | (?:pgrep|pidof)\ (?:-[fnox]\ )?\w[\w.-]* | docker\ ps\ -a?qa?
  ) \s*
