import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edge.cli import main as earshot
from edge.journal.reader import Reader
from edge.recognise.model import load_model
from edge.simulate.sounds import gunshot
from edge.site import load_site
from edge.update.store import site_model
from tests.rigs.broker import free_port
from tests.rigs.listener import wait_for
from tests.rigs.models import SECTION, Maker, tiny_model
from tests.rigs.process import PERIOD, RATE_HZ, Process
from tests.rigs.sshd import ssh_key, sshd
from tools import push_model
from tools.appliance.fleet import destination


@pytest.fixture
def maker(tmp_path):
    """With an sshd, to which `push` goes unless it is given other hosts."""
    maker = Maker(tmp_path)
    with sshd(tmp_path) as (maker.host, maker.ssh_config):
        options = ["--ssh-config", maker.ssh_config, "--config", maker.site_file]
        maker.push = lambda *words: push_model.main([*map(str, [*words, *options])])
        yield maker


def test_push_and_rollback_swap_the_model_while_audio_plays_and_lose_none(maker, tmp_path):
    def while_playing(action, model):
        with ThreadPoolExecutor() as pool:
            done = pool.submit(action)
            while not done.done():
                box.feed(room, paced=True)
        assert done.result() == 0
        wait_for(lambda: box.client.status().model == model)

    with Process(tmp_path, f'[journal]\npath = "events.db"\n{SECTION}') as box:
        box.feed(box.scene(2))
        room = box.scene(0.2)
        rollback = ["model", "rollback", "--config", str(box.site_file)]
        while_playing(lambda: maker.push(maker.file(), maker.host), "tiny 1000")
        while_playing(lambda: earshot(rollback), load_model().name)
        sent_s = len(box.sent_s) * PERIOD / RATE_HZ
        box.feed(shot := box.scene(2, "gunshot", gunshot(np.random.default_rng(0)), (12, 5, 1.5)))
        onset_s = np.argmax(np.abs(shot[:, 0]) > 0.05) / RATE_HZ
        heard = wait_for(box.events)[0]
        assert heard["start_s"] == pytest.approx(sent_s + onset_s, abs=PERIOD / RATE_HZ / 4)
        assert box.client.status().gaps == 0
        assert box.stop() == 0
    pushed, undone = (n.text for n in Reader(load_site(box.site_file)).notes() if n.kind == "model")
    assert "signed by maker" in pushed
    assert undone == "rolled back from model tiny 1000: by hand"


def test_each_box_of_a_fleet_gets_a_result_and_any_failure_fails_the_push(maker, capsys):
    assert maker.push(maker.file(), f"127.0.0.1:{free_port()}", maker.host) == 1
    down, up, total = capsys.readouterr().out.splitlines()
    assert "FAILED" in down
    assert "Connection refused" in down
    assert "ok      installed tiny 1000; no listener is running" in up
    assert total == "1 of 2 took the model"


@pytest.mark.parametrize(("known", "cause"), [(False, "is unknown"), (True, "has changed")])
def test_a_host_key_that_is_not_the_known_one_stops_the_push(maker, known, cause, capsys):
    address = (maker.folder / "known_hosts").read_text().split()[0]
    (maker.folder / "known_hosts").write_text(f"{address} {ssh_key(maker.folder / 'old')}" * known)
    maker.ssh_config.write_text(maker.ssh_config.read_text() + "StrictHostKeyChecking no\n")
    assert maker.push(maker.file(), maker.host) == 1
    assert cause in capsys.readouterr().out
    assert site_model(maker.site).name == load_model().name


def test_the_box_s_refusal_is_shown_and_the_flags_reach_it(maker, capsys):
    assert maker.push(maker.file(0), maker.host) == 1
    assert "FAILED  tiny 0 is older than" in capsys.readouterr().out
    assert maker.push(maker.file(0), "--allow-older", maker.host) == 0


@pytest.mark.parametrize(
    ("host", "meant"),
    [
        ("High_St", {"user earshot", "hostname high_st", "port 22"}),
        ("me@[fe80::1%lo]:2222", {"user me", "hostname fe80::1%lo", "port 2222"}),
    ],
)
def test_ssh_takes_each_host_as_it_was_meant(host, meant):
    only_show = ["ssh", "-GTF", "/dev/null", *destination(host)]
    assert meant <= set(subprocess.check_output(only_show, text=True).splitlines())


def test_a_mistyped_host_stops_the_push_before_any_box_has_it(maker, capsys):
    assert maker.push(maker.file(), maker.host, "one,two") == 1
    assert "'one,two' is not [USER@]NAME[:PORT]" in capsys.readouterr().err
    assert site_model(maker.site).name == load_model().name


def test_run_as_a_script_it_fills_a_stick_that_a_box_takes(tmp_path):
    maker = Maker(tmp_path)
    script = [sys.executable, push_model.__file__, maker.file(), "--stick", tmp_path]
    subprocess.run(script, check=True, cwd=tmp_path)
    assert earshot(["model", "from-stick", str(tmp_path), "--config", str(maker.site_file)]) == 0
    assert site_model(maker.site).name == "tiny 1000"


def test_an_unsigned_model_never_leaves_the_workstation(tmp_path, capsys):
    assert push_model.main([str(tiny_model(tmp_path / "a.model")), "--stick", str(tmp_path)]) == 1
    assert "earshot model sign" in capsys.readouterr().err
    assert not (tmp_path / "earshot").exists()
