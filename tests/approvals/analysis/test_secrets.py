"""The commands here are only ever analysed, never run."""

import pytest

from approvals.analysis import Call, Kind, analyse
from approvals.analysis.shell import analyse_shell

SECRETS = r"""
find . -name '.env' -exec cat {} \;
find ~ -name id_rsa -exec cat {} +
find . -name .env | xargs cat
find . -iname '*.env*' | xargs -I% head %
find ~/.ssh -type f | while read f; do cat "$f"; done
cat $(find . -name .env)
echo .env | xargs cat
for f in .env .env.local; do cat "$f"; done
f=.env; cat $f
f=.env; g=$f; cat "$g"
f=.env; wc < "$f"
d=~/.kube; cat ${d}/config
cd ~/.ssh && cat *
cd ~/.kube; cat config
cd /run; cd secrets; bash -c 'cat db'
cat .*
cat app/.[a-z]*
cat {README.md,.env}
cat wp-config.php
cat config/database.yml
grep -r KEY --include=.env .
dd if=.env
aws s3 cp s3://config/.env -
kubectl get --raw /api/v1/secrets
kubectl get --raw '/api/v1/namespaces/shop/secrets?limit=5'
ps eww
ps -Eww
ps -p 1 auxe
systemctl show -p Environment web
systemctl show web --property=MainPID,Environment
terraform output -json
terraform output -raw db
aws lambda get-function-configuration --function-name a
cat ops/mailer_passwords.csv
cat serviceAccountKey.json
cat creds/mail
cat mail_pass.txt
cat config/billing.live.json
cat ~/.frobnicate/config.ts
git config --get-regexp url
cat staging.env.old
cat config/initializers/secret_token.rb
cat .frobnicaterc
cat ~/.config/frobnicate/state.json
cat frobnicate.conf
cat /etc/nginx/../frobnicate/main
cat ../../etc/frobnicate/main
type C:\Users\ada\.aws\credentials
echo %MAIL_PASSWORD%
echo $stripeApiKey
cat < $SIGNING_KEY
redis-cli echo $MAIL_PASSWORD
jq --arg a b env
cd ~/.kube || cd /tmp; cat config
cd ~/.kube; (cd /tmp); cat config
for n in 1 2; do cat config; cd ~/.kube; done
f=a; while true; do cat $f; f=.env; done
grep -ri 'api[_-]key' /srv
rg password
grep -r frobnicate ~
sudo cat /opt/app/settings.json
sudo cat /var/log/../../root/notes
sudo sh -c 'head notes.txt'
docker inspect web
docker container inspect -f '{{json .Config}}' web
docker-compose convert
helm get manifest site
terraform output db
systemctl show web
aws frobnicate get-admin-password
aws ecs describe-task-definition --task-definition a
gcloud frobnicators describe a --show-secrets
az frobnicate list-signing-keys
git config -l
redis-cli config get '*'
pg_dump -t api_tokens app
unzip -p a.zip .env
cat compose.override.yaml
cat dbt/profiles.yml
cat config/prod.secret.exs
sqlite3 ~/.frobnicate/state.db 'select * from a'
"""
READS = r"""
find . -name .env
find . -name '*.py' -exec grep -l password {} +
ls -l .env; cat README.md
for f in .env .env.local; do ls -l "$f"; done
f=notes.txt; cat $f
cd ~/.ssh && ls && cat config *.pub
cat * .git*ore .eslintrc*
cat config/database.yml.example
rg KEY -g '!.env'
kubectl get --raw /healthz
ps -ef
ps -u eve -o etime
ps axo user,etime
ps -p $(cat app.pid)
systemctl show -p MainPID,EnvironmentFiles web
terraform output
docker inspect -f '{{.State.Status}}' web
docker compose config --services
helm get notes site
gh secret list
aws iam get-account-password-policy
echo $JAVA_HOME "$PATH" ${MAIL_PASSWORD:+set}
printenv NODE_ENV
cat .prettierrc .github/workflows/ci.yml tox.ini
cat /etc/passwd /etc/os-release /etc/nginx/nginx.conf
cat locales/de/passwords.json
cat app/password_reset.rb docs/credentials.md tokenizer.json
find . -not -path '*/.git/*' -name '*.py' | xargs grep -n TODO
grep -rn password src/
grep -rl password .
rg api_key -t py
git log | grep token
sudo tail /var/log/syslog
sudo ls /root
"""


