"""Losing a camera and finding it again."""

import contextlib
import socketserver
import time

import pytest

from edge.act import link
from edge.errors import EarshotError
from tests.rigs.camera import serving
from tests.rigs.camera_hall import LEFT, RIGHT

OK = b"HTTP/1.1 200 OK\r\n\r\n"


def test_one_connection_is_kept_ready(bench_with):
    bench = bench_with()
    bench.wait(60)
    bench.hear("gunshot", LEFT)
    assert bench.camera.links == 1


def test_a_camera_that_drops_idle_connections_loses_no_move(bench_with):
    bench = bench_with(drops_idle_links=True)
    bench.hear("gunshot", LEFT)
    assert bench.faces(LEFT)


@pytest.mark.parametrize(
    "garbage",
    [
        b"",
        b"\xff\x00 noise\r\n",
        OK,
        OK + b"<html>Please log in",
        OK + b"<Envelope><Body><Unrelated/></Body></Envelope>",
        OK + b"x" * 5_000_000,
        b"HTTP/1.1 503 Busy\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ],
    ids=lambda garbage: str(garbage[:45]),
)
def test_nonsense_is_reported_in_one_line_and_outlived(bench_with, garbage):
    bench = bench_with()
    bench.camera.garbage = garbage
    bench.wait(5)
    assert not bench.status.connected
    assert 0 < len(bench.status.problem) < 200
    assert "\n" not in bench.status.problem
    bench.camera.garbage = None
    bench.hear("gunshot", LEFT)
    assert bench.faces(LEFT)


def test_a_position_that_is_no_number_is_not_believed(bench_with):
    bench = bench_with()
    bench.camera.go(float("nan"), "tilted")
    bench.wait(5)
    assert (bench.status.aim, bench.status.activity) == (None, "idle")


def test_a_hang_times_out(bench_with, monkeypatch):
    monkeypatch.setattr(link, "TIMEOUT_S", 0.2)
    assert "no answer" in bench_with(hangs_on=["GetProfiles"]).status.problem


def test_an_answer_that_trickles_for_ever_times_out_too(monkeypatch):
    class Trickle(socketserver.StreamRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                self.wfile.write(OK)
                while self.wfile.write(b" "):
                    time.sleep(0.01)

    monkeypatch.setattr(link, "TIMEOUT_S", 0.2)
    with serving(Trickle) as port, pytest.raises(EarshotError, match="no answer"):
        link.Link(None, "`url`").send("GET", f"http://127.0.0.1:{port}/")


@pytest.mark.parametrize(("outage_s", "turns"), [(2, True), (6, False), (120, False)])
def test_after_an_outage_a_fresh_move_is_made_and_a_stale_one_is_not(bench_with, outage_s, turns):
    bench = bench_with()
    bench.camera.garbage = b""
    bench.hear("gunshot", RIGHT)
    bench.wait(outage_s)
    bench.camera.garbage = None
    bench.wait(11)
    assert (bench.status.connected, bench.faces(RIGHT)) == (True, turns)
    assert [action.startswith("sent to") for action in bench.actions] == [turns]


def test_a_camera_that_reboots_to_another_position_has_no_operator(bench_with):
    bench = bench_with()
    bench.camera.garbage = b""
    bench.wait(30)
    bench.camera.go(0.7, 0)
    bench.camera.garbage = None
    bench.wait(15)
    bench.hear("gunshot", LEFT)
    assert bench.faces(LEFT)


@pytest.mark.parametrize("failing", ["garbles", "hangs_up_on", "hangs_on"])
@pytest.mark.parametrize(
    "question", ["GetStatus", "GetNodes", "GetPresets", "GetServices", "GetSystemDateAndTime"]
)
def test_a_failed_optional_question_does_not_lose_the_camera(
    bench_with, monkeypatch, failing, question
):
    monkeypatch.setattr(link, "TIMEOUT_S", 0.5)
    quirks = {failing: [question], "presets": {"Door": (0.5, 0, 0)}}
    bench = bench_with({"presets_m": {"0": LEFT}}, **quirks)
    bench.hear("gunshot", LEFT)
    assert "GotoPreset" in bench.camera.requests
    assert bench.faces(LEFT)


def test_travel_that_was_garbled_at_first_is_asked_for_again(bench_with):
    bench = bench_with(garbles=["GetNodes"], pan_units=(0, 360), pan_deg=(0, 360))
    bench.camera.garbles = []
    bench.wait(2)
    bench.hear("gunshot", LEFT)
    assert bench.faces(LEFT)


def test_a_camera_that_never_connected_is_not_said_to_hold(bench_with):
    bench = bench_with(garbage=b"")
    bench.hear("gunshot", LEFT)
    bench.hear("scream", RIGHT)
    bench.wait(20)
    assert [action[:11] for action in bench.actions] == ["not turned:"] * 2
