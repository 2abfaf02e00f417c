# How secrets are known. `about` and `usual_hidden_files` are lists of words. The rest are regular expressions, in which
# spaces and line breaks mean nothing.

# Names of any kind, as lower-case words with spaces between them.
nouns: >
  \b (?: [a-z]*(?:secret|password|passwd|passphrase|credential|token)s? | creds? | mnemonics? | jwts? | t?otp | dsn | conninfo
  | cookies? | kubeconfig | key(?:store|chain|ring|tab|file) | htpasswd | (?:require|store|key|db|pg)pass | masterauth
  | (?<=[a-z]\ )(?:pass|pwd?|pat)$
  | (?: api | app | access | account | admin | anon | auth | client | consumer | crypto | decryption | deploy | encryption | hmac
      | licen[cs]e | master | priv | private | role | root | service | session | shared | signing | ssh | ssl | subscription
      | tls | unseal | wallet ) \ ?keys?
  | (?:connection|conn|database|db)\ ?(?:str|string|ur[il])s? | webhook\ urls? | (?:seed|recovery|backup)\ (?:phrase|code|word)s?
  | (?:fa|mfa|verification|one\ time)\ codes? | key\ files? | extraheader | auth(?:orization)?\ headers? ) \b
lookalikes: >
  \b (?: max | min | num | n | count | total | input | output | prompt | completion | cached | reasoning | used | estimate | design
  | page | next | sync | continuation | pagination | special | added | first | second | last | one | two ) \ (?:[a-z]+\ )? (?:tokens|pass) \b
  | \b (?:page|next|sync|continuation|pagination|max|design) \ token \b
# After one of the nouns, these make the name a fact about a secret, or a thing of another kind.
about: >
  id ids name names type types count counts usage used limit limits budget cost price prices balance balances supply holders
  transfers address symbol length size policy policies rules strength requirements scanning alert alerts report status
  enabled required at date expiry expires expiration ttl lifetime age changed updated timeout rotation metadata schema
  per before after in out dir path provider consent banner

# Paths, in lower case and with forward slashes. `names.py` says in which order they are tried.
copy_suffix: '(?>(?i: \.(?:bak|backup|old|orig|save|swp|tmp|gz|enc|\d+) | ~ | ::\$data | (?<=[^./])[.\ ]++ )+) $'
public_files: >
  (?: [._-](?:pub|example|sample|template|dist) (?:\.(?:json|ya?ml|toml|ini|env|php|properties))? | ^/etc/passwd | /known_hosts | /authorized_keys | \.(?:ssh|aws)/config
  | (?:cert|chain|ca|public)\.pem | (?:^|/)(?:locales?|i18n|translations)/(?:[\w-]+/)?\w[\w.-]*\.(?:json|ya?ml) ) $
secret_files: >
  (?:^|[/:=]) (?:
    \.env (?:[.*?_-][^/]*|rc)? | [^/]*\.env (?:\.(?!(?:d\.)?[jt]s$)\w+)? | \.e[*?][^/]* | \.en[*?]
    | env\.(?: (?:local|dev\w*|prod\w*|stag\w*)(?:\.js)? | json | ya?ml | sh | list | txt )
    | id_(?:rsa|dsa|ecdsa|ed25519|\*)[^/]* | id_\w+ | krb5cc\w* | wallet\.\w+ | ssh_host_\w+_key
    | [^/]*\.(?: pem | key | p8 | p12 | pk8 | pfx | jks | keystore | kdbx? | ppk | gpg | asc | age | ovpn | keytab | tfstate | tfvars | har
               | kubeconfig | publishsettings | pubxml | ccache | rdp ) (?:\.json)?
    | wp-config\.php | (?:config\.inc|env|localsettings)\.php | (?:local_settings|settings_local)\.py | g?shadow-? | master\.passwd
    | (?:database|vault|auth)\.ya?ml | (?:auth|session)\.(?:json|toml) | (?:web|nuget)\.config | (?:local|gradle)\.properties
    | [^/]* (?: (?:service[_-]?account|adminsdk)[^/]* | (?<![a-z])(?:sa|mcp|keys?|oauth2?|s?ftp|logins|desktop_config)(?:[_.-][^/]*)? ) \.(?:json|txt)
    | (?: [^/]*(?:settings|config|application|values) [._-] (?:local|prod|production|staging|private)
        | (?:local|prod|production|private) [._-] (?:settings|config) | appsettings[^/]* ) \.(?:json|ya?ml|toml|ini|properties|xml)
    | (?: [^/]+ [._-] (?:local|override|private|postman_environment) | connections | profiles | datasources | storage_?state | opencode )
      \.(?:jsonc?|ya?ml|toml)
    | (?:[^/]*[_.-])? (?:seed|webhooks?|login|live) \.txt | (?:envs?|auth|private)/[^/.]+(?:\.(?:json|ya?ml|toml|txt))?
    | (?:config|conf|settings)/(?:[^/]*[._-])? (?:live|local|prod|production|staging) \.(?:json|ya?ml|toml)
    | (?: \.ssh | \.aws | \.gnupg | \.kube | \.azure | \.docker | \.password-store | run/secrets | ssl/private ) (?:/.*)?
    | proc/.+/(?:environ|mem) | proc/kcore | dev/k?mem | system32/config/.* | ntds\.dit | (?:auto)?unattend\.xml
  ) /?$
