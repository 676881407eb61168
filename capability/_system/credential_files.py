"""Telling a file of credentials from the files around it, so that it is neither served nor published."""

import re
from pathlib import PurePosixPath

REASON = "such a file holds secrets"

_FOLDERS = frozenset({".ssh", ".aws", ".azure", ".gcloud", ".gnupg", ".kube", ".docker", ".secrets", ".credentials"})
_NAMES = re.compile(
    r"(.*\.)?env|\.env[._-].*|\.envrc(\..*)?|\.dev\.vars|[._]netrc|kubeconfig|id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*"
    r"|\.(npmrc|pypirc|pgpass|htpasswd|git-credentials|my\.cnf|s3cfg|boto|dockercfg|authinfo)"
    r"|.*\.(p12|pfx|p8|ppk|jks|keystore|kdbx|tfstate|tfvars)|(client[_-]secret|service[_-]?account).*\.json"
)
_TEMPLATE = re.compile(r"[._-](example|sample|template|dist)(\.\w+)?$")
# Code and prose are often about credentials, so a name or a field counts only in a file of data.
_DATA = frozenset(
    {"", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".txt", ".csv", ".pickle", ".key"}
)
_STEM = re.compile(r"\.?([a-z0-9]+[._-])?(credentials?|creds|secrets?|token|passwords?|cookies|(api|access)[_-]?keys?)")
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]{1,20}: .{0,80}\n){1,12}[A-Za-z0-9+/]{40}"
)
_FIELD = re.compile(
    rb"(?:api[_-]?key|(?:secret|access|private)[_-]?key|secret|password|passwd|token)[\"']?[ \t]{0,8}[:=][ \t]{0,8}"
    rb"[\"']?([\w+/=.~!@#%^&*-]{8,512})[\"']?[ \t]{0,8}(?:[,}\r\n]|$)",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(rb"your|example|placeholder|change.?me|replace|xxx|\*\*\*|\.\.\.|^required$", re.IGNORECASE)


def named_as_credentials(path: str) -> bool:
    """Whether a relative path is one under which programs and people keep credentials."""
    file = PurePosixPath(path.lower())
    if _TEMPLATE.search(file.name):
        return False
    if _NAMES.fullmatch(file.name) or not _FOLDERS.isdisjoint(file.parts):
        return True
    return file.suffix in _DATA and (bool(_STEM.fullmatch(file.stem)) or file.name in ("auth.json", "tokens.txt"))


def holds_credentials(path: str, data: bytes) -> bool:
    """Whether a file has such a name, holds a private key, or is data that sets a password or a token."""
    if named_as_credentials(path) or _PRIVATE_KEY.search(data):
        return True
    file = PurePosixPath(path.lower())
    if file.suffix not in _DATA - {".txt"} or _TEMPLATE.search(file.name):
        return False
    return any(not _PLACEHOLDER.search(field[1]) for field in _FIELD.finditer(data))
