import contextlib
import errno
import json
import os
import socket
import stat
import subprocess
import sys
import threading
import weakref
from datetime import timedelta

import numpy as np
import pytest

from edge.cli import main
from edge.errors import EarshotError
from edge.install.walk_test import walk_test
from edge.journal.reader import Reader
from edge.listen.client import short_address
from edge.listen.service import Service
from edge.recognise.model import Model
from edge.site import load_site
from edge.site.paths import socket_path
from edge.update.keeper import ModelKeeper
from edge.update.receive import Consent, install
from tests.rigs.listener import RELAY, PitchModel, Running, tone, wait_for
from tests.rigs.models import NEWER, SECTION, Maker


@pytest.fixture
def box(tmp_path):
    folder = tmp_path / ("deep" * 40)  # far past what a socket's address holds
    folder.mkdir()
    with Running(folder) as box:
        yield box


def earshot(box, *words):
    return main([*words, "--config", str(box.site_file)])


def test_status_exit_codes_suit_a_monitor(box, capsys):
    assert earshot(box, "status") == 0
    earshot(box, "walk-test", "--detach")
    assert earshot(box, "status") == 1
    box.sensor.trouble = "the sensor was unplugged"
    wait_for(lambda: earshot(box, "status") == 2)
    box.__exit__()
    assert earshot(box, "status") == 3
    output = capsys.readouterr()
    assert "NOT ARMED: walk test until" in output.out
    assert "the sensor was unplugged" in output.out
    assert "no listener is running" in output.err


def test_status_as_json_has_the_events_and_levels(box, capsys):
    box.sensor.play("gunshot")
    wait_for(lambda: box.client.status().outcomes and box.client.status().levels)
    earshot(box, "status", "--json")
    status = json.loads(capsys.readouterr().out)
    assert (status["health"], status["contacts"]["alarm"]) == ("ok", True)
    assert status["events"][0]["label"] == "gunshot"
    assert status["levels"][0]["level_dbfs"] < status["levels"][0]["threshold_dbfs"]


def test_the_client_imports_nothing_heavy():
    heavy = "{'numba', 'zeep', 'paho', 'ai_edge_litert'} & set(sys.modules)"
    check = f"import sys, edge.cli.status, edge.cli.run; sys.exit(', '.join({heavy}) or 0)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_another_user_may_watch_and_change_nothing(box, monkeypatch):
    assert stat.S_IMODE(socket_path(box.site_file).stat().st_mode) == 0o660
    monkeypatch.setattr("edge.listen.control.caller", lambda _: os.geteuid() + 1)
    box.client.acknowledge("guard")
    assert box.client.status().listening
    for change in (box.client.reset_alarm, box.client.reload_site, box.client.tap().__enter__):
        with pytest.raises(EarshotError, match="own user or root"):
            change()


def test_nonsense_and_silence_on_the_socket_harm_nothing(box):
    with short_address(socket_path(box.site_file)) as address:
        links = [socket.socket(socket.AF_UNIX) for _ in range(2)]
        for link in links:
            link.connect(address)
    with links[0], links[1]:
        links[0].sendall(b'{"type": "Disarm"}\n')
        assert b"error" in links[0].recv(1000)
        assert box.client.status().health == "ok"


def test_a_second_listener_is_refused_before_it_touches_a_pin(box):
    with pytest.raises(EarshotError, match="already running"):
        Service(box.site_file, open_listener=None).run()
    assert box.client.status().listening


def test_alarms_work_with_nowhere_to_put_the_socket(tmp_path, caplog):
    (tmp_path / "site.state").touch()
    box = Running(tmp_path)
    threading.Thread(target=box.service.run, daemon=True).start()
    wait_for(lambda: box.high("fault"))
    box.sensor.play("gunshot")
    wait_for(lambda: box.high("alarm"))
    box.service.stop()
    assert "no control socket" in caplog.text


