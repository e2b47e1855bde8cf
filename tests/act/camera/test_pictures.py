import ast

import pytest

from tests.rigs.camera import certificate
from tests.rigs.camera_hall import LEFT, RIGHT, pan_tilt_deg
from tests.rigs.quirky_camera import JPEG


def shows(jpeg, place_m):
    angles_deg = ast.literal_eval(jpeg.removeprefix(JPEG).decode())
    return angles_deg == pytest.approx(pan_tilt_deg(place_m), abs=0.1)


@pytest.mark.parametrize(
    "quirks",
    [{}, {"profile_t": True}, {"reports_position": False}, {"advertised_port": 1}],
    ids=str,
)
def test_one_picture_is_taken_once_it_has_turned(bench_with, quirks):
    bench = bench_with(units_per_s=0.2, **quirks)
    bench.hear("gunshot", RIGHT)
    bench.wait(20)
    [picture] = bench.pictures
    assert shows(picture, RIGHT)


def test_only_an_alarm_gets_one_even_if_it_is_already_in_view(bench_with):
    bench = bench_with()
    bench.hear("shout", LEFT)
    bench.wait(5)
    assert bench.pictures == []
    bench.hear("gunshot", LEFT)
    bench.wait(2)
    assert shows(bench.pictures[0], LEFT)


def test_it_may_be_served_on_another_port_of_the_camera(bench_with, camera_with):
    bench = bench_with(snapshot_port=camera_with().port)
    bench.hear("gunshot", LEFT)
    bench.wait(3)
    assert bench.pictures == [JPEG + b"(0.0, 0.0)"]


@pytest.mark.parametrize(
    "quirks",
    [{"refuses": ["GetSnapshotUri"]}, {"garbles": ["snapshot"]}, {"obeys_absolute": False}],
    ids=str,
)
def test_there_is_none_if_it_or_the_turn_fails(bench_with, quirks):
    bench = bench_with(**quirks)
    bench.hear("gunshot", LEFT)
    bench.wait(10)
    assert (bench.pictures, bench.status.connected) == ([], True)


@pytest.mark.parametrize("https", [True, False])
def test_a_basic_login_is_given_only_over_https(bench_with, tmp_path, https):
    tls = certificate(own := tmp_path / "own.pem") if https else None
    bench = bench_with(tls and {"certificate_file": own}, tls=tls, snapshot_login="basic")
    bench.hear("gunshot", LEFT)
    bench.wait(3)
    assert (len(bench.pictures), bench.camera.bad_logins) == (https, 0)
    assert any(text.startswith("Basic") for text in bench.camera.texts) is https


def test_a_login_that_its_pictures_refuse_is_tried_once(bench_with, camera_with):
    web_server = camera_with(password="another")
    bench = bench_with(snapshot_port=web_server.port)
    for place_m in (LEFT, RIGHT) * 3:
        bench.hear("gunshot", place_m)
        bench.wait(4)
    assert web_server.bad_logins == 1
