"""One name in two indexes. Anyone can publish a private package's name in public, so they may be two projects."""

import hashlib
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from capability.protocol import CapabilityError
from capability_binders.pypi._index import Index, Listing, Offer
from capability_binders.pypi._places import local_path


def check_rivals(index: Index, name: str, filename: str) -> None:
    """Raise AMBIGUOUS_INDEX if the wheel chosen for a name may stand in for another index's package.

    The first index that has a name owns it, if it is a folder or the user ranked it. Of pip's indexes, which have no
    order, any but the public one could be the private one. Indexes that share a file hold the same project, and
    so do two partial copies of one public project. No other index can vouch for two, since it may merge them.
    """
    configuration = index.configuration
    listings = (listing for listing in index.listings(name, strict=True) if _own(listing, name))
    passed = []
    for chosen in listings:
        if filename in chosen.files:
            break
        passed.append(chosen)
    else:
        return
    rivals = passed[:1]
    places = {place.address: place for place in configuration.places}
    if not passed and not local_path(chosen.index) and (place := places.get(chosen.index)) and not place.ranked:
        later = configuration.places[configuration.places.index(place) + 1 :]
        private = [other for other in later if not configuration.is_public(other)]
        rivals = [listing for listing in index.listings(name, private, strict=True) if _own(listing, name)]
    for rival in rivals:
        if not any(any(_shared(holder, rival, name)) for holder in _holders(index, name, filename, chosen)):
            cause = f"{rival.index} and {chosen.index} have different packages named {name}, so neither was taken."
            remedy = "Name the private index in UV_INDEX and the other in UV_DEFAULT_INDEX; the first then owns a name."
            raise CapabilityError("AMBIGUOUS_INDEX", cause, remedy)


def _holders(index: Index, name: str, filename: str, chosen: Listing) -> Iterator[Listing]:
    """The chosen listing, and then the public index's if that offers the same bytes."""
    yield chosen
    if digest := _sha256(chosen.files[filename]):
        public = [place for place in index.configuration.places if index.configuration.is_public(place)]
        for listing in index.listings(name, public):
            if filename in listing.files and _sha256(listing.files[filename]) == digest:
                yield listing


def _own(listing: Listing, name: str) -> list[str]:
    """A flat listing holds other projects' files too."""
    stems = ((file, canonicalize_name(file).removeprefix(f"{name}-")) for file in listing.files)
    return [file for file, rest in stems if rest[:1].isdigit() and canonicalize_name(file) != rest]


def _shared(one: Listing, other: Listing, name: str) -> Iterator[bool]:
    for file in set(_own(one, name)) & other.files.keys():
        yield (digest := _sha256(one.files[file])) is not None and digest == _sha256(other.files[file])


def _sha256(offer: Offer) -> str | None:
    if not offer.sha256 and (path := local_path(offer.url)) and path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return offer.sha256 and offer.sha256.lower()
