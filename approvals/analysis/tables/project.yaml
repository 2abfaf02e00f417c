# The commands that stay inside a coding agent's project and can be taken back.

# Entries have the form of those under programs/, but every option must be listed. These roles are checked:
# `output` is changed or moved, `copied` is a source or the destination of a copy, `created` is only made or touched,
# `path` is only named, `task` is the name of a script or a target, and `argument` is passed on to one.
programs:
  mkdir: {options: -pv --parents --verbose, operands: created}
  touch: {options: -acm --no-create, operands: created}
  mv: {options: -nv -t=output --no-clobber --verbose --target-directory=output, operands: output}
  cp: {options: -anprRv -t=copied --archive --no-clobber --recursive --verbose --target-directory=copied, operands: copied}
  tee: {options: -a --append, operands: redirected}
  chmod: {options: -v, operands: mode output}
  sed gsed: {options: -Ersz -e=sed --expression=sed --regexp-extended -i?suffix --in-place?suffix, operands: sed output}
  git:
    options: -P --no-pager -C=folder
    commands:
      add: {options: -ANuv --all --intent-to-add --update --verbose, operands: path}
      mv: {options: -kv --verbose, operands: output}
      commit: {options: -aqsv -m= -F=path --all --allow-empty --message= --file=path --quiet --signoff --verbose, operands: path}
      branch: {options: -q --quiet --no-track, operands: branch branch none}
      checkout: {options: -q -b=new_branch --quiet --no-track, operands: branch none, needs: new_branch}
      switch: {options: -q -c=new_branch --create=new_branch --quiet --no-track, operands: branch none, needs: new_branch}

  make gmake just: {options: -sk -j? -C=folder --silent, operands: task, needs: task}
  npm pnpm yarn bun:
    everywhere: -s --silent
    operands: task argument
    needs: task
    commands:
      run run-script: {operands: task argument, needs: task}
      exec: {operands: command, needs: command}
  sh bash zsh python python3 node tsx ts-node ruby: {style: ordered, operands: script_file argument, needs: script_file}

  env: {operands: environment, needs: environment}
  time nice: &wrapper {operands: command, needs: command}
  timeout gtimeout: {operands: text command, needs: command}
  npx bunx: {options: --no-install, operands: command, needs: command}
  uv poetry pdm pipenv hatch: {commands: {run: {options: -q --frozen --locked --no-sync, operands: command, needs: command}}}
  bundle: {commands: {exec: *wrapper}}

# These would fetch a package of that name in place of a file command.
package_runners: npx bunx npm pnpm yarn bun
# Reads that change how the shell takes the commands after them.
shell_settings: cd pushd popd shopt alias unset
# Controlling files and secrets that a wildcard may match.
usual_guarded_files: >-
  CLAUDE.md CLAUDE.local.md AGENTS.md GEMINI.md CODEOWNERS Jenkinsfile lefthook.yml mcp.json opencode.json mise.toml
  azure-pipelines.yml id_rsa id_ed25519 credentials.json secrets.json secrets.yaml
# Words that are harmless in the name of a script or a variable, though they name a change elsewhere, and words that are not.
harmless_words: run fix
wary_words: and force allow yes confirm real release ship clean install insecure unsafe

# The rest are regular expressions, in which spaces and line breaks mean nothing.

# Programs, with their subcommands, whose only change is to tidy the files that they are given.
formatters: >
  (?:python3?(?:\.\d+)?\ -m\ )? (?: black | isort | ruff\ (?:format|check) ) | prettier | biome\ \w+ | eslint | stylelint | oxlint
  | rubocop | rustfmt | cargo\ (?:fmt|clippy) | gofmt | goimports | go\ fmt | golangci-lint | clang-format
  | (?:npm|pnpm|yarn|bun)\ (?:run\ )?(?:lint|check)
formatting_tasks: (?:fmt|format|prettier|lint[-_:]fix)(?:[-_:][\w:-]+)?
test_files: (?:.*/)?(?:tests?|spec|__tests__)/.* | .*[._](?:test|spec)\.\w+
mode: '[ugoa]*[+-]x | 0?(?:644|755)'
suffix: '(?: \.? (?:bak|backup|orig|old|tmp) | ~ )?'  # of a backup, which must not become a controlling file
# A sed command that drops or blanks every line.
emptying_sed: >
  (?: ^ | [;\n] ) [\ \t]* (?: (?: 1,\$ | / (?: \^ | \$ | \^?\.\*\$? ) / ) [\ \t]* )?
  (?: [dqQ] [\ \t]* (?: [;\n] | $ ) | s (?P<mark>\W) \^?\.\*\$? (?P=mark){2} )
branch: '\w[\w./~^-]*'

# Before a build, a variable is harmless if it is a plain switch or number, unless its name says that it steers programs.
switches: '[A-Z][A-Z0-9_]* = (?: \d{0,9} | true | false )'
steering_variables: >
  (?: GIT | LD | DYLD | BASH | SSH | SUDO | NPM | YARN | PIP | UV | HUSKY | XDG ) (?:_.*)? | ENV | IFS | SHELL\w* | PS\d
  | .* (?: PATH | HOME | DIR | OPTIONS | OPTS | FLAGS | PROXY | CONFIG | HOST | PORT | TLS | SSL | VERIFY ) .*
build_settings: >
  (?: \w*LOG_?LEVEL | GOOS | GOARCH | PYTHONIOENCODING | CARGO_TERM_COLOR | DJANGO_SETTINGS_MODULE ) = [\w.-]+
  | \w+_ENV = (?:test|testing|dev|development) | PYTHONPATH = [\w./:-]+
