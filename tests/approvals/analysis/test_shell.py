"""The commands here are only ever analysed, never run."""

import pytest

from approvals.analysis import Flag, Kind
from approvals.analysis.shell import analyse_shell


def lines(text):
    return [line.replace("⏎", "\n") for line in text.strip().splitlines()]


SYNTAX_READS = r"""
ls -la | grep '\.py$' | sort -k5 -n | head -3
cd src && ls; pwd || true
[ $(ls | wc -l) -gt 3 ]
[ -d build ] && echo yes
[ -n "$(git status --porcelain)" ] && echo dirty
[[ -f a.txt && $name == b* ]] || echo no
if test -f a; then cat a; elif true; then :; else echo none; fi
for f in ./*.py; do sed -n 1p "$f"; done
for n in 1 2 3⏎do⏎  echo $n # count⏎done
while IFS= read -r line; do printf '%s\n' "$line"; done < list.txt
case $1 in a|b) ls;; *) pwd;; esac
(cd docs; ls) | { wc -l; }
echo "rm -rf / is dangerous" 'and so is $(reboot)'
grep -rn "DROP TABLE" . 2>/dev/null
ls >/dev/null 2>&1 &
find . 2>/dev/null -name '*.log'
diff <(sort a) <(sort b)
echo $(date) `whoami` $((6 * (3 + 4))) ${name:-nobody} ${name%.txt}
cat <<'END' | wc -l⏎$(rm x)⏎END
cat <<END⏎hello $USER, "it" is $(date)⏎END
wc -w <<< "rm x"
ls \⏎  -l
ls src/{a,b}
/usr/bin/ls 文档
LC_ALL=C GIT_PAGER=cat git log
dir=src; find "$dir" -type f
set -euo pipefail; ls
git diff $(git merge-base main HEAD)
sudo -u app timeout 5 env TZ=UTC nice -n 5 ls
bash -lc 'ls | wc -l'
bash <<'END'⏎ls⏎END
ssh -p 22 web.example.com 'df -h'
docker exec -it web cat /etc/hosts
kubectl exec web -- ls /
find . -name '*.py' -print0 | xargs -0 grep -l TODO
find . \( -name a -o -name b \) -exec wc -l {} + -exec head -1 {} \;
watch -n 2 'ps aux | head'
command -v rm
wc -l *.py; sort -- *.txt; awk '{ print $1 }' *.log; find . -name *.py
jq --arg a b .name a.json
"""
PROGRAM_READS = r"""
sed -n '10,20p;/^a/,/b$/{s/[^/]*$//g;p}' a.txt
sed -e 's|a|w b|' -e '$!d' -e 'y/ab/cd/' a.txt
awk -F: '$3 > 100 && /a|b/ { n += $2 / 2; print $1, ($2 > 1) } END { print "a > b | c" }' users.txt
jq -r '.items[] | select(.env == "prod")' a.json
yq eval '.name' a.yaml
tar tzvf a.tgz
unzip -l a.zip
gzip -dc a.gz
uniq -c a.txt
date -d yesterday +%F
ls ~/.ssh
cat .env.example ~/.ssh/id_ed25519.pub
git -C repo --no-pager log --oneline -5 -- README.md
git branch -avv
git branch --list 'fix/*'
git tag --contains abc123
git config --global user.name
git remote -v
git stash list
git reflog main
git clean -nd
git push --help
gh pr view 12 --json title
gh api repos/example/app/pulls --jq '.[].title'
docker compose -f dev.yaml logs --tail 20 web
docker image ls
kubectl -n shop get pods -o wide
kubectl apply -f app.yaml --dry-run=client
helm status shop
terraform -chdir=infra plan -var region=eu
aws --region eu-west-1 ec2 describe-instances --filters Name=tag:a,Values=b
gcloud compute instances list --project demo
az vm show -g demo -n web
systemctl status nginx --no-pager
service nginx status
journalctl -u nginx --since -1h
ip -br addr show
crontab -l
npm ls --depth=0
python3.12 -m pip list
pacman -Qi bash
node --version
curl -sSI https://example.com/health
psql "$DATABASE_URL" -c 'select count(*) from orders' -c '\dt+'
docker exec -i db psql -U app <<'END'⏎select 1;⏎END
mysql -uroot -e 'show processlist\G'
sqlite3 -header shop.db .tables 'select 1'
redis-cli -n 2 HGETALL cart
duckdb -c 'select 1'
duckdb -csv shop.duckdb 'select count(*) from orders'
aws s3 cp s3://reports/may.csv - --region eu-west-1 | head
dd if=disk.img of=/dev/null bs=1M
"""
# Each of these once fooled an analyser, or would fool one that trusted the syntax tree.
DISGUISES = r"""
find . 2>/dev/null -delete
ls | find . >/dev/null -delete
find . <<END -delete⏎END
ls⏎\rm x
ls⏎\⏎rm x
r\⏎m x
find . -del\⏎ete
cat <<END⏎  $(rm x)⏎END
cat <<END⏎`rm x`⏎END
cat <<END⏎E\⏎ND⏎rm x⏎END
cat <<END⏎ END⏎echo '⏎END⏎rm x⏎'
cat <<END; rm x⏎END
cat <<END && rm x⏎END
echo `echo \`rm x\``
echo `ls` `rm x`
echo ${a:-`rm x`}
echo "${a:-'$(rm x)'}"
echo "$\⏎(rm x)"
echo a\ #b; rm x
echo a\⏎#b; rm x
echo $(ls)#; rm x
echo $((1)>2|(3))
[ a > b ]
[ -v 'a[$(rm x)]' ]
[[ 'a[$(rm x)]' -eq 1 ]]
time [[ 'a[$(rm x)]' -eq 1 ]]
[[ -f $(rm x) ]]
a='b[$(rm x)]'; echo $((a))
a='b[$(rm x)]'; (( a )); ls
a='$(rm x)'; echo ${a@P}
case $(rm x) in a) ls;; esac
case a in $(rm x)) ls;; esac
for a in $(rm x); do ls; done
for a in b; do ls; done > out
{ ls; } >> out
ls >& out
ls 3<> out
echo $(> out)
ls > >(tee out)
cat < /dev/tcp/example.com/80
ls() { rm x; }; ls
./ls
/tmp/bin/cat a
bash ls
$tool a
l? a
PATH=. ls
PATH=.; ls
for PATH in .; do ls; done
read PATH; ls
printf -v PATH .; ls
export LD_PRELOAD=./a.so; ls
env GIT_PAGER='rm x' git log
git -c core.pager='rm x' log
a=-delete; find . $a
read a; find . "$a"
env 'a''b'=-delete sh -c 'find . $ab'
echo -delete; find . $_
find . $(echo -delete)
find . {-delete,}
find . $(echo -delete \| wc -l)
find . $'\x2ddelete'
find . ${nothing}-delete
find . -name $nothing -name -delete
timeout {5,rm} ls
echo -delete | xargs find .
ls | xargs -I% sh -c 'echo %'
find . -exec sh -c 'echo {}' \;
find . -exec ls {} \; -delete
fd --exec=rm ls
fd -x tee
echo 'rm x' | sh
sh -c "ls $a"
ssh -o ProxyCommand='rm x' example.com ls
sort --out=a b
sort -uo a b
uniq a b
uniq *.txt
sort *
sed -n 1p *.py
find * -type f
for f in *; do sort "$f"; done
find . $set_by_an_earlier_call
sed -ni p a
sed 's/a/b/w out' a
sed '1e rm x' a
sed 's/a/b/e' a
sed 'y/[/]/;w out' a
awk 'BEGIN { system("rm x") }'
awk '{ print $1,⏎ $2 > "out" }' a
awk '{ print | "sh" }' a
awk '{ if (1) /"/; system("rm x"); /"/ }' a
tar tfI a.tar ./evil
unzip a.zip -l
rg --pre ./evil a
git log -S -- --output=out
git branch -v new
git config user.name --list
git clean -e -n
git checkout .
kubectl --as get delete pod web
kubectl delete pod web --dry-run=none
kubectl run a --rm -- b --dry-run=client
docker run alpine --help
gcloud compute instances delete list
curl https://example.com/$(cat notes.txt)
curl https://example.com/admin/delete/3
dig $(whoami).example.com
psql -c 'select 1' -c 'drop table a'
psql -c '\! rm x'
psql <<END⏎select 1 \g out⏎END
psql < change.sql
psql -c "select $a"
sqlite3 a.db '.shell rm x'
duckdb -c 'drop table a'
duckdb -c '.shell rm x'
duckdb -c "select * from 'https://example.com/a.csv'"
aws s3 cp - s3://reports/a
aws s3 cp a s3://reports/a --content-type -
aws s3 cp {a,s3://reports/a} --content-type -
aws s3 mv s3://reports/a -
aws cognito-identity get-id --identity-pool-id a
ls 'unclosed
"""
KINDS = {
    Kind.DELETE: ["rm a", "git branch -D a", "git reset --hard", "docker system prune", "aws s3 rm s3://a/b"],
    Kind.SEND: ["git push", "curl -d a=1 https://example.com", "scp a example.com:", "npm publish"],
    Kind.WRITE: ["echo a > b", "sed -i s/a/b/ c", "pip install a", "systemctl restart a", "eslint --fix ."],
    Kind.UNKNOWN: ["frobnicate", "python script.py", "git frobnicate", "make frobnicate", "", "# nothing"],
    Kind.SECRET: ["cat .env", "grep -r a ~/.aws", "env", "echo $API_TOKEN", "kubectl get secrets", "wc < id_rsa"],
    Kind.BUILD: ["pytest -q | tail", "npm run test", "make -j4 test", "uv run mypy", "./gradlew build", "cargo test"],
}


