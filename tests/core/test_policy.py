import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capability import CapabilityError
from capability._model.policy import Policy, covers
from capability._session.policy_file import load_policy

EFFECTS = ["filesystem.read", "filesystem.write", "network.connect", "custom:a", "custom:b"]
LABELS = ["source:a", "package:pypi:x", "license:mit"]
patterns = st.lists(st.sampled_from([*EFFECTS, *LABELS, "*", "filesystem.*", "custom:*", "source:*"])).map(tuple)
policies = st.builds(Policy, patterns, patterns, patterns)
effects = st.lists(st.sampled_from(EFFECTS))
labels = st.lists(st.sampled_from(LABELS))
seeded = settings(derandomize=True, deadline=None, database=None)
STRICTNESS = ["allow", "ask", "deny"].index


@seeded
@given(policies, effects, labels)
def test_a_denied_or_unlisted_effect_never_runs(policy, effects, own):
    if any(covers(policy.deny, e) or not covers(policy.allow + policy.require_approval, e) for e in effects):
        assert policy.decide(effects, own).verdict == "deny"


@seeded
@given(policies, effects, effects, labels, labels)
def test_more_effects_or_dependencies_never_make_a_run_freer(policy, effects, more, own, inherited):
    before, after = policy.decide(effects, own), policy.decide(effects + more, own, inherited)
    assert STRICTNESS(after.verdict) >= STRICTNESS(before.verdict)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", b'\xef\xbb\xbf{\r\n"deny": ["package:PyYAML", " Licence: GPL* "]}\r\n'),
        ("p.json", '{"deny": ["package:pypi:pyyaml", "license:gpl*"]}'.encode("utf-16")),
        ("p.YML", b"# ours\r\ndeny:\r\n  - package:pyyaml\r\n\r\n  - license:GPL*\r\n"),
    ],
)
def test_a_policy_loads_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert load_policy(tmp_path / name) == Policy(deny=("package:pypi:pyyaml", "license:gpl*"))


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"denny": []}, "denny"),
        ({"deny": "network.connect"}, "list of strings"),
        ({"deny": ["network"]}, "can match nothing"),
        ({"deny": ["*.write"]}, "can match nothing"),
        ({"deny": ["package:pypi:six==1.0"]}, "has a version"),
    ],
)
def test_a_policy_that_would_not_do_what_it_says_is_refused(policy, cause):
    with pytest.raises(CapabilityError, match=cause):
        load_policy(policy)
