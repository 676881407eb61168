"""What a base image declares does not widen the sandbox."""

import os
import uuid

import pytest

from capability._model.errors import CapabilityError
from capability._sandbox import PythonWorker, choose_sandbox
from capability._sandbox.backends.docker import sandbox as images
from capability._sandbox.region import Region, in_region
from capability._system.settings import Settings

pytestmark = pytest.mark.docker


@pytest.fixture
def ask_image(docker_engine, handler, monkeypatch, tmp_path):
    """Run source on the test image with some of its configuration changed."""

    def ask(source, **configuration):
        base = docker_engine.create_container(os.environ["CAPABILITY_TEST_IMAGE"], ["true"])
        image = docker_engine.commit(base, conf={"Labels": {"id": uuid.uuid4().hex}, **configuration})["Id"]
        docker_engine.remove_container(base)
        monkeypatch.setenv("CAPABILITY_IMAGE", image)
        monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path / "cache"))
        volumes = docker_engine.volumes()["Volumes"]
        try:
            sandbox = choose_sandbox(Settings.from_environment())
            try:
                return list(PythonWorker(sandbox, handler=handler, setup="").ask(source, seconds=60))
            finally:
                assert docker_engine.volumes()["Volumes"] == volumes
                sandbox.close()
        finally:
            docker_engine.remove_image(image, force=True)

    return ask


def test_a_volume_is_not_a_place_to_write(ask_image):
    source = "emit([os.access(folder, os.W_OK) for folder in ('/tmp', '/var/tmp', '.')])"
    assert ask_image(source, Volumes={"/tmp": {}, "//var/tmp/": {}}) == [[False, False, True]]


def test_an_image_whose_volume_cannot_be_covered_is_refused(ask_image):
    with pytest.raises(CapabilityError, match="declares the volume"):
        ask_image("", Volumes={"var/tmp": {}})


def test_the_users_region_outranks_the_images(ask_image):
    source = "import locale; emit([time.localtime(0).tm_hour, locale.setlocale(locale.LC_CTYPE)])"
    with in_region(Region("Asia/Tokyo", {"LC_TIME": "de_DE.UTF-8"})):
        assert ask_image(source, Env=["TZ=America/Lima", "TZDIR=/none", "LC_ALL=POSIX"]) == [[9, "C.UTF-8"]]


def test_an_engine_that_cannot_see_this_machines_files_is_refused(ask_image, monkeypatch, tmp_path):
    monkeypatch.setattr(images._PublicCopies, "of", lambda self, mount: str(tmp_path / "only-on-the-client"))
    with pytest.raises(CapabilityError, match="an engine on this machine"):
        ask_image("")