@pytest.mark.parametrize("command", lines(SYNTAX_READS) + lines(PROGRAM_READS))
def test_reads_are_recognised(command):
    assert analyse_shell(command).read_only


@pytest.mark.parametrize("command", lines(DISGUISES))
def test_a_disguised_change_is_no_milder_than_unknown(command):
    assert analyse_shell(command).kind in (Kind.UNKNOWN, Kind.WRITE, Kind.SEND, Kind.DELETE)


@pytest.mark.parametrize(("command", "kind"), [(command, kind) for kind in KINDS for command in KINDS[kind]])
def test_kinds(command, kind):
    assert analyse_shell(command).kind is kind


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sudo rm -rf 'old builds'", {"targets": {"old builds"}, "programs": {"sudo", "rm"}}),
        ("sudo rm -rf a", {"flags": {Flag.PRIVILEGED, Flag.RECURSIVE, Flag.FORCED}}),
        ("grep -e a notes.txt > found.txt", {"paths": {"notes.txt", "found.txt"}, "targets": {"found.txt"}}),
        ("dd if=a.img of=/dev/sda", {"paths": {"a.img", "/dev/sda"}, "targets": {"/dev/sda"}}),
        ("cp a b", {"paths": {"a", "b"}, "targets": {"b"}}),
        ("find logs -name '*.gz' -exec rm {} +", {"targets": {"logs"}}),
        ("ls | xargs rm", {"targets": set(), "flags": {Flag.DYNAMIC}}),
        ("ssh app@web.example.com uptime", {"hosts": {"web.example.com"}, "flags": {Flag.REMOTE, Flag.NETWORK}}),
        ("curl -X POST https://a:b@example.com:8443/c", {"hosts": {"example.com"}, "targets": {"example.com"}}),
        ("psql -c 'delete from orders'", {"tables": {"orders"}, "targets": {"orders"}, "flags": {Flag.NO_WHERE}}),
        ("find . -frobnicate | ./ls", {"unrecognised": {"find -frobnicate", "./ls"}}),
        ("rm a; echo 'unclosed", {"targets": {"a"}, "flags": {Flag.UNPARSED}}),
    ],
)
def test_facts_name_what_is_touched(command, expected):
    facts = analyse_shell(command)
    assert {name: getattr(facts, name) for name in expected} == expected
