import pytest

from sandbox import image as images
from tests.support.paths import ROOT


@pytest.fixture(scope="session")
def podman():
    if not images.can_build():
        pytest.skip(images.MISSING)
    return images.podman


@pytest.fixture(scope="session")
def image(podman):
    """The tag of the image of this checkout. Only the layers that have changed are built again."""
    return images.build(ROOT, "localhost/dagcue:test", EXTRAS="postgres,sqs")
