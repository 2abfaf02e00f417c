# Package managers.
apt apt-get aptitude:
  everywhere: -qy --quiet --yes
  commands:
    list search show policy depends rdepends showsrc why changelog: {options: -aniufv --installed --upgradable --upgradeable --all-versions --names-only --full --manual-installed}
    install reinstall upgrade dist-upgrade full-upgrade: {does: write, options: "* -s:read --simulate:read --dry-run:read -oct=:unknown"}
    update download source build-dep: write
    remove purge autoremove autopurge clean autoclean: delete
apt-cache: {commands: {search show showpkg showsrc policy depends rdepends madison pkgnames stats: {options: -nf --names-only --full --installed --recurse}}}
apt-mark: {commands: {show*: read, hold unhold auto manual: write}}
apt-file: {commands: {search find list show: {options: -lx}, update: write}}
dpkg:
  does: write
  options: >
    -lLsSpcIV:read --list:read --listfiles:read --status:read --search:read --contents:read --info:read --verify:read
    --get-selections:read --print-architecture:read --print-foreign-architectures:read --audit:read -i:write --install:write
    --configure:write -rP:delete --remove:delete --purge:delete
dpkg-query: read
rpm:
  does: write
  options: -qV:read --query:read --verify:read -ailfpcdRv --all --info --list --changelog --requires --provides --whatprovides --whatrequires --scripts --last --qf= --queryformat= -UF:write -e:delete --erase:delete
dnf yum microdnf zypper:
  everywhere: -qyC --quiet
  commands:
    list info search se provides whatprovides repolist repoinfo repos lr repoquery check-update list-updates deplist: {options: -vl --installed --available --all --enabled --showduplicates}
    history: {does: read, commands: {list info: read, undo redo rollback: write}}
    install in reinstall update up upgrade downgrade makecache refresh: write
    remove rm erase autoremove clean: delete
apk: {commands: {info list search policy stats version: {options: -vaeLRrsIu --installed --who-owns}, add update upgrade fix: write, del: delete}}
pacman yay paru:
  commands:
    -Q* --query -Ss -Si -Sii -Sl -Sg -F -Fl: {options: -qeidtlmnosuk --info --list --search --owns --explicit --quiet}
    -S* -U* --sync --upgrade: write
    -R* --remove: delete
brew:
  options: --prefix:read --cellar:read --repository:read -v:read
  commands:
    list ls info search outdated deps uses leaves desc config doctor: {options: -v1 --versions --cask --formula --json --tree --installed --verbose, operands: package}
    services: {does: read, commands: {list info: read, start stop restart run: write}}
    tap: {operands: changed}
    install reinstall update upgrade link unlink pin unpin bundle: write
    uninstall remove rm cleanup autoremove untap: delete
snap flatpak: {commands: {list info find search version changes services connections remotes history: read, install refresh update revert: write, remove uninstall: delete}}
pip pip3:
  options: -V:read --disable-pip-version-check
  commands:
    list show freeze check inspect help debug: &listing
      options: -vfoelq --verbose --files --outdated --uptodate --editable --local --user --all --not-required --format= --exclude= --exclude-editable --disable-pip-version-check
    index: {commands: {versions: {options: --pre}}}
    config cache: {commands: {list get dir info: *listing, set unset edit: write, purge remove: delete}}
    install download wheel: {does: write, options: "* -rec=path"}
    uninstall: delete
pipx: {commands: {list: read, install upgrade upgrade-all inject: write, uninstall: delete}}
pipdeptree: {options: -rja -p= --json --json-tree --reverse --packages=}
uv:
  options: -V:read
  commands:
    pip: {commands: {list show freeze check tree: *listing, install sync compile: write, uninstall: delete}}
    python tool cache: {commands: {list dir find: {options: --only-installed --all-versions}, install pin upgrade: write, uninstall clean prune: delete}}
    tree: {does: write, options: --frozen:read --locked:read --depth= --outdated}
    version: {options: --short, operands: changed}
    run: &runner {does: build, options: -q --frozen --locked --no-sync --all-extras --extra= --group=, operands: command}
    build: build
    add sync lock init venv export: write
    remove: delete
    publish: send
poetry pdm pipenv hatch:
  commands:
    show list graph check about search: read
    env: {commands: {info list show: read, use create: write, remove: delete}}
    version: {options: -s --short, operands: changed}
    run: *runner
    build test: build
    add install update lock init new sync: write
    remove uninstall: delete
    publish: send
conda mamba micromamba:
  commands:
    list info search: read
    env: {commands: {list: read, export: {options: -n= --name= --no-builds --from-history -f=output --file=output}, create update: write, remove: delete}}
    config: {does: write, options: --show:read --show-sources:read --get:read}
    install create update upgrade: write
    remove uninstall clean: delete
twine: {commands: {check: read, upload: send}}
npm pnpm yarn bun:
  options: -v:read -gsr --global --silent --prefix=path -C=path --cwd=path --filter= --workspace=
  commands:
    ls list ll la view info show outdated why explain search root prefix bin whoami ping query help fund: read
    audit: {does: read, options: --json --production --prod --omit= --audit-level= --level= --fix:write, commands: {fix: write, signatures: read}}
    config pkg: {commands: {get list ls: {options: -lg --json --global, operands: config_key}, set edit fix: write, delete rm: delete}}
    licenses workspaces: {commands: {list ls info: read}}
    cache: {commands: {ls list dir: read, clean: delete}}
    test t build lint typecheck check: &script {does: build, options: "* --fix:write --write:write"}
    run run-script: {does: read, commands: {test test:* build build:* lint typecheck type-check check: *script}}
    install i ci add update up upgrade link init create dedupe rebuild version pack login logout deprecate dist-tag owner access: write
    uninstall un remove rm prune unpublish: delete
    publish: send
npx bunx: {does: build, options: --no-install, operands: command}
gem:
  options: -v:read
  commands: {list search info contents which env environment outdated dependency specification: read, install update build: write, uninstall cleanup yank: delete, push: send}
bundle bundler: {options: -v:read, commands: {list show info outdated version: {options: --paths --path --name-only}, exec: *runner, install update add lock: write, remove clean: delete}}
composer:
  options: -V:read
  commands: {show info outdated why depends licenses search validate audit: read, test: build, install update require dump-autoload create-project: write, remove: delete}
nvm pyenv rbenv asdf mise fnm: {commands: {ls list versions version current which ls-remote: read, install use: write, global local: {operands: changed}, uninstall: delete}}
rustup: {options: -V:read, commands: {show which: read, toolchain target component: {commands: {list: read, add install: write, remove uninstall: delete}}, update default install: write}}
