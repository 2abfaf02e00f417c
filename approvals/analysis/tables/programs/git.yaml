# Version control and its hosts.
git:
  options: >
    -P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects -C=path --git-dir=path --work-tree=path
    -c=git_setting -v:read
  commands:
    ? >-
      status ls-files ls-tree rev-parse describe merge-base name-rev show-ref show-branch for-each-ref cat-file check-ignore
      check-attr check-mailmap check-ref-format count-objects cherry version var verify-commit verify-tag verify-pack patch-id
    : read
    log show diff whatchanged shortlog rev-list blame annotate diff-tree diff-index diff-files range-diff: &log
      options: "* --output=output --ext-diff:unknown -SGLn="
      operands: file
    grep: {options: "* -e=pattern -ABC= -lLcq:quiet -O:unknown --open-files-in-pager:unknown", operands: pattern file}
    help: {options: -ag --all --guides}
    ls-remote: {options: -htq --heads --tags --branches --refs --symref --get-url --exit-code --sort=, operands: git_remote}
    stripspace column show-index get-tar-commit-id fast-export: {options: -s --all --strip-comments --mode=}
    rerere: {commands: {status diff remaining: read, forget clear gc: delete}}
    bundle: {commands: {verify list-heads: read, create unbundle: write}}
    archive: {options: -lv --list --format= --prefix= -o=output --output=output}
    format-patch: {does: write, options: --stdout:read -nNk -o=output}
    fsck: {options: "* --lost-found:write"}
    hash-object: {options: --stdin -t= -w:write, operands: path}
    symbolic-ref: {options: -q --short --quiet -d:delete --delete:delete, operands: text changed}
    branch:
      operands: changed
      options: >
        -arvqi --all --remotes --verbose --show-current --color --no-color --column --no-column --abbrev --no-abbrev --sort=
        --format= -l:read --list:read --contains:read --no-contains:read --merged:read --no-merged:read --points-at=:read
        -dD:delete --delete:delete -f:forced --force:forced -mMcCu:write --move:write --copy:write --set-upstream-to:write
        --unset-upstream:write --edit-description:write
    tag:
      operands: changed
      options: >
        -i --sort= --format= --column --color -l:read --list:read -n?:read -v:read --verify:read --contains:read
        --no-contains:read --merged:read --no-merged:read --points-at:read -d:delete --delete:delete -as:write -m=:write -f:forced
    config:
      does: read
      style: ordered
      operands: config_key changed
      options: >
        -l:secret --list:secret -z --global --local --system --worktree --show-origin --show-scope --name-only --null --bool --int --path
        --type= --default= -f=file --file=file --get:read --get-all:read --get-regexp:read --get-urlmatch:read --add:write
        --replace-all:write -e:write --edit:write --unset:delete --unset-all:delete --remove-section:delete
      commands: {get: {options: "*", operands: config_key}, list: secret, set edit rename-section: write, unset remove-section: delete}
    remote:
      does: read
      options: -v --verbose
      commands: {show get-url: {options: -n --all --push, operands: git_remote}, add rename set-* update: write, remove rm prune: delete}
    stash:
      does: write
      options: "*"
      commands: {list show: *log, push save pop apply branch: write, drop clear: delete}
    reflog: {does: read, options: "* --output=output -n=", operands: name, commands: {show list exists: *log, expire delete drop: delete, write: write}}
    worktree: {commands: {list: read, add move lock unlock repair: write, remove prune: delete}}
    submodule: {does: read, commands: {status summary: read, add init update sync set-*: write, deinit: delete}}
    notes: {does: read, commands: {list show: read, add append edit copy merge: write, remove prune: delete}}
    bisect: {commands: {log: read, start good bad new old skip reset: write}}
    sparse-checkout: {commands: {list: read, init set add disable reapply: write}}
    lfs: {commands: {ls-files status env version: read, track: {operands: changed}, pull fetch install untrack migrate: write, push: send, prune: delete}}
    clean: {does: delete, options: -n:read --dry-run:read -xXq -d:recursive -e= -f:forced --force:forced, operands: path}
    apply: {does: write, options: --check:read --stat:read --numstat:read --summary:read -vR -p= --apply:write, operands: path}
    push: {does: send, options: "* -f:forced --force:forced --force-with-lease:forced -d:delete --delete:delete --mirror:delete --prune:delete", operands: refspec}
    reset: {does: write, options: "* --hard:delete"}
    checkout switch: {does: write, options: "* -f:forced --force:forced"}
    rm: {does: delete, options: "* -r:recursive -f:forced", operands: path}
    add mv: {does: write, options: -n:read --dry-run:read -Auvfk --all --update --verbose, operands: path}
    restore: {does: write, options: "*", operands: path}
    commit: {does: write, options: "* -mF= --message="}
    ? >-
      merge rebase cherry-pick revert pull fetch clone init am gc repack pack-refs update-ref update-index read-tree write-tree
      commit-tree replace maintenance mergetool subtree
    : write
    prune filter-branch filter-repo: delete
    send-email: send
    credential: secret
gh glab:
  everywhere: -R= --repo=
  commands:
    status version search: read
    browse: {does: unknown, options: -n:read --no-browser:read}
    api:
      operands: api_path
      options: >
        -i -qtp= -H=http_header -X=http_method --method=http_method --header=http_header --jq= --template= --paginate --slurp
        --include --silent --verbose --cache= -fF=:send --field=:send --raw-field=:send --input=:send
    auth: {commands: {status: {options: -a -h= --hostname= --active -t:secret --show-token:secret}, token: secret, login logout refresh switch setup-git: write}}
    ? >-
      pr mr issue repo run workflow release gist label project cache secret variable ruleset org ssh-key gpg-key extension
      alias config codespace ci
    : everywhere: "*"
      commands:
        list ls view status diff checks check watch get item-list field-list trace search logs: read
        create comment note review: {does: send, options: "* -tbBHlaFm= --title= --body= --base= --head= --label="}
        delete delete-asset item-delete remove: delete
        ? >-
          edit close reopen merge ready lock unlock pin unpin transfer checkout clone fork sync rename archive run rerun cancel
          enable disable set add upload download install approve update
        : write
svn:
  commands:
    status st info log list ls cat blame diff di proplist propget: {options: -vquR -rlc= --verbose --xml --limit= --revision= --summarize, operands: path}
    commit ci import: send
    add update up checkout co revert merge move copy switch: write
    delete del rm remove: delete
hg:
  commands:
    status st log diff summary annotate blame heads branches tags id identify manifest root paths parents: {options: -vqpGmardun -lc= --stat --limit= --rev=}
    push: send
    add commit pull update revert merge clone: write
    remove rm purge strip: delete
