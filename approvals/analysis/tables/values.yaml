# Roles that judge a value by its shape. The first kind whose regular expression matches the whole value decides, and a
# value that matches none is unknown. Spaces and line breaks in them mean nothing.
none: {}
date_format: {read: '\+.*', write: '.*'}
http_method: {read: '(?i:GET|HEAD|OPTIONS)', delete: '(?i:DELETE)', send: '.*'}
http_header: {read: '(?i:accept[\w-]*|content-type|user-agent|cache-control|range|host|origin|x-github-api-version):[^$`]*', send: '.*'}
write_out: {read: '(?!@|.*%output)[^$`]*'}
literal: {read: '[^$`]*'}
jq: {secret: '.*(?:\$ENV|(?<![.\w"])env\b).*', read: '.*'}
yq: {unknown: '.*\b(?:system|eval)\s*\(.*', secret: '.*(?:\$ENV|(?<![.\w"])(?:str)?env\b).*', read: '.*'}
resource: {secret: '(?i:(?:.*,|/.*/)?secrets?(?:[,/.?].*)?)', read: '.*'}
printf_format: {unknown: '.*%[-+\ \#\d.*]*n.*', read: '.*'}
shell_option: {read: 'pipefail|errexit|nounset|xtrace|noglob|verbose|globstar|nullglob|dotglob|extglob'}
kernel_setting: {write: '.*=.*', read: '[\w./-]+'}
alias: {write: '.*=.*', read: '[\w.-]+'}
local_archive: {unknown: '[^/]*:.*', read: '.*'}
number: {read: '[\d.]+[a-z]?'}
psql_variable: {read: 'ON_ERROR_STOP=\w+'}
psql_format: {read: '(?:pager|format|border|expanded|footer|null|tuples_only)(?:=\w*)?'}
git_setting:
  read: >
    (?i: color\.\w+ | core\.quotepath | core\.abbrev | log\.(?:date|decorate) | diff\.(?:renames|noprefix|algorithm|context)
      | advice\.\w+ | user\.(?:name|email) ) = .* | (?:core\.pager|pager\.\w+) = (?:cat|false)?
ssh_option:
  read: (?i:ConnectTimeout|BatchMode|StrictHostKeyChecking|ServerAlive\w+|LogLevel|Port|User|IdentitiesOnly|PasswordAuthentication)[=\ ][\w.-]+
dd_setting: {read: '(?:bs|ibs|obs|count|skip|status|iflag)=\w+', write: '.*'}
# Among the options that ps takes without a dash, `e` shows each process's environment.
ps_style: {secret: '(?=.*e)[acefhjlmnruvwxHSTZ]+', read: '.*'}
unit_property: {secret: '(?:.*,)?Environment(?:,.*)?', read: '.*'}
mongo_script:
  delete: '.*\.(?:drop|delete|remove)\w*\(.*'
  write: '.*(?:\.(?:insert|update|replace|create|rename)\w*\(|\$out|\$merge).*'
  read: >
    show\ (?:dbs|databases|collections)
    | db(?:\.\w+)?(?:\.(?:find|findOne|count|countDocuments|estimatedDocumentCount|distinct|stats|getIndexes|version
      |getCollectionNames|serverStatus|limit|sort|skip|pretty|toArray)\([\w\s{}\[\]:,'"$.@-]*\))+;?
name: {read: '[\w.:/-]+'}
# A kubeconfig can name a program to run, so only those in the usual places pass.
kubeconfig: {read: '(?:~|\$HOME|/root|/home/\w+)/\.kube/[\w.-]+|/etc/(?:kubernetes|rancher/k3s)/[\w.-]+'}
mongo_database: {read: '(?!.*\.m?js$)[\w.:/@+?=&-]+'}
package: {read: '(?!.*\.rb$)[\w@+./-]+'}
# A Go template for `docker inspect`. It may print the environment unless it picks only other fields.
template:
  read: >
    (?=.*\{\{) (?:[^{$`]|\{\{-?\s*(?:end|println|(?:json\s+|range\s*)?\.(?:State|NetworkSettings|Mounts|Id|ID|Name|Image|Created|Size|RestartCount
    |Architecture|Os|RepoTags|RepoDigests|IPAddress|Source|Destination|HostConfig\.\w+|Config\.(?:Image|User|WorkingDir|ExposedPorts|Hostname))(?:\.\w+)*)\s*-?\}\})+
  secret: '.*'
secret: {secret: '.*'}
# An operand of a build tool that is plainly a path or a number, and so no further target.
project_file: {build: '.*[./].*|\d+|build|src|tests?'}
