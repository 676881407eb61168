"""Fixtures that point the product at each sandbox. Only the engine that the test run was given is ever used."""

import os

import pytest

from capability._model.errors import CapabilityError
from capability._sandbox import choose_sandbox
from capability._system.settings import Settings

DOCKER = pytest.param("docker", marks=pytest.mark.docker)


def unavailable(reason):
    """Skip a test for what this machine lacks, except in CI, where everything must be there."""
    if os.environ.get("CAPABILITY_TEST_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


def backend_variables(name):
    """The environment that selects `docker`, `namespaces` or `landlock`."""
    if name != "docker":
        return {"CAPABILITY_SANDBOX": "linux", "CAPABILITY_LINUX_MODE": name}
    host, image = os.environ.get("CAPABILITY_TEST_DOCKER_HOST"), os.environ.get("CAPABILITY_TEST_IMAGE")
    if not host or not image:
        unavailable("CAPABILITY_TEST_DOCKER_HOST and CAPABILITY_TEST_IMAGE name no engine and image")
    images = {"CAPABILITY_IMAGE": image, "CAPABILITY_NODE_IMAGE": image}
    return {"CAPABILITY_SANDBOX": "docker", "DOCKER_HOST": host, **images}


def use_backend(name, monkeypatch):
    for variable, value in backend_variables(name).items():
        monkeypatch.setenv(variable, value)
    try:
        choose_sandbox(Settings.from_environment()).close()
    except CapabilityError as error:
        unavailable(error.message)
    return name


@pytest.fixture(params=[DOCKER, "namespaces", "landlock"])
def backend(request, home, monkeypatch):
    """Run the test on Docker and in each embedded mode."""
    return use_backend(request.param, monkeypatch)


@pytest.fixture
def docker_engine(home, monkeypatch):
    """Select the Docker back end, and give the SDK's low-level client for its engine."""
    import docker

    use_backend("docker", monkeypatch)
    with docker.APIClient(os.environ["DOCKER_HOST"]) as api:
        yield api