def test_a_tap_gives_the_raw_channels_and_calibration_holds_the_alarm_off(box):
    with box.client.calibrating(), box.client.tap() as tap:
        box.sensor.play("gunshot")
        while np.abs(block := tap.read(0.1)).max() < 0.1:
            pass
        wait_for(lambda: box.client.status().outcomes)
    assert block == pytest.approx(tone("gunshot")[: len(block)], abs=0.01)
    assert (box.pulses("alarm"), box.client.status().modes) == (0, [])


def test_a_reloaded_model_classifies_the_next_sound(box):
    box.models.model = PitchModel("pitch 2")
    assert box.client.reload_model() == "pitch 2"
    box.sensor.play("speech")
    assert wait_for(lambda: box.client.status().events)[0].model == "pitch 2"


def test_a_model_that_fails_to_run_is_rolled_back_and_the_sound_still_alarms(tmp_path, monkeypatch):
    maker = Maker(tmp_path)
    for version in (NEWER, NEWER + 1):
        install(maker.site, maker.signed(version), Consent())
    box = Running(tmp_path, RELAY + SECTION + '[journal]\npath = "events.db"')
    box.models = ModelKeeper(maker.site)
    classify = Model.classify

    def broken_if_newest(model, sound):
        return classify(model, sound) if model.manifest.version <= NEWER else 1 / 0

    monkeypatch.setattr(Model, "classify", broken_if_newest)
    with box:
        box.sensor.play("gunshot")
        wait_for(lambda: box.high("alarm"))
        assert box.client.reload_model() == f"tiny {NEWER}"
    assert any("failed to run" in note.text for note in Reader(load_site(box.site_file)).notes())


def test_commissioning_takes_effect_on_reload_with_no_alarm_pulse(tmp_path):
    with Running(tmp_path, "commissioned = false\n" + RELAY) as box:
        box.site_file.write_text(box.site_file.read_text().replace("false", "true"))
        box.client.reload_site()
        assert box.client.status().modes == []
        wait_for(lambda: box.high("fault"))
    assert box.pulses("alarm") == 0


def test_a_reload_frees_the_old_listener_before_it_makes_the_new(tmp_path):
    box, listeners, kept = Running(tmp_path), weakref.WeakSet(), []

    @contextlib.contextmanager
    def open_listener(site):
        kept.append(len(listeners))
        with box.open(site) as listener:
            listeners.add(listener)
            yield listener

    box.service = Service(box.site_file, open_listener)
    with box:
        box.client.reload_site()
    assert kept == [0, 0]


@pytest.mark.parametrize("contact", ["alarm", "confirmed"])
def test_a_reload_does_not_cut_a_signal_short(box, contact):
    box.client.test_alarm([contact], 300)
    with pytest.raises(EarshotError, match="signalling"):
        box.client.reload_site()
    assert box.high(contact)


@pytest.mark.parametrize(("new", "cause"), [("=", "site.toml"), ("99", "old settings stay")])
def test_a_bad_site_file_is_refused_and_the_old_one_stays(box, new, cause):
    box.site_file.write_text(box.site_file.read_text().replace("17", new))
    with pytest.raises(EarshotError, match=cause):
        box.client.reload_site()
    wait_for(lambda: box.client.status().elapsed_s > 0.5)
    box.sensor.play("gunshot")
    wait_for(lambda: box.high("alarm"))


@pytest.fixture
def systemd(tmp_path, monkeypatch):
    """What the listener has told the socket that systemd would give it."""
    told = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")

    def news():
        with contextlib.suppress(BlockingIOError):
            while True:
                told.append(link.recv(99, socket.MSG_DONTWAIT))
        return list(told)

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        link.bind("notify")
        yield news


