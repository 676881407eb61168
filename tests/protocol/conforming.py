"""`assert_conforms`, for the tests of each source."""

from contextlib import closing

from capability._options import Options
from capability._resolve.intake import build_need
from capability._session.session import Session
from capability_conformance import Subject, check_source


def assert_conforms(name, *, package=None, tool=None, example=None, providers=None):
    """Hold a binder (by its scheme, with a `package` reference) or a provider (by its id in `providers`) to the suite.

    `example` is an (input, output) pair; it is called if that is harmless and needs no call plan.
    Returns each check's status by its id.
    """
    need = build_need("check", packages=[package] if package else [], examples=[example] if example else [])
    with closing(Session(Options(providers=providers))) as session:
        source = session.sources.named(name) if package else next(s for s in session.sources.providers if s.id == name)
        subject = Subject(
            source=source,
            is_binder=bool(package),
            reference=next(iter(need.packages), None),
            tool=tool,
            example=next(iter(need.examples), None),
            approved=True,
        )
        checks = check_source(session, subject)
    failed = [check for check in checks if check.status == "fail"]
    assert not failed, failed
    statuses = {check.id: check.status for check in checks}
    assert statuses.get("immutable-artifact") == "pass", "nothing was bound"
    return statuses
