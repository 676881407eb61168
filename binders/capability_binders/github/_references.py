"""What a `github:` reference names: a repository, a ref in it, and the terms of a forge."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from capability._artifacts.git import check_ref
from capability.protocol import CapabilityError, clip

SLUG = re.compile(r"(\w[\w-]*/(?!\.\.?$)[\w.-]+?)(?:\.git)?/?", re.ASCII)
VERSION = re.compile(r"\d[0-9A-Za-z.!+-]*")

_HOST = r"(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])"
_ADDRESS = re.compile(
    rf"(?P<scheme>(?:https?|ssh|git)://)(?:(?P<login>[^/\s]+)@)?(?P<host>{_HOST}(?::\d+)?)/(?P<path>[^\s?#]+)"
    rf"|(?:(?P<user>\w[\w.-]*)@)?(?P<server>{_HOST}):(?P<place>[\w~][^\s?#]*|/[^/\s][^\s?#]*)",
    re.ASCII,
)
_TERMS = re.compile(r"#((?:(?:package=[^&#]+|version=[^&#]+|unverified)(?:&(?!$)|$))+)$")
_REMEDY = "Write OWNER/REPO, an https, ssh or git address, or a folder that starts with / or ./."


@dataclass(frozen=True)
class Wanted:
    """`name` is OWNER/REPO, an address without its login, or an absolute path."""

    kind: Literal["github", "git", "local"]
    name: str
    ref: str | None = None
    package: str | None = None  # which of the packages that the repository declares
    version: str | None = None
    unverified: bool = False
    login: tuple[str, str] | None = field(default=None, repr=False)

    def asking(self, ref: str | None, **terms: str | None) -> "Wanted":
        """The same repository with whichever of these are given. Raises INVALID_REFERENCE."""
        if ref and self.ref and ref != self.ref:
            raise _invalid(f"Two refs are named: {self.ref} and {ref}.", "Give one.")
        if ref is not None:
            check_ref(ref)
        version = (terms.get("version") or self.version or "").removeprefix("v") or None
        if version and not VERSION.fullmatch(version):
            raise _invalid(f"{clip(version, 100)!r} is not an exact version.", "Write one such as 1.4.0.")
        return replace(self, ref=ref or self.ref, package=terms.get("package") or self.package, version=version)

    def __str__(self) -> str:
        terms = [f"{name}={value}" for name in ("package", "version") if (value := getattr(self, name))]
        fragment = "&".join([*terms, *["unverified"] * self.unverified])
        return f"github:{self.name}" + (f"@{self.ref}" if self.ref else "") + (f"#{fragment}" if fragment else "")


def parse_reference(reference: str, *, public: bool = True) -> Wanted:
    """Read `[github:]REPOSITORY[@REF][#TERMS]`. With `public`, an address on github.com stands for OWNER/REPO."""
    text, terms = reference.strip().removeprefix("github:"), {}
    if fragment := _TERMS.search(text):
        text, terms = text[: fragment.start()], dict(term.partition("=")[::2] for term in fragment[1].split("&"))
    text = text.removeprefix("git+")
    wanted, ref = _local(text) if text.startswith(("/", ".", "~", "file:")) else _remote(text, public)
    return replace(wanted, unverified=terms.pop("unverified", None) is not None).asking(ref, **terms)


def _local(text: str) -> tuple[Wanted, str | None]:
    text = unquote(text.removeprefix("file:").removeprefix("//")) if text.startswith("file:") else text
    # A folder's own name may hold an @, so the longest reading that exists is the one.
    for cut in (len(text), *reversed([place for place, letter in enumerate(text) if letter == "@"])):
        try:
            path = Path(text[:cut]).expanduser().absolute()
            if not path.is_dir():
                continue
        except (OSError, RuntimeError):
            continue
        # A path is checked against the allowed folders with its ref attached, which would hide a link at its end.
        if cut < len(text) and (path.is_symlink() or path.name == ".."):
            raise _invalid(f"{path} leads to another folder.", "With a ref, give the folder's real path.")
        return Wanted("local", str(path.resolve())), text[cut + 1 :] if cut < len(text) else None
    raise CapabilityError("NOT_FOUND", f"There is no folder {clip(text, 200)}.", _REMEDY)


def _remote(text: str, public: bool) -> tuple[Wanted, str | None]:
    if public:
        text = re.sub(r"^(https://)?(www\.)?github\.com/", "", text)
        text = re.sub(r"^([\w-]+/[\w.-]+)/(?:tree|commit|releases/tag)/", r"\1@", text)
    name, at, ref = text.partition("@")
    if slug := SLUG.fullmatch(name):
        return Wanted("github", slug[1]), ref if at else None
    if not (parts := _ADDRESS.fullmatch(text)) or (parts["login"] or "").startswith("-"):
        raise _invalid(f"{clip(re.sub(r'(?<=//)[^/]*@', '', text), 200)!r} does not name a repository.", _REMEDY)
    path, at, ref = (parts["path"] or parts["place"]).partition("@")
    if not parts["scheme"]:
        return Wanted("git", text[: parts.start("place")] + path), ref if at else None
    user, _, password = (parts["login"] or "").partition(":")
    is_web = parts["scheme"].startswith("http")
    address = f"{parts['scheme']}{f'{user}@' if user and not is_web else ''}{parts['host']}/{path}"
    login = (unquote(user), unquote(password)) if parts["login"] and (is_web or password) else None
    return Wanted("git", address, login=login), ref if at else None


def _invalid(cause: str, remedy: str) -> CapabilityError:
    return CapabilityError("INVALID_REFERENCE", cause, remedy)