# Code, prose and pictures. Their names say what they are about, and not what they hold.
source_files: >
  \.(?: py[ix]? | [cm]?[jt]sx? | vue | svelte | astro | rb | erb | go | rs | java | kts? | scala | swift | [ch](?:pp|c)? | cs | php | exs? | lua | dart
  | vim | el | zig | hs | proto | graphql | sql | tf | s?css | less | html? | md[xc]? | rst | adoc | po | svg | png | jpe?g | gif | lock | map | snap ) $
# Code that is named for secrets holds the real ones if it is kept with the settings, or outside the source folders.
code_with_secrets: >
  (?:^|/) (?: (?:config|settings|instance|initializers|secrets)/[^/]* | (?:secrets?|credentials|creds|api_?keys?) ) \.(?:py|js|rb|php|exs)$
# Among hidden files, settings are sometimes written as code.
settings_as_code: (?:config|settings|rc|keys)\.\w+$
source_folders: >
  (?:^|/) (?: src | lib | app | apps | packages | pkg | internal | cmd | tests? | spec | docs? | templates | node_modules ) (?:/|$)
secret_folders: >
  (?:^|/) [._]? (?: (?:[\w-]*[_-])?(?:secrets?|credentials|creds) | passwords | keys | private[_-]?keys | keychains ) /
# Programs keep their logins in hidden files, in settings files, under /etc and in a profile's data, and no list of them could
# be complete. So such a file is secret unless `ordinary_settings` matches the path from that point on.
settings: >
  (?<![^/:=]) \.(?![./]|$) | (?: ^ | (?<=^/) | (?<=\.\.) | (?<=^/private) | (?<=^/usr/local) | (?<=/root) ) /etc/
  | (?<=/)(?: appdata | programdata | library/(?:application\ support|preferences) ) / | ^/var/lib/
  | (?<![^/:]) (?: [^/:]+ \.(?:conf|cnf|cfg|ini|properties|vars) | _\w+rc ) $
