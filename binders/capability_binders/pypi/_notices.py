"""What an approver should know about a release, in sentences."""

from collections.abc import Iterator
from typing import Any

from capability.protocol import Artifact
from capability_binders._shared.packages import because, quoted, young_notices
from capability_binders.pypi._index import Index, Listing
from capability_binders.pypi._locking import Pin
from capability_binders.pypi._places import local_path

_SHOWN_VULNERABILITIES = 5


def vulnerabilities(release: dict[str, Any]) -> list[dict[str, Any]]:
    """The advisories in a JSON API document that still stand."""
    listed = release.get("vulnerabilities")
    found = listed if isinstance(listed, list) else []
    return [advisory for advisory in found if isinstance(advisory, dict) and not advisory.get("withdrawn")]


def release_notices(pin: Pin, listing: Listing, release: dict[str, Any], cooldown_days: float) -> Iterator[str]:
    """What speaks against a release that is being locked."""
    yield from _warnings(pin.name, pin.version, listing, pin.filename, release)
    yield from young_notices(f"{pin.name} {pin.version}", pin.uploaded, cooldown_days)
    if not listing.files[pin.filename].sha256 and not local_path(listing.index):
        yield f"The index states no SHA-256 for {pin.name} {pin.version}; the hash of its first download is locked."


def advisories(index: Index, artifact: Artifact) -> list[str]:
    """What speaks against a locked release now. Raises Unreachable."""
    name, version, filename = artifact.name.partition(":")[2], str(artifact.version), str(artifact.filename)
    statuses = set()
    for listing in index.listings(name):
        if filename in listing.files:
            return list(_warnings(name, version, listing, filename, index.release(listing, name, version)))
        statuses.add(listing.status)
    why = f": the project is {quoted(min(others))}" if (others := statuses - {"active"}) else ""
    return [f"No configured index offers {name} {version} any more{why}."]


def _warnings(name: str, version: str, listing: Listing, filename: str, release: dict[str, Any]) -> Iterator[str]:
    title = f"{name} {version}"
    if yanked := listing.files[filename].yanked:
        yield f"{title} was yanked{because(yanked)}."
    if listing.status != "active":
        yield f"{name} is {quoted(listing.status)}{because(listing.reason)}."
    known = vulnerabilities(release)
    for advisory in known[:_SHOWN_VULNERABILITIES]:
        fixes = advisory.get("fixed_in")
        fixed = f"; fixed in {quoted(', '.join(map(str, fixes)))}" if fixes and isinstance(fixes, list) else ""
        what = quoted(advisory.get("id")) + because(advisory.get("summary"))
        yield f"{title} has a known vulnerability, {what}{fixed}."
    if len(known) > _SHOWN_VULNERABILITIES:
        yield f"{title} has {len(known) - _SHOWN_VULNERABILITIES} more; `cap pypi-inspect` lists them."
