"""The commands here are only classified. The cases are model-labelled."""

import pytest
from django.core.management import call_command

from approvals.analysis import Call, analyse
from approvals.models import Override, Rule
from approvals.rules.editing import install_shipped_rules
from approvals.rules.overrides import examine
from approvals.rules.rulebook import Rulebook

CWD = "/srv/shop"
PASS = r"""
mkdir -p src/cart/tests
mkdir -p src/{cart,orders} && touch src/cart/__init__.py
mv notes.md docs/
mv "old name.md" docs/new.md
mv docs/*.md notes
cp -r src/cart src/basket
cp -t docs a.md b.md
cp /srv/shop/a.py /srv/shop/b.py
chmod +x scripts/test.sh
chmod -x a.py
sed -i 's/cart/basket/g' src/a.py src/b.py
sed -i '' 's/cart/basket/; /^import os$/d' src/a.py
sed -i '' -e '/^\/\/ old/d' src/*.ts
sed -i.bak -E "s|/usr/lib|../lib|" src/a.py
echo done > notes.txt
printf 'a\n' >> .gitignore
pytest -q 2>&1 | tee out.log
pytest > out.log 2>&1; tail -5 out.log
head -3 /etc/hosts > hosts.txt
echo "" >> a.py
mv docs/a.md .
git diff > change.patch
sed -i '/^$/d; 3d; 5s/.*//' a.py
sort a.txt > b.txt && mv b.txt a.txt
cat a.py && echo x | tee a.py
mv src/cart.* src/test_*.py lib
git show HEAD:a.py > old.py
sed -i s/a/b/ src/a.py && git commit -am "fix: a typo in src/a.py"
black . && isort src
ruff format && ruff check --fix src
npx prettier --write "src/**/*.ts"
uv run ruff format src
.venv/bin/black src
python -m black src
cargo fmt --all
gofmt -w .
go fmt ./...
node_modules/.bin/biome check --write .
npm run lint -- --fix
npm run format
make fmt
git add -A && git commit -m "Remove the old deploy script; see https://example.com/1"
git add . && git status
git commit -am 'rm -rf is not run'
git -C web add src/a.ts
git mv a.py b.py
git checkout -b fix/rounding
git switch -c fix origin/main
git branch spike
cd web && npm test && cd .. && git add web
cd web && mv a.ts ../src/
cd web; mkdir out
(cd web && touch a) && touch b
cd web && cd app && make
RUN_SLOW=1 pytest
PYTHONPATH=src LOG_LEVEL=debug python -m pytest
env CGO_ENABLED=0 GOOS=linux go build ./...
CI=1 timeout 60 ./scripts/test.sh --verbose
bash scripts/run-tests.sh tests/test_delete.py
python tests/test_cart.py
npx tsx src/cart.test.ts
""".strip().split("\n")
PASS += [
    "cat > src/a.py <<'END'\nimport os\nos.remove('/etc/x')\nEND",
    "git add a.py && git commit -m \"$(cat <<'END'\nRound the total\n\nIt didn't (always) add up.\nEND\n)\"",
    "git commit -F - <<'END'\nRound the total\nEND",
]
ASK = r"""
git push
git commit -m x && git push
npm publish
npm install left-pad
pip install -e .
uv add httpx
npx frobnicate
uv run --with evil black .
rm a.py
mkdir a && rmdir b
git rm a.py
truncate -s 0 a.py
: > a.py
> a.py
cp /dev/null a.py
mv a.py /dev/null
git reset --hard
git reset HEAD~1
git checkout -- a.py
git checkout a.py
git checkout .
git checkout -B main
git checkout -b x -f
git switch -C main
git switch -c x --discard-changes
git restore a.py
git show HEAD:a.py > a.py
git show HEAD:a.py | tee a.py
git show HEAD:a.py > old && mv old a.py
sort a.py > ./a.py
sort < a.py > a.py
cat a.py | sort | tee a.py
true | tee a.py
tee a.py < /dev/null
sed -i d a.py
sed -i 's/a/b/; 1,$d' a.py
sed -i 's/.*//' a.py
sed -i -n 's/a/b/' a.py
sed -i.md s/a/b/ CLAUDE
sed -i s/a/b/ src/CLAUDE.*
cp keys/id_* notes
cp site.ke? notes.txt
mypy --install-types
python -m mypy --install-types
git stash drop
git stash
git branch -D x
git branch -M main
git branch -f main HEAD~3
git commit --amend -m x
git commit --amen -m x
git commit -m x --no-verify
git commit -nm x
git commit -m $MESSAGE
git commit -m "$(cat .env)"
git commit -m "$(rm a)"
git commit -F ~/.ssh/id_rsa
git -c core.hooksPath=/dev/null commit -m x
git -c user.name=Ada commit -m x
git -C ../other commit -m x
git -C web -C ../.. add .
git --git-dir=../other/.git add .
git add -f build
git add .env
git add :/
git tag v1
git config user.name Ada
git rebase main
HUSKY=0 git commit -m x
env HUSKY=0 git commit -m x
export HUSKY=0; git commit -m x
GIT_DIR=../other git add .
GIT_TRACE=1 make
PATH=bin pytest
PATH=bin; mkdir a
LD_PRELOAD=a.so make
NODE_OPTIONS=--require=./a.js npm test
NODE_TLS_REJECT_UNAUTHORIZED=0 npm test
PYTHONPATH=../other pytest
DATABASE_URL=postgres://db.example.com/shop pytest
DJANGO_SETTINGS_MODULE=shop.production pytest
PUBLISH=1 make build
CDPATH=/etc cd cron.d && touch a
mkdir ../x
mkdir -p src/{a,../../b}
mkdir -p {src,.claude}
touch /tmp/x
touch ~/x
touch $HOME/x
touch "$(dirname $PWD)/x"
cp a.py ../other/
cp -t /etc a
cp -t/etc a
cp --target-directory=/etc a
cp --target=/etc a
cp -s a b
cp -r template/. .
cp -r template/ .
mv template/* .
npx mkdir a
echo -n "" > a.py
cp ~/.aws/credentials a.txt
cp .env a.txt
mv ../other/a.py .
mv -f a b
ln -s /etc etc
chmod 777 a
chmod u+s a
chmod -R +x .
chmod --reference=a b
sed -i 's/a/b/' /etc/hosts
sed -i 's/a/b/w /etc/x' a
sed -i '' 'w /etc/x' a
sed -i '1e id' a
sed -i'../*' s/a/b/ a
sed -i -f edits.sed a
sed -i s/a/b/ ./*.md
sed -i s/a/b/ .*
sed -n 'w /etc/x' a
perl -pi -e 's/a/b/' a
find . -exec sed -i s/a/b/ {} +
ls | xargs touch
echo x > ../a
echo x >& ../a
echo x >! ../a
echo x | tee -a ~/.bashrc
echo $FROBNICATE > a
env > a
curl https://example.com/a > a
echo x > .git/hooks/pre-commit
echo x >> CLAUDE.md
cp a .claude/settings.json
mv a .github/workflows/ci.yml
mv .husky old
touch .mcp.json
cd .git && touch hooks/x
cd .. && touch x
cd /tmp; touch x
cd && touch x
cd web; touch ../x
cd web || touch ../x
cd web && ls || touch ../x
cd web && ls; touch ../x
cd web | cat && touch ../x
ls | cd web && touch ../x
cd web && ls & touch ../x
! cd web && touch ../x
(cd web) && touch ../x
echo $(cd web && pwd) && touch ../x
echo `cd web` && touch ../x
cd web && for i in 1 2 3; do cd ..; done; touch x
builtin cd .. && touch x
eval 'cd ..'; touch x
pushd .. && touch x
env -C .. touch x
sh -c 'cd ..; touch x'
shopt -s dotglob; sed -i s/a/b/ src/*
sudo mkdir a
ssh example.com mkdir a
./mkdir a
black ../other
prettier --write ~/notes
ruff check --output-file /etc/x
cmake --install out
./deploy.sh
./build.sh --push
./scripts/build-and-ship.sh
../test.sh
python job.py
python -c 'print(1)'
python tests/reset_db.py
node -e 1 tests/a.js
npm run release
npm run format:db
make fmt install
yarn frobnicate
npm
""".strip().split("\n")


