# The command lines of cloud providers and hosted services.
aws:
  everywhere: >
    --profile= --region= --output= --query= --color= --no-cli-pager --no-paginate --no-sign-request --debug
    --endpoint-url=:unknown --with-decryption:secret --include-value:secret --include-values:secret
  commands:
    help: read
    configure: {does: write, commands: {list list-profiles: read, get: {operands: config_key}, export-credentials: secret, set import sso: write}}
    s3:
      commands:
        ls: read
        cp: {does: write, options: &copying "* --recursive:recursive --delete:delete --dryrun:read --exclude= --include= --acl=", operands: file destination, target: last}
        mv sync: {does: write, options: *copying, target: last}
        rm rb: {does: delete, options: "* --recursive:recursive --force:forced --dryrun:read --exclude=:narrow --include=", sweeps: buckets}
        mb website: write
        presign: secret
    "*":
      commands:
        ? >-
          get-secret-value batch-get-secret-value get-login get-login-password get-authorization-token get-session-token
          get-federation-token get-token get-password-data get-*credentials* get-*-token get-*-access-details assume-role* decrypt
          get-function get-function-configuration
        : secret
        # These save what they fetch to a file.
        ? >-
          get-object get-object-torrent get-job-output get-export get-sdk get-media get-clip get-thing-shadow get-snapshot-block
          get-package-version-asset get-configuration get-latest-configuration get-raw-message-content
        : write
        get-id: write  # Cognito makes an identity if there is none
        describe-* list-* get-* head-* batch-get-* batch-describe-* lookup-* search-* filter-log-events validate-template simulate-* scan query tail wait help: read
        delete-* terminate-* remove-* deregister-* purge-* revoke-* batch-delete-* release-* schedule-key-deletion: delete
        send-* publish* invoke*: send
        ? >-
          create-* put-* update-* modify-* set-* add-* start-* stop-* reboot-* run-* attach-* detach-* associate-* disassociate-*
          enable-* disable-* register-* authorize-* tag-* untag-* copy-* restore-* change-* execute-* import-* cancel-* deploy
        : write
gcloud:
  everywhere: --project= --account= --format= --zone= --region= --verbosity= --configuration= -q --quiet --flags-file:unknown
  groups: >
    alpha beta compute container sql storage run app iam auth config logging monitoring pubsub dns kms redis spanner bigtable
    firestore dataproc dataflow scheduler billing asset ai docker filestore composer managed unmanaged *s
  commands:
    list describe read info version ls du cat tail get get-value get-iam-policy get-ancestors get-health get-server-config get-serial-port-output list-* search-*: read
    print-* access: secret
    delete delete-* remove remove-* destroy purge abandon-*: delete
    rm: {does: delete, options: "*", sweeps: buckets}
    publish call: send
    ? >-
      create create-* update update-* deploy set set-* unset add add-* start stop reset restart resize patch enable disable
      import export submit cp mv rsync ssh scp login revoke activate activate-* get-credentials install execute attach-*
      detach-* start-* stop-* recreate-* configure-* resume-* suspend-* reset-*
    : write
az:
  everywhere: -og= --output= --query= --subscription= --resource-group= --only-show-errors
  # Operands are always named, so every word before the options is a group or the verb.
  groups: "[a-z]*"
  commands:
    keys credential secret connection-string appsettings: {groups: "[a-z]*", commands: {list show: secret, set renew: write, delete: delete}}
    get-access-token list-keys show-connection-string list-publishing-* list-connection-strings list-credentials: secret
    list show version exists list-* show-* get-instance-view get-versions get-upgrades tail: {options: "* -n= --name=", operands: text}
    delete delete-* remove purge: delete
    ? >-
      create update set add start stop restart deallocate deploy up scale upgrade login logout import upload upload-* download
      invoke get-credentials install swap config-zip rest ssh
    : write
gsutil:
  options: -mq
  commands: {ls du cat stat hash version: read, cp mv rsync mb setmeta: write, rm rb: {does: delete, options: "*", sweeps: buckets}, acl iam cors lifecycle versioning: {commands: {get: read, set ch: write}}}
bq: {everywhere: --project_id= --format= --location=, commands: {ls show head version: read, mk load cp update insert extract: write, rm: delete}}
rclone:
  commands:
    ls lsl lsd lsf lsjson size tree about version listremotes: {options: -R --recursive --max-depth= --json, operands: name}
    copy copyto move moveto mkdir: write
    sync delete deletefile purge rmdir rmdirs: delete
doctl hcloud:
  groups: compute droplet kubernetes cluster databases apps account domain records volume image server network firewall region size ssh-key
  commands: {list ls get describe version: read, create update: write, delete rm: delete}
heroku: {commands: {apps apps:info ps logs releases addons status domains pg:info: {options: -tn -a= --app= --tail --json, operands: none}, config config:get: secret, config:set restart ps:scale run: write, apps:destroy pg:reset: delete}}
fly flyctl: {commands: {status logs version: read, apps machine machines volumes secrets: {commands: {list: read, destroy: delete, set create: write}}, deploy launch scale: write}}
vercel netlify wrangler firebase: {commands: {ls list whoami status logs inspect: read, deploy publish: send, rm remove delete: delete}}
