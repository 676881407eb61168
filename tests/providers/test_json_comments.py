"""Providers files in JSON with comments."""

import pytest

from capability import CapabilityError


@pytest.mark.timeout(20)
@pytest.mark.parametrize("rest", ["/* " * 200_000, '"' + '\\"' * 200_000], ids=["comment", "string"])
def test_an_unclosed_comment_or_string_is_refused_quickly(resolver, tmp_path, rest):
    (file := tmp_path / "providers.json").write_text('{"providers": []} // fine\n' + rest)
    with pytest.raises(CapabilityError, match=r"not valid JSON.*line 2 column 1"):
        resolver(file=file)
