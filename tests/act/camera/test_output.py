"""The output as the listener uses it, on its own thread."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from msgspec.structs import replace

from edge.act import link
from edge.act.camera import output
from edge.act.camera.output import CameraOutput
from edge.act.state import State
from edge.site import load_site
from tests.rigs.camera import independent_camera
from tests.rigs.camera_hall import (
    CAMERA_M,
    LEFT,
    RIGHT,
    hall,
    hall_with,
    pan_tilt_deg,
    seen_from,
    sound,
    wait_until,
)


@pytest.fixture(autouse=True)
def patient_close(monkeypatch):
    monkeypatch.setattr(output, "LAST_MOVE_S", 30)  # for a busy test machine


def test_an_independent_server_reads_back_the_right_pan_and_tilt(tmp_path):
    with independent_camera(tmp_path) as camera:
        (tmp_path / "site.toml").write_text(
            "[sensor]\nposition_m = [10, 1, 2.9]\n" + camera.section
        )
        with CameraOutput(load_site(tmp_path / "site.toml"), 0, tmp_path, [].append) as out:
            wait_until(lambda: out.status().connected)
            out.publish(sound("gunshot", RIGHT))
            wait_until(lambda: camera.moves)
    state = camera.ptz.state
    assert (180 * state.pan, 90 * state.tilt) == pytest.approx(pan_tilt_deg(RIGHT), abs=0.02)
    assert state.zoom > 0


def test_a_replay_that_ends_at_once_keeps_its_last_move(camera_with, tmp_path):
    camera = camera_with()
    with CameraOutput(
        hall_with(camera, tmp_path), 0, tmp_path, [].append, clock=camera.clock
    ) as out:
        out.publish(sound("gunshot", LEFT))
    assert camera.angles_deg == pytest.approx(pan_tilt_deg(LEFT), abs=0.02)
    out.close()


def test_a_move_that_was_waiting_its_turn_is_made_on_close(camera_with, tmp_path):
    camera, done = camera_with(), []
    with CameraOutput(
        hall_with(camera, tmp_path), 0, tmp_path, done.append, clock=camera.clock
    ) as out:
        out.publish(sound("gunshot", LEFT))
        wait_until(lambda: done)
        out.publish(sound("gunshot", RIGHT))
    assert camera.angles_deg == pytest.approx(pan_tilt_deg(RIGHT), abs=0.02)


def test_it_aims_again_when_a_hub_crosses_bearings(camera_with, tmp_path):
    camera, done, shot = camera_with(), [], sound("gunshot", RIGHT)
    with CameraOutput(
        hall_with(camera, tmp_path), 0, tmp_path, done.append, clock=camera.clock
    ) as out:
        out.publish(shot)
        wait_until(lambda: done)
        out.publish(replace(shot, position_m=(10.0, 12.0), height_m=1.5))  # on the same bearing
    assert camera.angles_deg == pytest.approx(pan_tilt_deg((10.0, 12.0)), abs=0.02)


def test_an_event_has_one_outcome_and_one_more_if_it_is_upgraded(camera_with, tmp_path):
    camera, done = camera_with(), []
    shout = sound("shout", LEFT)
    scream = replace(shout, label="scream", alarm=True)
    with CameraOutput(
        hall_with(camera, tmp_path), 0, tmp_path, done.append, clock=camera.clock
    ) as out:
        for event in (shout, shout, scream, replace(scream, end_s=2.0)):
            out.publish(event)
    assert [(outcome.event_id, outcome.output) for outcome in done] == [(shout.id, "camera 1")] * 2


def test_a_move_does_not_wait_behind_an_unanswered_question(camera_with, tmp_path, monkeypatch):
    monkeypatch.setattr(link, "TIMEOUT_S", 300)
    camera = camera_with()
    with CameraOutput(
        hall_with(camera, tmp_path), 0, tmp_path, [].append, clock=camera.clock
    ) as out:
        wait_until(lambda: out.status().connected)
        camera.requests, camera.hangs_on, camera.clock.now_s = [], ["GetStatus"], 5
        wait_until(lambda: camera.requests)
        out.publish(sound("gunshot", LEFT))
        wait_until(lambda: "AbsoluteMove" in camera.requests)


def test_a_hung_camera_blocks_nobody_and_is_a_fault_after_five_minutes(
    camera_with, tmp_path, monkeypatch
):
    monkeypatch.setattr(link, "TIMEOUT_S", 300)
    monkeypatch.setattr(output, "LAST_MOVE_S", 0)
    camera, done = camera_with(hangs_on=["GetProfiles"]), []
    site = hall_with(camera, tmp_path, name="Door")
    with CameraOutput(site, 0, tmp_path, done.append, clock=camera.clock) as out:
        wait_until(lambda: "GetProfiles" in camera.requests)
        for _ in range(1000):
            out.publish(sound("gunshot", LEFT))
        assert len(done) == 1000 - output.BACKLOG
        camera.clock.now_s = 299
        assert out.faults() == []
        camera.clock.now_s = 301
        assert out.faults() == ["Door is lost: it does not answer"]
        camera.released.set()
        wait_until(lambda: not out.faults())
    assert "AbsoluteMove" not in camera.requests


def test_the_listener_starts_without_loading_zeep():
    code = "import sys, edge.act.camera.output; sys.exit('zeep' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_any_onvif_server_turns_and_reads_back(tmp_path):
    """This moves the camera at EARSHOT_ONVIF_URL, which is http://USER:PASSWORD@HOST:PORT."""
    if "EARSHOT_ONVIF_URL" not in os.environ:
        pytest.skip("set EARSHOT_ONVIF_URL to try another ONVIF server")
    url = urlsplit(os.environ["EARSHOT_ONVIF_URL"])
    Path(secret := tmp_path / "camera.secret").write_text(unquote(url.password), encoding="utf-8")
    site = hall(host=url.hostname, port=url.port or 80, username=url.username, password_file=secret)
    with CameraOutput(site, 0, tmp_path, print) as out:
        for place_m in (LEFT, RIGHT):
            wait_until(lambda: out.status().aim)
            out.publish(sound("gunshot", place_m))
            right = pytest.approx(seen_from(CAMERA_M, place_m), abs=1)
            wait_until(
                lambda right=right: (
                    right == ((aim := out.status().aim).azimuth_deg, aim.elevation_deg)
                )
            )
        assert (out.status().activity, out.status().problem) == ("holding", None)


def test_a_sound_on_another_floor_is_not_for_it(tmp_path):
    out = CameraOutput(hall(), 0, tmp_path, print)
    assert out.wants(sound("gunshot", LEFT), State())
    assert not out.wants(sound("gunshot", LEFT, floor="Cellar"), State())
