from contextlib import closing

from capability._host import Host
from capability._model.need import Need
from capability._model.ports import Candidate
from capability._proof.shortlist import shortlist


def test_five_packages_at_most_are_tried_and_npm_gets_three_places_at_most():
    def found(source, score):
        same = {"source": source, "kind": "package", "description": "Parse a colour", "score": score}
        return [Candidate(id=f"{source}:p{n}", name=f"p{n}", **same) for n in range(6)]

    with closing(Host()) as host:
        ranked = [*found("npm", 0.95), *found("pypi", 0.7)]
        chosen, _ = shortlist(host.ranker, Need(intent="parse a colour in JavaScript"), ranked, {"npm"})
    assert [candidate.source for candidate in chosen] == ["npm"] * 3 + ["pypi"] * 2