ordinary_settings: >
  \.(?: [\w*.-]*ignore | git(?:attributes|modules|keep|config|message|\*\w+|-blame-ignore-revs) | editorconfig | mailmap | ds_store
      | [\w-]+-versions? | (?:nvm|babel|swc|browserslist|coverage|pylint|input|vim|nano|screen|mocha|nyc)rc[\w.*]*
      | (?:eslint|prettier|stylelint|markdownlint|commitlint|yamllint|golangci|rubocop|clang|readthedocs|goreleaser|codecov)[\w.*-]*
      | flake8 | rspec | coverage | tmux\.conf | pre-commit-config\.yaml | (?:gitlab-ci|travis)\.yml ) $
  | \.(?: github | gitlab | circleci | husky | githooks | changeset | storybook | devcontainer | venv | tox | nox | next | nuxt | svelte-kit
        | turbo | build | bin | pnpm | \w+_cache | nvm | pyenv | rbenv | rustup | cargo/registry | m2/repository | local/(?:bin|lib)
        | (?:claude/)?worktrees ) (?:/|$)
  | \.git (?: /(?:head|\w+_head|packed-refs|commit_editmsg|(?:refs|hooks|info|logs)(?:/.*)?) )? $
  | \.vscode/(?:extensions|tasks)\.json$ | \.claude (?:/(?:commands|agents|skills|hooks)(?:/.*)?)? $ | appdata/local/temp/ | .*\.log$
  | /etc/ (?:
      (?: [\w*-]*[_-](?:release|version) | \*release | issue | hosts(?:\.\w+)? | hostname | passwd | group | shells | fstab | mtab | motd
        | timezone | localtime | services | protocols | machine-id | crontab | mime\.types | ssh/sshd?_config | security/limits\.conf
        | (?:resolv|nsswitch|sysctl|logrotate|locale|ntp|chrony|rsyslog|ld\.so)\.conf | docker/daemon\.json ) $
      | (?: nginx | apache2 | httpd | logrotate\.d | sysctl\.d | cron\.\w+ | pam\.d | init\.d | ssl/certs | apt/sources\.list(?:\.d)? ) (?:/|$) )
  | (?: setup | tox | pytest | mypy | pyvenv | php | nginx | default | httpd | apache2 | resolv | nsswitch | sysctl | logrotate | limits | locale | ntp
      | chrony | rsyslog | ld\.so | \.?tmux | logging | log4j2? | messages\w* | [\w-]+-wrapper ) \.\w+$ | (?<=/conf\.d/) | (?<=/sites-enabled/) | (?<=/sysctl\.d/)
  | /var/lib/(?:dpkg|apt|[^/]+/workspace)/
# What a glob for hidden files, such as `.*`, is tried against.
usual_hidden_files: .env .env.local .env.production .envrc .netrc .pgpass .npmrc .pypirc .git-credentials .ssh .aws
# Searching all of one of these reads the settings inside it.
whole_folders: >
  /+ (?: etc | root | (?:home|users)(?:/[^/]+)? )? /?\*? | [a-z]:/? (?:users(?:/[^/]+)?)? /?