@pytest.fixture
def passes(db):
    install_shipped_rules()
    call_command("rules", "enable", "coding")
    rulebook = Rulebook.current()

    def check(command, **annotations):
        call, facts = examine(Call("Bash", {"command": command}, annotations=annotations, cwd=CWD), None, overrides)
        return rulebook.classify(call, facts.as_json()).effect == "allow"

    overrides = [Override(tool="*", treatment="distrust")]  # which must keep what says where paths lead
    return check


def test_what_stays_inside_and_can_be_taken_back_passes(passes):
    assert [command for command in PASS if not passes(command)] == []


def test_all_else_asks(passes):
    assert [command for command in ASK if passes(command)] == []


def test_a_write_through_a_link_asks(passes):
    links = {"out": "/etc", "out/a": "/etc/a", "out/{a": "/etc/{a", "hooks": "/srv/shop/.git/hooks", "lib": CWD}
    commands = ["cp a out", "echo x > out/a", "cd out && touch a", "mv a hooks", "mkdir out/{a,b}", 'cp a o"ut"']
    commands += ["mkdir new && cp a new/../out", "git -C out add .", "cd lib && touch ../a"]
    assert [command for command in commands if passes(command, links=links)] == []
    assert passes("cp a lib", links=links)


def test_relative_paths_start_where_the_shell_is(passes):
    assert passes("mv a ../b", current_folder="/srv/shop/web")
    assert passes("cd /srv/shop && git add . && make", current_folder="/srv/other")
    for folder in ("/srv/other", "/srv/shop/.git", "web", 7):
        commands = ["touch a", "git commit -m x", "/usr/bin/make", "echo x > a", "cd /srv/shop; touch a"]
        assert [command for command in commands if passes(command, current_folder=folder)] == []
    assert not passes("cat config", current_folder="/home/ada/.kube")


def test_an_upgrade_passes_no_more_until_an_admin_says_so(passes):
    Rule.objects.filter(shipped_as="coding-commands").delete()
    install_shipped_rules()
    calls = [Call("Bash", {"command": command}, cwd=CWD) for command in ("pytest", "mkdir a", "./test.sh", "black .")]

    def effects():
        return [Rulebook.current().classify(call, analyse(call).as_json()).effect for call in calls]

    assert effects() == ["allow", "ask", "ask", "ask"]
    call_command("rules", "enable", "coding")
    assert effects() == ["allow"] * 4


@pytest.mark.parametrize(
    "command", ["chmod -x a", "chmod -R -w,+x a", "chmod --reference=b a", "chown --reference b a"]
)
def test_a_mode_in_the_form_of_an_option_leaves_the_target_in_place(command):
    assert analyse(Call("shell", {"command": command})).targets == {"a"}
