# What destroys the whole of something. Each is a regular expression, in which spaces and line breaks mean nothing.

# A program with its subcommands, whatever its operands.
commands: >
  dropdb | mysqladmin\ drop | (?:redis|valkey)-cli\ (?i:flushall|flushdb)
  | mkfs(?:\.\w+)? | mke2fs | mkswap | blkdiscard | (?:lv|vg|pv)remove | zpool\ destroy | diskutil\ erase\w*
  | (?:terraform|tofu|terragrunt|pulumi)\ destroy | (?:minikube|k3d\ cluster)\ delete | (?:gh|glab)\ repo\ delete
  | (?:aws\ s3|gsutil)\ rb | heroku\ (?:apps:destroy|pg:reset) | fly(?:ctl)?\ (?:apps|volumes)\ destroy
  | aws\ \S+\ delete-(?:bucket|db-instance|(?:db-|cache-)?cluster|database|namespace|repository|volume|file-system|stack)
  | gcloud\ (?:.+\ )?(?:projects|clusters|databases|sql\ instances|buckets|disks|repos|repositories|namespaces)\ delete
  | az\ (?:group|aks|acr|disk|cosmosdb|storage\ (?:account|container)|(?:sql|postgres|mysql)\ (?:\S+\ )?(?:db|\S*server))\ delete
  | (?:doctl|hcloud)\ (?:.+\ )?(?:cluster|databases|volume)\ (?:delete|rm)
# The first two words of a statement, and the words of another tool's name.
statements: drop\ (?:database|schema|owned)
tools: >
  (?:\w+\ )* (?:delete|drop|destroy)\ (?:db\ )?(?:database|disk|bucket|namespace|cluster|repo|repository)
  | (?:\w+\ )* (?:database|disk|bucket|namespace|cluster|repo|repository)\ (?:delete|drop|destroy)

# Targets. A program's `sweeps` names one of these. A home folder written as `~` or `$HOME` arrives as `/home/~`.
roots: >
  (?: /+ (?:bin|boot|etc|lib|lib64|opt|root|sbin|srv|usr|var|var/lib|(?:home|Users)(?:/[^/]+)?)? | \.git )
  (?: (?:/|(?<=/)) \.?\*+ )?
disks: /dev/(?:(?:[shv]|xv)d[a-z]+\d*|(?:nvme|mmcblk|md|dm-|r?disk)\d\w*|(?:mapper|disk)/.+)
buckets: (?:s3|gs)://[^/]+/?\**
namespaces: (?i:(?:.*,)?(?:ns|namespaces?|pv|persistentvolumes?)(?:[,/].*)?)
clusters: clusters?
mongo_databases: (?s:.*\.dropDatabase\(.*)
