"""Reading a commit, and searching for repositories, through GitHub's API."""

import base64
import hashlib
import tarfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO
from urllib.parse import quote, urlencode

from capability._artifacts.git import COMMIT, Entry, Snapshot, kind_of
from capability.protocol import Candidate, CapabilityError, Unreachable, checkpoint, clip, limits, report
from capability_binders.github._api import Api
from capability_binders.github._references import SLUG, Wanted

# Without a token there are 60 requests an hour, so no one reading may use them all.
_TREE_REQUESTS = {False: 20, True: 500}
_BLOB_REQUESTS = {False: 20, True: 500}
_SEARCH_SECONDS = 3_600
_SEARCH_WORDS = 6  # a hit must have every word
_SEARCH_CHARS = 256
_PAGE = 100


def hosted_snapshot(api: Api, wanted: Wanted) -> Snapshot:
    """The commit that a ref names now; offline, the one that it named last."""
    repository, ref = _Repository(api, wanted.name), wanted.ref or "HEAD"
    age = float("inf") if COMMIT.fullmatch(ref) else 0
    commit, tree = api.kept([wanted.name, "commit", ref], partial(repository.commit, ref), seconds=age)
    api.kept([wanted.name, "commit", commit], lambda: [commit, tree])
    rows, complete = api.kept([wanted.name, "tree", tree], partial(repository.listing, tree))
    entries = {path: Entry(*row) for path, row in rows.items()}
    return Snapshot(commit, entries, partial(repository.read, commit, entries), complete)


def search(api: Api, query: str, limit: int) -> list[Candidate]:
    """Repositories in GitHub's order, remembered for an hour."""
    from capability._ranking import keywords

    # Bare lower-case words can't be qualifiers or operators.
    if not (words := " ".join(keywords(query)[:_SEARCH_WORDS])[:_SEARCH_CHARS]) or limit < 1:
        return []

    def ask() -> list[list[str]]:
        reply = api.get(f"/search/repositories?{urlencode({'q': words, 'per_page': min(limit, _PAGE)})}", "search")
        with _as_documented(api):
            items = [item for item in reply.json()["items"] if SLUG.fullmatch(item["full_name"])]
            return [
                [item["full_name"], str(item.get("description") or ""), " ".join(item.get("topics") or ())]
                for item in items
            ]

    return [
        Candidate(
            id=f"github:{name}",
            name=name,
            source="github",
            kind="github",
            description=clip(description, 500),
            phrases=tuple(filter(None, (clip(description, 500), topics))),
        )
        for name, description, topics in api.kept(["search", words, limit], ask, seconds=_SEARCH_SECONDS)[:limit]
    ]


class _Repository:
    def __init__(self, api: Api, name: str) -> None:
        self._api, self._name = api, name

    def commit(self, ref: str) -> list[str]:
        report(f"Resolving {self._name}@{ref}")
        document = self._get(f"commits/{quote(ref)}", f"commit {self._name}@{ref}")
        with _as_documented(self._api):
            commit = _identifier(document["sha"])
            if COMMIT.fullmatch(ref) and commit != ref:
                raise ValueError
            return [commit, _identifier(document["commit"]["tree"]["sha"])]

    def listing(self, tree: str) -> tuple[dict[str, Entry], bool]:
        """Every path, and whether that is all. A tree too large for one reply is asked for folder by folder."""
        entries: dict[str, Entry] = {}
        pending, requests, complete = [("", tree)], 0, True
        while pending and requests < _TREE_REQUESTS[self._api.has_token] and len(entries) < limits.ARCHIVE_FILES:
            prefix, tree = pending.pop(0)
            with _as_documented(self._api):
                page = self._get(f"git/trees/{tree}?recursive=1", f"tree of {self._name}")
                requests += 1
                if page.get("truncated"):
                    entries |= _entries(prefix, page)
                    page = self._get(f"git/trees/{tree}", f"tree of {self._name}")
                    requests, complete = requests + 1, complete and not page.get("truncated")
                    folders = [item for item in page["tree"] if item["type"] == "tree"]
                    pending += [(f"{prefix}{item['path']}/", _identifier(item["sha"])) for item in folders]
                entries |= _entries(prefix, page)
        return entries, complete and not pending

    def read(self, commit: str, entries: dict[str, Entry], paths: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """One archive serves most files. It may leave some out or rewrite them, so each is held to the tree's hash."""
        left = set(paths)
        if left and sum(entry.size for entry in entries.values()) <= limits.CLOSURE_BYTES:
            for path, data in self._archived(commit, {path: entries[path].size for path in left}):
                if path in left and _blob_id(data) == entries[path].id:
                    left.remove(path)
                    yield path, data
        for path in [path for path in paths if path in left][: _BLOB_REQUESTS[self._api.has_token]]:
            yield (
                path,
                base64.b64decode(self._api.kept(["blob", entries[path].id], partial(self._blob, path, entries[path]))),
            )

    def _archived(self, commit: str, sizes: dict[str, int]) -> Iterator[tuple[str, bytes]]:
        unpacked = 0
        try:
            with (
                self._archive(commit) as file,
                suppress(tarfile.TarError, zlib.error, EOFError),
                tarfile.open(fileobj=file, mode="r|*") as archive,
            ):
                for member in archive:
                    checkpoint()
                    if (unpacked := unpacked + member.size + tarfile.BLOCKSIZE) > limits.UNPACKED_BYTES:
                        return
                    path = member.name.partition("/")[2]
                    if member.isfile() and sizes.get(path) == member.size and (data := archive.extractfile(member)):
                        yield path, data.read()
        except CapabilityError as error:
            if error.code not in ("NOT_FOUND", "TOO_LARGE"):
                raise

    def _archive(self, commit: str) -> BinaryIO:
        api, what = self._api, f"archive of {self._name}"

        def download(sink: Any) -> None:
            report(f"Fetching {self._name}")
            api.get(f"/repos/{self._name}/tarball/{commit}", what, sink=sink)

        def pruned(_: Any) -> None:
            raise LookupError

        key = [self._name, "archive", commit]
        try:
            return api.cache.blob(api.kept(key, lambda: api.cache.add(download)[0]), what, pruned)
        except LookupError:  # GitHub doesn't promise the same archive bytes twice, so the old digest is of no use
            digest = api.cache.add(download)[0]
            api.kept(key, lambda: digest, seconds=0)
            return api.cache.blob(digest, what, download)

    def _blob(self, path: str, entry: Entry) -> str:
        document = self._get(f"git/blobs/{entry.id}", f"file {path} of {self._name}")
        with _as_documented(self._api):
            if _blob_id(base64.b64decode(document["content"])) != entry.id:
                raise CapabilityError("HASH_MISMATCH", f"{path} of {self._name} is not what the commit's tree lists.")
            return str(document["content"])

    def _get(self, path: str, what: str) -> Any:
        return self._api.get(f"/repos/{self._name}/{path}", what).json()


def _entries(prefix: str, page: Any) -> dict[str, Entry]:
    return {
        prefix + item["path"]: Entry(kind_of(item["mode"]), _identifier(item["sha"]), int(item.get("size", 0)))
        for item in page["tree"]
        if item["type"] != "tree"
    }


def _identifier(text: str) -> str:
    if not COMMIT.fullmatch(text):
        raise ValueError
    return text


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


@contextmanager
def _as_documented(api: Api) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError):
        remedy = "Check CAPABILITY_GITHUB_API_URL."
        raise Unreachable("UNREACHABLE", f"{api.origin} did not answer as GitHub's API does.", remedy) from None
