"""What the registry says about a release, for people who are deciding whether to use it."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any

from capability.protocol import Artifact, CapabilityError, Unreachable, json_values, timestamp
from capability_binders._shared.packages import because, quoted, side_by_side
from capability_binders.npm._binding import Surveyor, deprecation, has_install_script, origin_of, text
from capability_binders.npm._mining.entries import commands
from capability_binders.npm._registry import Registry, fields, refusal

_AUDIT_PATH = "-/npm/v1/security/advisories/bulk"
_NO_SUCH_SERVICE = (400, 404, 405, 410, 501)


def describe(surveyor: Surveyor) -> dict[str, Any]:
    """The release that would be bound, as JSON data."""
    release, others = surveyor.chosen()
    pin, manifest, dist = release.pin, release.manifest, fields(release.manifest.get("dist"))
    algorithm, _, digest = release.artifact.digest.partition(":")
    published, keywords = surveyor.packument.published(pin.version), manifest.get("keywords")
    repository = manifest.get("repository")
    return {
        "source": "npm",
        "name": pin.name,
        "version": pin.version,
        "description": text(manifest.get("description")),
        "keywords": [text(word) for word in keywords] if isinstance(keywords, list) else [],
        "license": release.artifact.license,
        "homepage": text(manifest.get("homepage")) or None,
        "repository": text(fields(repository).get("url", repository)) or None,
        "repositoryDirectory": text(fields(repository).get("directory")) or None,
        "bins": commands(pin.name, manifest),
        "engines": fields(manifest.get("engines")),
        "capabilityDeclared": "capability" in manifest,
        "integrity": f"{algorithm}-{base64.b64encode(bytes.fromhex(digest)).decode()}",
        "size": release.artifact.size,
        "unpackedSize": dist.get("unpackedSize"),
        "publishedAt": published and timestamp(published.timestamp()),
        **origin_of(manifest),
        "deprecated": manifest.get("deprecated") or False,
        "hasInstallScript": has_install_script(pin, manifest),
        "dependencies": list(dict.fromkeys(f"{other.name}@{other.version}" for other in others)),
        "notices": [*release.notices, *surveyor.strange()],
    }


def advisories(registry: Registry, artifacts: Sequence[Artifact]) -> list[str]:
    """Which releases have been deprecated, taken down or found vulnerable. Raises Unreachable."""
    withdrawn = side_by_side(lambda artifact: list(_withdrawal(registry, artifact)), artifacts)
    return [*(sentence for sentences in withdrawn for sentence in sentences), *_vulnerabilities(registry, artifacts)]


def _vulnerabilities(registry: Registry, artifacts: Sequence[Artifact]) -> Iterator[str]:
    """Ask as `npm audit` does, unless the user turned that off. No registry hears of another's packages."""
    configuration = registry.configuration
    asked: dict[str, dict[str, list[str]]] = {}
    for artifact in artifacts if configuration.values.get("audit") is not False else ():
        name = artifact.name.removeprefix("npm:")
        asked.setdefault(configuration.registry(name), {}).setdefault(name, []).append(str(artifact.version))
    for address, versions in asked.items():
        headers, body = {"Content-Type": "application/json"}, json_values.dumps(versions).encode()
        reply = registry.request(
            "POST", address + _AUDIT_PATH, next(iter(versions)), headers, content=body, writes=False
        )
        if not reply.ok and reply.status not in _NO_SUCH_SERVICE:
            raise refusal(reply, "known vulnerabilities")
        for name, listed in fields(reply.json() if reply.ok else None).items():
            for advisory in map(fields, listed) if name in versions and isinstance(listed, list) else ():
                what = f"{quoted(advisory.get('id'))}{because(advisory.get('title'))}"
                affected = quoted(advisory.get("vulnerable_versions", "some versions"))
                yield f"{name} {', '.join(versions[name])} has a known vulnerability, {what}, in {affected}."


def _withdrawal(registry: Registry, artifact: Artifact) -> Iterator[str]:
    name = artifact.name.removeprefix("npm:")
    try:
        yield from deprecation(f"{name} {artifact.version}", registry.packument(name).release(str(artifact.version)))
    except Unreachable:
        raise
    except CapabilityError as error:
        if error.code != "NOT_FOUND":
            raise
        yield f"{name} {artifact.version} is no longer in the registry."