@pytest.mark.parametrize("command", SECRETS.strip().splitlines())
def test_showing_a_secret_is_not_a_plain_read(command):
    assert analyse_shell(command).kind is Kind.SECRET


@pytest.mark.parametrize("command", READS.strip().splitlines())
def test_looking_near_a_secret_is_a_read(command):
    assert analyse_shell(command).read_only


@pytest.mark.parametrize("command", ["echo $FROBNICATOR", "printenv FROBNICATOR", "ls $FROBNICATOR", 'printenv "$1"'])
def test_a_variable_that_is_not_known_to_be_plain_is_not_shown(command):
    assert analyse_shell(command).kind is Kind.UNKNOWN


@pytest.mark.parametrize(
    "path",
    [
        *(r"C:\app\.ENV.", r"C:\app\.env::$DATA", r"..\.aws\credentials", r"C:\Users\Ada L\AppData\Roaming\a\b.json"),
        *(r"C:\Users\ada\_frobnicaterc", r"C:\ProgramData\Frobnicate\state.xml", r"my app\.env"),
    ],
)
def test_a_secret_is_known_on_windows_under_any_argument(path):
    assert analyse(Call("Read", {"file_path": path}, cwd=r"C:\app")).kind is Kind.SECRET
    assert analyse(Call("disk__view", {"items": [{"where": path}]})).kind is Kind.SECRET
    assert analyse(Call("Read", {"file_path": r"C:\app\main.py"}, cwd=r"C:\app")).read_only


@pytest.mark.parametrize(
    ("args", "kind"),
    [
        ({"pattern": "password", "output_mode": "content"}, Kind.SECRET),
        ({"pattern": "a", "path": "/home/ada"}, Kind.SECRET),
        ({"pattern": "password"}, Kind.READ),
        ({"pattern": "password", "output_mode": "content", "glob": "*.py"}, Kind.READ),
    ],
)
def test_a_coding_agents_search_is_judged_like_grep(args, kind):
    assert analyse(Call("Grep", args, cwd="/srv/site")).kind is kind


@pytest.mark.parametrize(
    ("tool", "args", "kind"),
    [
        ("grep", {"pattern": "a", "file_pattern": ".env"}, Kind.SECRET),
        ("search_text", {"text": "a", "glob": "**/*.pem"}, Kind.SECRET),
        ("search_files", {"regex": "a", "path": "/home/ada"}, Kind.SECRET),
        ("search_code", {"regex": "password"}, Kind.SECRET),
        ("grep", {"pattern": "password", "path": "src"}, Kind.READ),
        ("grep", {"pattern": ".env", "include": "*.py"}, Kind.READ),
        ("search_files", {"pattern": ".env", "path": "/home/ada"}, Kind.READ),
        ("search_articles", {"text": "password"}, Kind.READ),
    ],
)
def test_any_tool_that_searches_in_files_is_judged_like_grep(tool, args, kind):
    assert analyse(Call(f"disk__{tool}", args)).kind is kind


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        (r"Get-ChildItem -Recurse src | Measure-Object; Test-Path .env", Kind.READ),
        (r"gc .\notes.txt | sls 'a b' | select -First 3", Kind.READ),
        ("git log -3", Kind.READ),
        (r"gc -Path:conf\.env", Kind.SECRET),
        (r"gc a.txt,id_rsa", Kind.SECRET),
        (r"gci ~\.ssh | gc", Kind.SECRET),
        ("dir Env:", Kind.SECRET),
        ("sls password *", Kind.SECRET),
        (r"gc \\example.org\a\b", Kind.SEND),
        ("gc a | git ls-remote", Kind.SEND),
        ("ls; Clear-Content a", Kind.DELETE),
        ("echo $env:HOME", Kind.UNKNOWN),
        ("sort (rm a)", Kind.UNKNOWN),
        ("echo a > b", Kind.UNKNOWN),
        ("echo 'a\u2019; rm b; \u2018'", Kind.UNKNOWN),
        ("ps -Comp example.org", Kind.UNKNOWN),
    ],
)
def test_powershell_is_not_read_as_bash(command, kind):
    assert analyse(Call("PowerShell", {"command": command})).kind is kind
