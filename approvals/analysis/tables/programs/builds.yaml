# Compilers, test runners and interpreters. A build runs the project's own code, so it is never a read.
pytest py.test pyright pylint flake8 bandit jest vitest mocha rspec phpunit phpstan webpack: &build
  does: build
  options: "*"
mypy: &mypy {does: build, options: "* --install-types:write"}
tox nox: &sessions
  does: build
  options: -qvrRlp -esmft=build_target --session=build_target --parallel --recreate --list
  commands: {run r: {does: build, options: -qvr -emf=build_target, operands: project_file}, list l: build}
  operands: project_file
ctest: {does: build, options: "* -SDMT=:unknown --script=:unknown --dashboard=:unknown"}
gcc g++ cc c++ clang clang++ rustc javac tsc tsgo: {does: build, options: "* -E:unknown -P:unknown", commands: {-v -V -version: {operands: none}}, operands: text}
cmake: {does: build, options: "* --install:write -E:unknown -P:unknown --workflow:unknown -GDBS= -t=build_target --target=build_target --build= --config= --preset= -j? --parallel?", operands: project_file}
biome: {commands: {check lint format ci: {does: build, options: "* --write:write --fix:write --apply:write --apply-unsafe:write", operands: path}}}
clang-format: {options: -i:write -n --dry-run --Werror --style= --verbose, operands: file}
eslint stylelint oxlint golangci-lint: {does: build, options: "* --fix:write"}
prettier: {does: build, options: "* -w:write --write:write", operands: path}
rubocop: {does: build, options: "* -aAx:write --autocorrect:write --autocorrect-all:write --auto-correct:write"}
shellcheck yamllint hadolint pyflakes pycodestyle: {options: "*", operands: path}
black isort rustfmt: &formatter {does: write, options: --check:read --check-only:read --diff:read -qv -l= --quiet --color --line-length= --profile=, operands: path}
gofmt goimports: {style: words, options: -l -d -s -e -w:write, operands: path}
ruff: &ruff
  commands:
    check: {does: build, options: "* --fix:write --fix-only:write --add-noqa:write -o=output --output-file=output", operands: path}
    format: *formatter
    version rule linter config: read
    clean: delete
make gmake just ninja rake:
  does: build
  options: -skB -j? -C=path --jobs? --silent --keep-going -n --dry-run
  operands: build_target
mvn gradle: {does: build, style: words, options: "* -v:read -version:read", operands: build_target}
mvnw gradlew sbt bazel swift mix: {does: build, options: "*", operands: build_target}
dotnet:
  does: build
  style: words
  options: "* -info:read -list-sdks:read -list-runtimes:read"
  operands: build_target
cargo:
  options: -V:read --list:read -q --locked --offline
  commands:
    version search locate-project pkgid: {options: --limit= --workspace}
    tree metadata: {options: -d -ipe= --depth= --invert= --package= --duplicates --no-deps --format-version= --workspace --all-features --locked --offline}
    build b check c test t bench doc nextest: *build
    clippy: {does: build, options: "* --fix:write"}
    fmt: {does: write, options: --check:read --all}
    add install update new init fix vendor: write
    remove rm uninstall clean yank: delete
    publish: send
go:
  style: words
  commands:
    version doc: {options: -m -all -src -short -u}
    env: {options: -json -changed -w:write -u:write}
    list: {options: -m -u -json -deps -versions -e -test -f=}
    mod: {commands: {graph why verify: {options: -m}, tidy download init edit vendor: write}}
    build test vet: {does: build, options: "* -exec:unknown -toolexec:unknown"}
    get install fmt fix generate work: write
    clean: delete
python python3 python2:
  options: -V:read -uBI
  commands:
    -m:
      commands:
        pip:
          commands:
            list show freeze check: {options: -vfo --verbose --files --outdated --user --format=}
            --version -V: {operands: none}
            install download: write
            uninstall: delete
        json.tool: {options: --indent= --sort-keys --compact --no-ensure-ascii --json-lines, operands: file output}
        pytest unittest pylint flake8 py_compile compileall build: *build
        mypy: *mypy
        tox nox: *sessions
        ruff: *ruff
        black isort: *formatter
        venv: write
    manage.py ./manage.py: {commands: {test check showmigrations: *build, migrate makemigrations loaddata collectstatic: write, flush: delete}}
node ruby php deno lua: {does: unknown, commands: {-v: {operands: none}}}
perl: {does: unknown, options: "* -i?:write -eE=", commands: {-v -V: {operands: none}}, operands: path}
java: {does: unknown, commands: {-version: {operands: none}}}
