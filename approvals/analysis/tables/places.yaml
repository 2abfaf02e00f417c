# Regular expressions, in which spaces and line breaks mean nothing.
secret_files: >
  (?i: (?:^|[/:=]) (?:
    \.env (?:[.*?_-][^/]*|rc)? | [^/]*\.env | \.e[*?][^/]* | \.en[*?]
    | \.(?:netrc|pgpass|my\.cnf|mylogin\.cnf|npmrc|pypirc|git-credentials|htpasswd|vault-token|s3cfg|boto|dockercfg)
    | \.[a-z]+_history | id_(?:rsa|dsa|ecdsa|ed25519|\*)[^/]* | ssh_host_\w+_key | secret[_.-]key
    | [^/]*\.(?:pem|key|p12|pfx|jks|keystore|kdbx|ppk|tfstate|tfvars|keytab)
    | \.?(?:credentials?|secrets?|passwords?) (?:\.(?:json|ya?ml|toml|txt|ini|xml|csv|db|env))?
    | wp-config\.php | database\.ya?ml | local_settings\.py
    | service[_-]?account[^/]*\.json | kubeconfig | g?shadow-? | master\.passwd
    | (?:\.ssh|\.aws|\.gnupg|\.kube|\.azure|\.docker|\.password-store|\.config/(?:gcloud|gh)|run/secrets|ssl/private) (?:/.*)?
    | proc/.+/(?:environ|mem)
  ) /?$ )
public_files: >
  (?: \.(?:pub|example|sample|template|dist) | /known_hosts | /authorized_keys | \.(?:ssh|aws)/config
  | (?:cert|chain|ca|public)\.pem ) $
sockets: /(?:dev/(?:tcp|udp)|inet[46]?/(?:tcp|udp)/[^/]*)/(?P<host>[^/]*)
sinks: /dev/(?:null|stdout|stderr|tty|fd/[12])
secret_hosts: 169\.254\.\d+\.\d+ | metadata(?:\.google\.internal)? | 100\.100\.100\.200 | \[fd00:ec2::254\] | \d+ | 0x.*

# Whoever edits these decides what git or a coding agent runs, and whether it asks first.
controlling_files: >
  (?i: / (?: \.git | \.claude (?!/worktrees/[^/]) | \.mcp\.json | \.claude\.json | \.husky | \.githooks | \.vscode
  | \.gitconfig | \.gitmodules | \.(?:bash|zsh)rc | \.(?:bash_|z)?profile ) (?:/|$) )
wider_than_a_project: >
  /+ (?:private/)? (?: | usr(?:/local)? | var | opt | srv | tmp | home | Users
  | (?: etc | boot | dev | proc | sys | (?:usr/(?:local/)?)? (?:s?bin|lib) ) (?:/.*)?
  | (?: root | (?:home|Users)/[^/]+ ) (?: /\.config | /\.local(?:/bin)? )? )

# What a glob for hidden files, such as `.*`, is tried against.
hidden_secrets: .env .env.local .env.production .envrc .netrc .pgpass .npmrc .pypirc .git-credentials .ssh .aws

# Words in the path of an address which suggest that fetching it does something.
acting_paths: >
  delete remove destroy drop purge flush clear reset restart reboot reload shutdown stop start kill quit cancel create add
  update set send trigger deploy approve confirm unsubscribe subscribe logout enable disable exec execute run hook hooks
  webhook webhooks transfer pay refund
