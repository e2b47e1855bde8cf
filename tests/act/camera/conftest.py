import contextlib

import pytest

from tests.rigs.camera_hall import CameraBench, hall_with
from tests.rigs.quirky_camera import quirky_camera


@pytest.fixture
def camera_with():
    with contextlib.ExitStack() as stack:
        yield lambda **quirks: stack.enter_context(quirky_camera(**quirks))


@pytest.fixture
def bench_with(camera_with, tmp_path):
    """Takes the camera's quirks, and `keys` for its section of the site file."""
    with contextlib.ExitStack() as stack:

        def build(keys=None, **quirks):
            camera = camera_with(**quirks)
            bench = CameraBench(camera, hall_with(camera, tmp_path, **keys or {}), tmp_path)
            stack.callback(bench.driver.close)
            return bench

        yield build