# What `sudo` may read. Whatever else needs it was closed to the agent for a reason.
open_to_sudo: (?!.*(?:\.\.|/root/|/cwd/|/fd/|[$`{])) (?:/(?:var/log|proc|sys|etc)/.* | .*\.log)

# A Windows shell that is read as Bash: a path, whose backslashes Bash would drop, a variable, or the whole environment.
windows_paths: >
  (?<![^\s"'=<]) (?: [A-Za-z]: | %\w+% | \$env:\w+ | [.~]\.? ) \\[\w.][^\s"'|;&<>]*
windows_variables: >
  (?i: \$env:(\w+) | %(\w{3,})% | \b(?:ls|dir|cat|type)\s+(env): )

# Variables of the environment. Any other may hold a credential, whatever it is called.
plain_variables: >
  (?:\w+_)? (?: HOME | [A-Z]*PATH | [A-Z]*DIRS? | ROOT | PREFIX | FILE | (?:OLD)?PWD | SHELL | USER | [A-Z]*NAME | [EP]*[UGP]ID | HOST | PORT | REGION
  | ZONE | PROFILE | PROJECT | NAMESPACE | CONTEXT | WORKSPACE | ENV | ENVIRONMENT | STAGE | MODE | MODEL | MODULE | LEVEL | DEBUG | VERSION
  | BRANCH | REF | SHA | TAG | LANG | LANGUAGE | TZ | TERM | EDITOR | VISUAL | PAGER | DISPLAY | COLUMNS | LINES | COLORS? | CI | TMP | TEMP
  | TYPE | COUNT | LIMIT | SIZE | TIMEOUT | THREADS | WORKERS | CONCURRENCY | PARALLELISM | RETRIES | DEVICES | ENABLED | [A-Z]*FLAGS | ARCH
  | OUTPUT | INPUT | STATUS | SOCK )
  | (?:LC|XDG|TERM)_\w+ | MAX_\w+ | PS\d | IFS | CC | CXX | GO(?:ROOT|OS|ARCH) | OSTYPE | RANDOM | SECONDS | LINENO | SHLVL | REPLY | KUBECONFIG
  | PIPESTATUS | BASH\w* | USERPROFILE | _ | \d+

# A program with its subcommands. These print settings that hold credentials, though their names do not say so.
printing_commands: >
  (?:gh|glab|aws|az|gcloud)\ .*\b(?:variables?|vars|connections?|key-string|config-helper)\b.*
  | az\ .*\bkeys?\b.* | az\ (?:appconfig\ kv|container|containerapp|deployment|webapp\ config|functionapp\ config)\ (?:.+\ )?(?:show|list)
  | aws\ (?: lambda\ (?:list-functions|list-versions-by-function) | ssm\ get-parameter.* | (?:amplify|apprunner)\ (?:get|list|describe)-(?:app|branch|service).*
           | \S+\ (?:batch-)?(?:get|describe)-(?: (?:task|job)-definitions? | launch-(?:configurations|template-(?:versions|data)) | projects | builds
             | instance-attribute | configuration-settings | user-pool-client | identity-provider | authorizers? | stages? ) )
  | gcloud\ (?:.+\ )?(?:run\ \w+|functions|app\ versions|builds|instance-templates|project-info)\ describe
  | doctl\ databases\ .* | (?:pip3?|conda|mamba)\ config\ (?:list|get) | pm2\ (?:jlist|show|describe) | launchctl\ print
  | crictl\ inspectp? | systemctl\ cat | git\ var
# A program and one of its arguments.
printing_options: ps\ -[A-Za-z]*E\w* | git\ config\ --get-regexp | (?:conda|mamba)\ config\ --show.*
# These print the table, key or file that an argument names.
printing_programs: pg_dump | mysqldump | mongo(?:sh)? | defaults | gsettings | dconf | unzip | terraform\ state\ show
# These name secrets, and print only what they are called.
listing_commands: >
  (?!az\ (?!keyvault)) .*\bsecrets?(?:\ versions)?\ (?:list|ls|describe|inspect) | aws\ secretsmanager\ (?:list|describe)-.*
  | aws\ iam\ list-.* | az\ keyvault\ key\ list | (?:gh|glab)\ ssh-key\ list | doctl\ .*ssh-key\ .*
# An option that asks for what would be masked, and the words of a tool's switch that does.
revealing: >
  \b(?: reveal\w* | unmask\w* | unredact\w* | decrypt\w* | sensitive | (?:include|show|with)\ (?:values?|env\w*|user\ data) ) \b (?<!case\ sensitive)

# The words of a tool's name, and what the first sentence of its description offers.
tools: >
  \b (?: envs? | dotenv | environ | (?:environment|config|ci|project)\ (?:variable|var)s? ) \b (?!\ (?:names|list))
  | \b (?:variables?|vars|(?<!foreign\ )(?<!primary\ )(?<!public\ )(?<!issue\ )(?<!by\ )(?:keys|(?<!project\ )key)) (?:\ (?:list|get))? $
  | \b connection\ (?:info|details) | \b inspect\ container | \b container\ inspect | \b (?:helm|release)\ (?:get\ )?values | \b (?:local|session)\ storage
# A server's name and its tool's. As with `printing_commands`, what these show holds credentials.
printing_tools: >
  \b (?: (?:function|lambda|container|compose|launch)\ config\w* | (?:task|job)\ definition | (?<!notification\ )app\ ?settings
    | (?:terraform|tofu|pulumi|tfe|tfc)\ (?:\w+\ )*(?:state|outputs?) | presigned\ url | clipboard(?:\ \w+)? ) $
offered: >
  \b (?: environment\ variables? | env\ vars? | config\ vars? ) \b
# Servers that hold nothing else.
stores: >
  \b (?: (?<!obsidian\ )vault | keyvault | [a-z]*warden | [a-z]*password | lastpass | keepass\w* | doppler | infisical | secrets?\w* | keychain | keyring | t?otp
  | authenticator ) \b
