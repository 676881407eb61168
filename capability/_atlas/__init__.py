"""What packages are for: the shipped catalogue and the team's own entries (docs/packages.md).

To contribute an entry, add it to `data/<scheme>/<topic>.toml`, whose `written_by` is "model" or "person":

    [packages.colorcet]
    rank = 2855
    does = ["get perceptually uniform colour maps", "get a large categorical Glasbey palette"]

- The project must exist, because a made-up name is an opening for a squatter.
- It must compute or transform something with no network, since the sandbox has none.
- Write up to 60 phrases, one job each, in the words of someone who has never heard of the library, and no calls.
- Record a PyPI project's modules in `data/imports.toml`, if you are sure of them. Under a namespace that projects
  share, give the whole name, such as `ruamel.yaml`.

Then run `scripts/generate-vectors`, so that no user's first need has to embed the new phrases.
`scripts/test tests/ranking/test_atlas.py` checks the entries, and asks no registry.
"""

import difflib
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from capability._atlas import team
from capability._atlas.entries import AtlasEntry, key, shipped, shipped_imports
from capability._host import Host
from capability._model.ports import Candidate

_SHOWN = 3
_CONFUSABLE = str.maketrans("01i5", "olls")
_AFFIXES = re.compile(r"^(python3?|py|node)|(python|py|js|lib|dev|\d)$")


def candidates(host: Host, scheme: str) -> Sequence[Candidate]:
    """Every known package of a scheme. The same tuple is returned until the team's entries change."""
    return _catalogue(scheme, host.settings.home, team.stamp(host.settings.home))


def entry(host: Host, scheme: str, name: str) -> Candidate | None:
    """The package of a name, in any spelling that its registry treats as the same, if the atlas has it."""
    wanted = key(scheme, name)
    return next((known for known in candidates(host, scheme) if key(scheme, known.name) == wanted), None)


def knows(host: Host, scheme: str, name: str) -> bool:
    """Whether the atlas has a package."""
    return entry(host, scheme, name) is not None


def package_of_import(host: Host, scheme: str, module: str) -> str | None:
    """The name of the one package that is recorded as providing a module, or None. Nothing is inferred from a name.

    For `pypi`, give the whole dotted name: `google.protobuf` for `from google import protobuf`. A team's record is
    taken before a shipped one. For `npm`, give the specifier, whose first part is the package by Node's own rule.
    """
    if scheme == "npm":
        name = "/".join(module.split("/")[: 2 if module.startswith("@") else 1])
        return name if knows(host, scheme, name) else None
    if scheme != "pypi":
        return None
    records = ({own.name: own.imports for own in team.read(host.settings.home)}, shipped_imports())
    while module:
        for record in records:
            if providers := [name for name, modules in record.items() if module in modules]:
                return providers[0] if len(providers) == 1 else None
        module = module.rpartition(".")[0]
    return None


def lookalikes(host: Host, scheme: str, name: str) -> list[str]:
    """Known names that this one could be a slip for or an imitation of, nearest first. Empty for a known name."""
    if knows(host, scheme, name):
        return []
    asked = _skeleton(name)
    near = [known for known in candidates(host, scheme) if _alike(name, asked, known.name)]
    near.sort(key=lambda known: -difflib.SequenceMatcher(None, asked, _skeleton(known.name)).ratio())
    return [known.name for known in near[:_SHOWN]]


@lru_cache(maxsize=12)
def _catalogue(scheme: str, home: Path, stamp: object) -> tuple[Candidate, ...]:
    packages = {package.key: package for package in shipped(scheme)}
    for package in team.read(home):
        if package.scheme == scheme:
            packages[package.key] = packages[package.key].joined(package) if package.key in packages else package
    return tuple(map(_candidate, packages.values()))


def _candidate(package: AtlasEntry) -> Candidate:
    return Candidate(
        id=package.reference,
        name=package.name,
        source=package.scheme,
        kind=package.scheme,
        description="; ".join(package.does[:_SHOWN]),
        phrases=package.does,
        popularity=package.rank,
    )


def _parts(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def _skeleton(name: str) -> str:
    return "".join(_parts(name)).replace("rn", "m").translate(_CONFUSABLE)


def _alike(name: str, asked: str, known: str) -> bool:
    cores = [_AFFIXES.sub("", "".join(_parts(text))) for text in (name, known)]
    if sorted(_parts(name)) == sorted(_parts(known)) or (cores[0] == cores[1] and len(cores[0]) > 2):
        return True
    other = _skeleton(known)
    shorter = min(len(asked), len(other))
    return _within(asked, other, 0 if shorter < 4 else 1 if shorter < 9 else 2)


def _within(a: str, b: str, edits: int) -> bool:
    """Whether at most so many insertions, deletions, substitutions or swaps turn one text into the other."""
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    if not (a and b and edits) or abs(len(a) - len(b)) > edits:
        return max(len(a), len(b)) <= edits
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])] + ([(a[2:], b[2:])] if a[:2] == b[1::-1] else [])
    return any(_within(*rest, edits - 1) for rest in rests)
