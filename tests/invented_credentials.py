"""Credentials in their vendors' formats, made of random characters. They are built here so that none is committed."""

import base64
import json
import random
import re
import string

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_letters + string.digits + "_-",
    "b": string.ascii_letters + string.digits + "+/",
    "l": string.ascii_lowercase + string.digits,
    "c": string.ascii_uppercase + "234567",
    "h": "0123456789abcdef",
    "d": "123456789",
}
# <a36> is 36 characters of that alphabet. The secret is what stands between « and », or else the whole.
FORMATS = {
    "age": "AGE-SECRET-KEY-1<g58>",
    "anthropic": "sk-ant-api03-<u93>AA",
    "atlassian": "ATATT3<u177>=<x8>",
    "aws": "aws_access_key_id = AKIA<c16>\naws_secret_access_key = «<b40>»",
    "azure-storage": "DefaultEndpointsProtocol=https;AccountName=shopfiles;AccountKey=«<b86>==»",
    "databricks": "dapi<h32>",
    "datadog": "DATADOG_API_KEY=«<h32>»",
    "digitalocean": "dop_v1_<h64>",
    "docker": "dckr_pat_<a27>",
    "doppler": "dp.pt.<a43>",
    "github": "ghp_<a36>",
    "github-app": "ghs_<a36>",
    "github-fine": "github_pat_<a22>_<a59>",
    "gitlab": "glpat-<a20>",
    "google": "AIza<a35>",
    "grafana": "glsa_<a32>_<h8>",
    "groq": "gsk_<a52>",
    "heroku": "HEROKU_API_KEY=«<h8>-<h4>-<h4>-<h4>-<h12>»",
    "huggingface": "hf_<w34>",
    "linear": "lin_api_<a40>",
    "mailgun": "MAILGUN_KEY=«key-<h32>»",
    "mongodb": "mongodb+srv://shop:«<a16>»@cluster0.shop.example.net/orders",
    "notion": "ntn_<d11><a35>",
    "npm": "npm_<a36>",
    "openai": "sk-proj-<a74>T3BlbkFJ<a74>",
    "openrouter": "sk-or-v1-<h64>",
    "perplexity": "pplx-<a48>",
    "planetscale": "pscale_pw_<a43>",
    "postgres": "postgres://shop:«<a12>»@db.example.com/shop",
    "postman": "PMAK-<h24>-<h34>",
    "pulumi": "pul-<h40>",
    "pypi": "pypi-AgEIcHlwaS5vcmc<a70>",
    "rubygems": "rubygems_<h48>",
    "sendgrid": "SG.<a22>.<a43>",
    "sentry": "sntryu_<h64>",
    "shopify": "shpat_<h32>",
    "slack": "xoxb-<d12>-<d13>-<a24>",
    "slack-webhook": "https://hooks.slack.com/services/T<c8>/B<c10>/«<a24>»",
    "square": "sq0atp-<a22>",
    "stripe": "sk_live_<a24>",
    "supabase": "sbp_<h40>",
    "tailscale": "tskey-api-<a12>-<a20>",
    "telegram": "TELEGRAM_BOT_TOKEN=«<d10>:AA<a33>»",
    "vault": "hvs.<a95>",
    "xai": "xai-<a80>",
    "bearer": "Authorization: Bearer «<a40>»",
    "dotenv": "DB_PASSWORD=«<a15><d1>»",
    "yaml": "client_secret: «<a31><d1>»",
}
ALPHABETS |= {"g": "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L", "x": "0123456789ABCDEF", "w": string.ascii_letters}
KINDS = [*FORMATS, "jwt", "private-key"]


def invented(kind: str, seed: int = 0) -> tuple[str, str]:
    """Some text with a credential in it, and the part of it that must not be seen."""
    chance = random.Random(f"{kind}{seed}")
    if kind == "jwt":
        parts = [json.dumps(part).encode() for part in ({"alg": "HS256", "typ": "JWT"}, {"sub": f"user-{seed}"})]
        form = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts) + ".<a43>"
    elif kind == "private-key":
        form = "-----BEGIN {0}-----\n«{1}<b22>==»\n-----END {0}-----".format("RSA PRIVATE KEY", "<b64>\n" * 12)
    else:
        form = FORMATS[kind]
    text = re.sub(r"<(\w)(\d+)>", lambda run: "".join(chance.choices(ALPHABETS[run[1]], k=int(run[2]))), form)
    return re.sub("[«»]", "", text), text.partition("«")[2].partition("»")[0] or text


def token(kind: str = "github", seed: int = 0) -> str:
    return invented(kind, seed)[1]
