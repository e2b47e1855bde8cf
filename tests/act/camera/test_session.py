"""Logins, clocks, addresses and certificates."""

import os

import pytest

from tests.rigs.camera import certificate
from tests.rigs.camera_hall import LEFT, RIGHT, CameraBench, hall_with
from tests.rigs.quirky_camera import PASSWORD

YEAR_S = 365 * 86_400


@pytest.mark.parametrize(
    "quirks",
    [
        {"skew_s": 20},
        {"skew_s": -3600},
        {"login": "digest"},
        {"login": "digest", "digest_algorithm": "SHA-256"},
        {"login": "shy digest"},
        {"login": "false digest"},
        {"login": "digest", "clock_needs_login": True, "skew_s": 3600},
        {"clock_needs_login": True, "sends_date": True, "skew_s": 3600},
        {"clock_needs_login": True},
    ],
    ids=str,
)
def test_it_logs_in_and_then_a_move_is_one_request_with_no_password_in_it(bench_with, quirks):
    bench = bench_with(**quirks)
    before = len(bench.camera.texts)
    bench.hear("gunshot", LEFT)
    assert bench.faces(LEFT)
    assert len(bench.camera.texts) == before + 1
    assert not any(PASSWORD in text or "Basic" in text for text in bench.camera.texts)


@pytest.mark.parametrize(
    ("login", "change"),
    [
        ("token", {"skew_s": -50 * YEAR_S}),
        ("digest", {"nonce": "next"}),
        ("digest", {"login": "token"}),
    ],
)
def test_a_reset_clock_or_a_new_nonce_does_not_cost_the_move(bench_with, login, change):
    bench = bench_with(login=login)
    vars(bench.camera).update(change)
    bench.hear("gunshot", LEFT)
    assert bench.faces(LEFT)


LOGINS = ["token", "digest", "shy digest", "false digest"]


@pytest.mark.parametrize("login", LOGINS)
def test_a_wrong_password_locks_nobody_out_and_a_mended_one_works_at_once(
    bench_with, tmp_path, login
):
    (secret := tmp_path / "wrong.secret").write_text("wrong")
    os.utime(secret, (0, 0))
    bench = bench_with({"password_file": secret}, login=login)
    for _ in range(10):
        bench.hear("gunshot", RIGHT)
        bench.wait(12)
    assert "check `username` and `password_file`" in bench.status.problem
    assert bench.camera.bad_logins <= 2
    secret.write_text(f"\ufeff{PASSWORD} \r\n \r\n", encoding="utf-8")
    bench.hear("shout", LEFT)
    assert bench.faces(LEFT)


@pytest.mark.parametrize("login", LOGINS)
def test_a_password_changed_in_a_recorder_is_tried_by_one_of_its_heads(
    camera_with, tmp_path, login
):
    camera = camera_with(login=login)
    heads = [CameraBench(camera, hall_with(camera, tmp_path), tmp_path) for _ in range(4)]
    camera.password = "another"
    for head in heads:
        head.wait(20)
    assert 0 < camera.bad_logins <= 3
    camera.password, camera.clock.now_s = PASSWORD, 36 * 60
    heads[0].wait(0)
    assert heads[0].status.connected


def test_a_full_disk_does_not_bring_on_a_lock_out(camera_with, tmp_path):
    camera = camera_with(password="another")
    CameraBench(camera, hall_with(camera, tmp_path), tmp_path / "camera.secret" / "no").wait(60)
    assert camera.bad_logins == 1


def test_an_advertised_address_and_a_proxy_are_never_used(bench_with, camera_with, monkeypatch):
    other = camera_with()
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{other.port}")
    bench = bench_with(advertised_port=other.port)
    bench.hear("gunshot", RIGHT)
    assert bench.faces(RIGHT)
    assert other.links == 0


def test_a_redirect_is_not_followed(bench_with, camera_with):
    other = camera_with()
    moved = f"HTTP/1.1 307 Moved\r\nLocation: http://127.0.0.1:{other.port}/\r\n\r\n"
    assert "HTTP 307" in bench_with(garbage=moved.encode()).status.problem
    assert other.links == 0


def test_https_is_verified_against_the_systems_authorities(bench_with, tmp_path, monkeypatch):
    bench = bench_with({"https": True}, tls=certificate(tmp_path / "own.pem"))
    assert "set `certificate_file`" in bench.status.problem
    assert bench.camera.texts == []
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
    bench.wait(1)
    assert bench.status.connected


@pytest.mark.parametrize("drops", [False, True])
def test_one_cameras_own_certificate_can_be_trusted(bench_with, tmp_path, drops):
    tls = certificate(own := tmp_path / "own.pem")
    own.write_text("\ufeffsubject=camera\n" + own.read_text(), encoding="utf-8", newline="\r\n")
    bench = bench_with({"certificate_file": own}, tls=tls, drops_idle_links=drops)
    bench.hear("gunshot", LEFT)
    assert bench.faces(LEFT)


def test_any_other_certificate_gets_no_request(bench_with, tmp_path):
    certificate(own := tmp_path / "own.pem")
    bench = bench_with({"certificate_file": own}, tls=certificate(tmp_path / "other.pem"))
    assert "not the one in" in bench.status.problem
    assert bench.camera.texts == []


@pytest.mark.parametrize("key", ["password_file", "certificate_file"])
def test_a_missing_file_is_a_problem_with_that_camera_alone(bench_with, tmp_path, key):
    assert "gone: No such file" in bench_with({key: tmp_path / "gone"}).status.problem
