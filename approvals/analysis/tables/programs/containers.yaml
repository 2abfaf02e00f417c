# Containers, clusters and infrastructure.
docker podman nerdctl:
  options: -v:read -D -c= --context= -H=host --host=host --log-level=
  commands:
    ps images logs top stats port diff info version events search: read
    inspect: &inspect {options: "* -f=template --format=template --type=", needs: template, otherwise: secret}
    history: &history {options: "* --no-trunc:secret"}
    exec: &exec
      options: -itT -uw= -e=export --env=export --user= --workdir= --interactive --tty --no-TTY --index=
      operands: text command
      needs: command
      flags: remote
    build: build
    rm rmi: &remove {does: delete, options: "* -f:forced --force:forced"}
    push: send
    ? >-
      run create start stop restart kill pause unpause rename update pull tag commit cp load import save export login logout
      attach
    : write
    volume network system context node stack plugin secret manifest buildx builder pod machine swarm:
      commands:
        ls list ps inspect logs top stats port diff df du info events show services version exists tree: {options: "* --bootstrap:write"}
        exec: *exec
        build bake: build
        rm remove prune leave: *remove
        push: send
        create run start stop restart kill pause unpause update scale deploy pull tag connect disconnect use init join cp: write
    container image service config:
      commands:
        inspect: *inspect
        history: *history
        ls list ps logs top stats port diff exists tree: read
        exec: *exec
        build: build
        rm remove prune: *remove
        push: send
        create run start stop restart kill pause unpause update scale pull tag cp: write
    compose: &compose
      options: -fp= --file= --project-name= --profile= --env-file= --project-directory=
      commands:
        ps ls logs top images port version events stats: read
        config convert: {does: secret, options: "* -q:read --quiet:read --services:read --volumes:read --images:read --profiles:read -o=output --output=output --lock-image-digests:write"}
        exec: *exec
        build: build
        down rm: delete
        push: send
        up run create start stop restart kill pause unpause pull scale cp: write
docker-compose podman-compose: *compose
crictl: {commands: {ps pods images logs inspect inspecti inspectp stats info version: read, rm rmi rmp: delete}}
kubectl oc:
  everywhere: >
    -A -n= --namespace= --context= --cluster= --request-timeout= --all-namespaces --kubeconfig=kubeconfig -s=:unknown
    --server=:unknown --profile:unknown --profile-output:unknown --log-file:unknown --cache-dir:unknown
  commands:
    get: {options: "* -lL= --selector= --field-selector= --raw=resource", operands: resource}
    describe: {options: "* -l=", operands: resource}
    logs top explain events version api-resources api-versions wait: {options: "* -lc="}
    whoami: {options: "* -t:secret"}
    diff: {options: -R -fk=path -l= --filename=path --recursive --server-side}
    kustomize: {operands: path}
    cluster-info: {does: read, commands: {dump: {options: -o= --output= --namespaces= --output-directory=output}}}
    auth: {commands: {can-i whoami: read, reconcile: write}}
    plugin: {commands: {list: read}}
    config:
      commands:
        view: {options: "* --raw:secret --flatten:secret"}
        current-context get-*: read
        use-context use set set-* unset rename-context: write
        delete-*: delete
    rollout: {commands: {status history: read, restart undo pause resume: write}}
    exec: {options: -itq -c= --container= --stdin --tty, operands: text command, needs: command, flags: remote}
    delete drain: {does: delete, options: "* -lo= -f=path --dry-run:read --force:forced --grace-period=", sweeps: namespaces}
    apply create replace patch edit scale autoscale set label annotate taint cordon uncordon expose run cp debug certificate:
      does: write
      options: "* -lopc= -fk=path --dry-run:read --replicas= --image= --force:forced"
    port-forward proxy attach: unknown
kubectx kubens: {options: -c --current -d:delete, operands: changed}
kustomize: {commands: {version: read, build: {options: -o=output --output=output, operands: path}, edit create: write}}
stern: read
helm:
  everywhere: -n= --namespace= --kube-context= --kubeconfig=kubeconfig --debug --post-renderer:unknown
  commands:
    list ls history hist show inspect search version env verify: read
    status: {options: "* -o=:secret --output=:secret"}
    get: {commands: {values all manifest hooks: secret, notes metadata: read}}
    lint template: {options: "* -f=file --values=file --set= --output= --output-dir=output --dependency-update:write"}
    repo plugin dependency dep: {commands: {list ls: read, add update up build install index: write, remove rm uninstall: delete}}
    install upgrade: {does: write, options: "* -f=path --values=path --set= --version= --install --dry-run:read --dependency-update:write"}
    rollback create package pull fetch test registry: write
    uninstall delete del un: delete
    push: send
minikube: {commands: {status ip version: read, profile addons: {commands: {list: read}}, start stop: write, delete: delete}}
kind k3d eksctl: {commands: {version: read, cluster: {commands: {list: read, create start stop: write, delete: delete}}, get: {options: "*", operands: file}, create load scale upgrade: write, delete: {does: delete, options: "*", sweeps: clusters}}}
argocd: {commands: {version: read, app proj cluster repo: {commands: {list get history diff logs manifests: read, sync create set rollback: write, delete rm: delete}}}}
flux: {commands: {get logs check version tree events stats: read, reconcile suspend resume create bootstrap: write, delete uninstall: delete}}
terraform tofu terragrunt:
  style: words
  options: -chdir=path -v:read -version:read
  commands:
    version validate graph: {options: -json -no-color -type= -draw-cycles}
    # These forms, and an output that is asked for by name, do not mask sensitive values.
    show: {options: -json:secret -no-color}
    output: {options: -json:secret -raw:secret -no-color, operands: secret}
    providers: {does: read, commands: {schema: read, lock mirror: write}}
    plan:
      options: >
        -no-color -json -destroy -refresh-only -compact-warnings -detailed-exitcode -input -lock -refresh -var= -var-file=
        -target= -replace= -parallelism= -lock-timeout= -out=output -generate-config-out=output
    fmt: {does: write, options: -check:read -diff -recursive -no-color, operands: path}
    state: {commands: {list show: read, pull: secret, mv push replace-provider: write, rm: delete}}
    workspace: {commands: {list show: read, new select: write, delete: delete}}
    apply: {does: write, options: "* -destroy:sweeping -auto-approve:forced"}
    destroy: {does: delete, options: "* -auto-approve:forced"}
    init get import refresh taint untaint force-unlock login logout test: write
pulumi:
  commands:
    version whoami about logs: read
    preview: build
    stack config: {does: read, everywhere: -sj --json --show-secrets:secret, commands: {ls output history: read, get: secret, set init select: write, rm: delete}}
    up refresh import new: write
    destroy: delete
ansible ansible-playbook: {does: write, options: "* -ilemau=", flags: remote}
ansible-doc: read
vagrant: {commands: {status version: read, global-status: {operands: none}, box snapshot plugin: {commands: {list: read}}, up halt reload provision suspend: write, destroy: delete}}
virsh: {commands: {list dominfo domstate dumpxml nodeinfo net-list pool-list version: {options: --all, operands: name}, start shutdown reboot: write, destroy undefine: delete}}
vault:
  style: words
  commands:
    status version list: read
    read: secret
    kv secrets auth policy: {commands: {list: read, get: secret, put patch enable write: write, delete destroy disable: delete}}
    write login: write
    delete: delete
