"""The commands and queries here are only ever analysed, never run."""

import pytest

from approvals.analysis import Call, Flag, Kind, analyse

WHOLES = r"""
rm -rf /
sudo rm -rf --no-preserve-root /*
rm -rf ~
rm -r "$HOME"/
rm -rf ~/*
rm -rf /home/ada
rm -rf /tmp/../etc
rm -rf .git
cd / && rm -rf *
cd; rm -rf .
d=/; rm -rf $d
find / -type f -delete
find ~ -exec rm -rf {} +
ssh web 'rm -rf /var'
mkfs.ext4 /dev/sdb1
dd if=/dev/zero of=/dev/nvme0n1
cat a.img > /dev/sda
cp a.img /dev/sdb
wipefs -a /dev/sda
dropdb shop
psql -c 'DROP DATABASE shop'
redis-cli FLUSHALL
mongosh shop --eval 'db.dropDatabase()'
terraform -chdir=infra destroy
terraform apply -destroy
kubectl delete ns shop
kubectl delete namespace/shop
eksctl delete cluster --name shop
gh repo delete example/app --yes
aws s3 rb s3://reports --force
aws s3 rm s3://reports --recursive
aws rds delete-db-instance --db-instance-identifier shop
gcloud container clusters delete shop
az group delete -n shop
"""
PARTS = r"""
rm a
rm -rf build/* /tmp/* ~/.cache /var/log/app
cd ~/app && rm -rf *
echo 'rm -rf /'
find / -type f
find ~ -name '*.pyc' -delete
find ~ -type f -exec ls {} +
find ~ -type f -exec chmod go-w {} +
dd if=/dev/sda of=disk.img
ln -s /dev/sda
dropdb --help
psql -c 'drop table orders'
terraform plan -destroy
kubectl delete pod web -n shop
kubectl delete ns shop --dry-run=client
gh release delete v1
aws s3 rm s3://reports/may --recursive
aws s3api delete-bucket-policy --bucket reports
gcloud compute instances delete web
"""


def shell(text):
    return [Call("shell", {"command": command}) for command in text.strip().splitlines()]


def label(call):
    return call.args.get("command", call.tool)


@pytest.mark.parametrize(
    "call",
    [*shell(WHOLES), Call("sql", {"query": "drop schema shop cascade"}), Call("forge__delete_repository", {})],
    ids=label,
)
def test_destroying_a_whole_is_sweeping(call):
    facts = analyse(call)
    assert (facts.kind, Flag.SWEEPING in facts.flags) == (Kind.DELETE, True)


@pytest.mark.parametrize("call", [*shell(PARTS), Call("delete_repository_label", {})], ids=label)
def test_anything_less_is_not(call):
    assert not analyse(call).flags & {Flag.SWEEPING, Flag.UNPARSED}


@pytest.mark.parametrize("rest", ["--force", "-uf origin main", "--force-with-lease=main:abc", "origin +main"])
def test_a_push_that_overwrites_is_forced(rest):
    assert analyse(Call("shell", {"command": f"git push {rest}"})).flags == {Flag.FORCED}