def test_the_watchdog_is_fed_only_while_the_loop_turns(systemd, box, monkeypatch):
    wait_for(lambda: systemd()[:2] == [b"READY=1\nWATCHDOG=1", b"WATCHDOG=1"])
    frozen, thaw = threading.Event(), threading.Event()
    box.sensor.sleep = lambda _: (frozen.set(), thaw.wait())
    frozen.wait()
    monkeypatch.setattr("edge.capture.feeds.STALL_S", 0.7)
    wait_for(lambda: not box.high("fault"))
    told = systemd()
    thaw.wait(1.1)
    assert systemd() == told
    thaw.set()


def test_readiness_is_told_again_if_systemd_could_not_take_it(systemd, tmp_path, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", "not there yet")
    with Running(tmp_path):
        monkeypatch.setenv("NOTIFY_SOCKET", "notify")
        assert wait_for(systemd)[0].startswith(b"READY=1")


@pytest.mark.parametrize(("answer", "code", "pulses"), [("", 1, 0), ("no", 1, 0), ("Yes", 0, 1)])
def test_test_alarm_asks_whether_the_centre_was_told(box, monkeypatch, answer, code, pulses):
    monkeypatch.setattr("builtins.input", lambda question: "centre" in question and answer)
    assert (earshot(box, "test-alarm"), box.pulses("alarm")) == (code, pulses)
    earshot(box, "test-alarm", "--reset")
    assert not box.high("alarm")


@pytest.mark.parametrize(("answer", "armed"), [("", True), ("yes", False)])
def test_a_trial_asks_first_and_the_panel_sees_it(box, monkeypatch, answer, armed):
    monkeypatch.setattr("builtins.input", lambda question: "no shot" in question and answer)
    earshot(box, "trial", "--until", str(box.client.status().time.date() + timedelta(1)))
    assert (not box.client.status().modes, box.high("fault")) == (armed, armed)
    assert (earshot(box, "arm"), box.high("fault")) == (0, True)


def test_a_hold_outlasts_a_reload_and_ends_with_the_process_that_asked(box):
    script = f"""
import pathlib, edge.listen.client as c
with c.Client(pathlib.Path("{box.site_file}")).calibrating():
    input()"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as installer:
        wait_for(lambda: box.client.status().modes)
        box.client.reload_site()
        assert box.client.status().modes
        installer.kill()
    wait_for(lambda: box.high("fault") and not box.client.status().modes)


def test_the_socket_outlives_a_shortage_of_descriptors(tmp_path, monkeypatch):
    accept, errors = socket.socket.accept, [OSError(errno.EMFILE, "Too many open files")]

    def short_once(link):
        if errors:
            raise errors.pop()
        return accept(link)

    monkeypatch.setattr(socket.socket, "accept", short_once)
    with Running(tmp_path) as box:
        assert (box.client.status().listening, errors) == (True, [])


def test_a_trial_runs_to_the_end_of_its_last_day_at_the_site(tmp_path, capsys):
    with Running(tmp_path, RELAY + '[rules]\ntime_zone = "Asia/Tokyo"') as box:
        day = box.client.status().time.date() + timedelta(7)
        assert earshot(box, "trial", "--yes", "--until", str(day)) == 0
        assert f"trial until {day + timedelta(1)} 00:00 +0900" in capsys.readouterr().out
        for bad in ("2020-01-01", "1/2/27", str(day + timedelta(25))):
            assert earshot(box, "trial", "--yes", "--until", bad) == 1
        earshot(box, "trial", "--end")
        assert box.client.status().modes == []


def test_a_walk_test_shows_each_clap_and_arms_again_when_it_ends(box, capsys):
    def installer():
        wait_for(lambda: box.client.status().modes)
        box.sensor.play("gunshot")
        wait_for(lambda: box.client.status().events)
        earshot(box, "walk-test", "--end")

    threading.Thread(target=installer, daemon=True).start()
    assert walk_test(box.site_file).sounds == 1
    assert "held off (walk test)" in capsys.readouterr().out
    assert (box.pulses("alarm"), box.client.status().arming) == (0, "Armed")
