import types

import pytest

from edge.cli import main
from edge.site import load_site
from tests.rigs.camera_hall import RIGHT, CameraBench, pan_tilt_deg
from tests.rigs.quirky_camera import PASSWORD, quirky_camera

SPOTS = [("0 2 0", (0, 2, 0)), ("4, 2.5, 0", (4, 2.5, 0)), ("[8,15,2.5]", (8, 15, 2.5))]
LAST_SPOT = ("20 2 1", (20, 2, 1))


@pytest.fixture
def camera():
    with quirky_camera(pan_deg=(215, -145), tilt_deg=(15, -90)) as camera:
        yield camera


@pytest.fixture
def site_file(camera, tmp_path):
    (tmp_path / "camera.secret").write_text(PASSWORD, encoding="utf-8")
    (tmp_path / "site.toml").write_text(
        "[sensor]\nposition_m = [10, 1, 2.9]\n\n[[camera]]  # by the door\n"
        f'host = "127.0.0.1"\nport = {camera.port}\nusername = "operator"\n'
        'password_file = "camera.secret"\nposition_m = [4, 0.5, 3]\nheading_deg = 90\n'
    )
    return tmp_path / "site.toml"


@pytest.fixture
def calibrate(camera, site_file, monkeypatch):
    """Play the installer, who centres each spot, if there is one, and then types its line."""

    def play(*steps):
        remaining = list(steps)

        def answer(prompt):
            if not remaining:
                raise EOFError
            line, spot_m = remaining.pop(0)
            if spot_m:
                camera.steer_deg(*pan_tilt_deg(spot_m))
            return line

        monkeypatch.setattr("builtins.input", answer)
        return main(["calibrate", "camera", "--config", str(site_file)])

    return play


def test_afterwards_it_faces_the_source_and_the_comments_remain(calibrate, camera, site_file):
    assert calibrate(*SPOTS, LAST_SPOT, ("", None)) == 0
    bench = CameraBench(camera, load_site(site_file), site_file.parent)
    bench.hear("gunshot", RIGHT)
    bench.driver.close()
    assert bench.faces(RIGHT)
    assert "# by the door" in site_file.read_text()


def test_slips_are_explained_and_lose_no_spots(calibrate, site_file, capsys):
    slips = [("4,5 2", None), ("nan 1 1", None), ("drop 9", None), ("2 20 1", (20, 2, 1))]
    assert calibrate(*SPOTS, *slips, ("", None), ("drop 4", None), LAST_SPOT) == 0
    said = capsys.readouterr().out
    assert all(words in said for words in ("three numbers", "in metres", "no spot 9", "disagree"))
    assert load_site(site_file).cameras[0].pan_range_deg == pytest.approx((215, -145))


def test_too_few_spots_save_nothing(calibrate, site_file, capsys):
    before = site_file.read_text()
    assert calibrate(*SPOTS[:2]) == 1
    assert "three spots" in capsys.readouterr().err
    assert site_file.read_text() == before


def test_a_running_listener_is_told_once_the_fit_is_saved(calibrate, site_file, monkeypatch):
    loaded = []
    listener = types.SimpleNamespace(
        running=lambda: True, reload_site=lambda: loaded.append(load_site(site_file))
    )
    monkeypatch.setattr("edge.install.saving.Client", lambda path: listener)
    calibrate(*SPOTS, LAST_SPOT)
    assert loaded[0].cameras[0].tilt_range_deg == pytest.approx((15, -90))


def test_one_of_several_cameras_must_be_chosen(site_file, capsys):
    site_file.write_text(site_file.read_text() + '[[camera]]\nhost = "127.0.0.1"\n')
    assert main(["calibrate", "camera", "--config", str(site_file)]) == 1
    assert "--camera, from 1 to 2" in capsys.readouterr().err
