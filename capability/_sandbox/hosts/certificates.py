"""The authorities that this machine trusts, as one file for guests, whose own images may have none."""

import hashlib
import re
import ssl
from contextlib import suppress
from pathlib import Path

import certifi

from capability._system import disk
from capability._system.settings import Settings

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")
_ADDED = ("REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def bundle(settings: Settings) -> Path:
    """It holds certificates alone, since a file that names one may hold its private key too."""
    environ = settings.environ
    files = [Path(name)] if (name := environ.get("SSL_CERT_FILE")) else []
    for folder in filter(None, environ.get("SSL_CERT_DIR", "").split(":")):
        files += sorted(Path(folder).glob("*.[0-9]"))
    files = files or [Path(name) for name in (certifi.where(), ssl.get_default_verify_paths().cafile) if name]
    found: dict[bytes, None] = {}
    for file in (*files, *(Path(environ[name]) for name in _ADDED if environ.get(name))):
        with suppress(OSError):
            found |= dict.fromkeys(_CERTIFICATE.findall(file.read_bytes()))
    content = b"\n".join([*found, b""])
    path = settings.cache / "sandbox" / f"authorities-{hashlib.sha256(content).hexdigest()[:20]}.pem"
    if not (path.is_file() and path.read_bytes() == content):
        disk.write_bytes(path, content)
        path.chmod(0o644)
    return path
