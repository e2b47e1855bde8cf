import socket

import pytest

from edge.act.camera.check import check_camera
from edge.errors import EarshotError
from tests.rigs.camera_hall import hall, hall_with

DOOR = {"presets_m": {"Door": (1.0, 5.0)}}


@pytest.mark.parametrize("rest", [(0.2, -0.3, 0.5), (1, 1, 0), (-1, -1, 1)])
def test_a_good_camera_is_nudged_and_put_back(camera_with, tmp_path, rest):
    camera = camera_with()
    camera.go(*rest)
    assert check_camera(hall_with(camera, tmp_path), 0, tmp_path).startswith("moves and reports")
    assert (camera.requests.count("AbsoluteMove"), camera.position) == (2, rest)


@pytest.mark.parametrize(
    "quirks", [{"obeys_absolute": False}, {"refuses": ["AbsoluteMove"]}], ids=str
)
def test_one_that_does_not_move_passes_only_with_presets(camera_with, tmp_path, quirks):
    camera = camera_with(presets={"Door": (0, 0, 0)}, **quirks)
    with pytest.raises(EarshotError, match=r"does not obey AbsoluteMove.*`presets_m`"):
        check_camera(hall_with(camera, tmp_path), 0, tmp_path, patience_s=0.1)
    assert "will use its presets" in check_camera(
        hall_with(camera, tmp_path, **DOOR), 0, tmp_path, patience_s=0.1
    )


def test_a_preset_that_the_camera_lacks_is_named(camera_with, tmp_path):
    with pytest.raises(EarshotError, match="no preset 'Door'"):
        check_camera(hall_with(camera_with(), tmp_path, **DOOR), 0, tmp_path)


def test_a_closed_port_gets_advice(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(EarshotError, match=r"Connection refused.*check `host`"):
            check_camera(hall(port=unused.getsockname()[1]), 0, tmp_path)


def test_presets_pass_where_the_camera_will_not_list_them_but_goes_to_them(camera_with, tmp_path):
    site = hall_with(camera_with(refuses=["GetPresets"]), tmp_path, presets_m={"0": (1.0, 5.0)})
    assert "does not list its presets" in check_camera(site, 0, tmp_path)


def test_the_heads_at_one_address_are_listed(camera_with, tmp_path):
    found = check_camera(hall_with(camera_with(other_heads=["yard"]), tmp_path), 0, tmp_path)
    assert "`profile` is 'main', and its heads are 'main' (main view), 'yard' (yard view)" in found


def test_checking_again_and_again_with_a_wrong_password_locks_nobody_out(camera_with, tmp_path):
    camera = camera_with(login="digest", password="another")
    for _ in range(5):
        with pytest.raises(EarshotError, match="refuses the login"):
            check_camera(hall_with(camera, tmp_path), 0, tmp_path)
    assert camera.bad_logins == 2
