"""The commands here are only ever analysed, never run."""

import pytest

from approvals.analysis import Kind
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
ps -p 1 auxe
systemctl show -p Environment web
systemctl show web --property=MainPID,Environment
terraform output -json
terraform output -raw db
aws lambda get-function-configuration --function-name a
"""
READS = r"""
find . -name .env
find . -name '*.py' -exec grep -l password {} +
ls -l .env; cat README.md
for f in .env .env.local; do ls -l "$f"; done
f=notes.txt; cat $f
cd ~/.ssh && ls && cat config *.pub
cd ~/.ssh; cd /srv/app; cat *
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
docker inspect web
docker compose config
helm get values shop
"""


@pytest.mark.parametrize("command", SECRETS.strip().splitlines())
def test_showing_a_secret_is_not_a_plain_read(command):
    assert analyse_shell(command).kind is Kind.SECRET


@pytest.mark.parametrize("command", READS.strip().splitlines())
def test_looking_near_a_secret_is_a_read(command):
    assert analyse_shell(command).read_only
