"""Through a real sshd. Every host name leads to it, and so to one listener."""

import json
import os

import pytest

from tests.rigs.broker import free_port
from tests.rigs.listener import Running, wait_for
from tests.rigs.sshd import sshd
from tools import push_model

WELL = {"health": "ok", "site": "Hall", "version": "0.1.0", "listening": True}
DEAF = WELL | {"health": "fault", "faults": ["the sensor is silent"]}


@pytest.fixture
def fleet(tmp_path, capsys):
    """Runs the tool on boxes whose `earshot` prints a file, and whose kit is `script`."""
    for name, text in {"earshot": f"cat {tmp_path}/status", "sudo": 'shift; exec "$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "status").write_text(json.dumps(WELL))
    (tmp_path / "kit").mkdir()
    with sshd(tmp_path, SetEnv=f"PATH={tmp_path}:{os.defpath} HOME={tmp_path}") as (host, config):
        user, port = host.partition("@")[0], host.rpartition(":")[2]
        alias = f"HostName 127.0.0.1\nPort {port}\n"
        config.write_text(config.read_text() + alias)

        def roll_out(script, count):
            (tmp_path / "kit/install.sh").write_text(f"cd; echo >> installs; {script}")
            options = ["--kit", tmp_path / "kit", "--ssh-config", config, "--first=2", "--settle=0"]
            hosts = [f"{user}@box{number}" for number in range(1, count + 1)]
            code = push_model.main([*map(str, options), *hosts])
            return code, len((tmp_path / "installs").read_text()), capsys.readouterr().out

        yield roll_out


def test_a_kit_reaches_every_box(fleet):
    code, installs, said = fleet(":", 4)
    assert (code, installs, said.splitlines()[-1]) == (0, 4, "4 of 4 took the kit")


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("{ echo no room >&2; exit 1; }", "FAILED  no room"),
        (
            f"echo '{json.dumps(DEAF)}' > status",
            "but now: Hall, release 0.1.0; the sensor is silent",
        ),
    ],
)
def test_a_roll_out_stops_at_the_first_box_that_fails_or_gains_a_fault(fleet, trouble, cause):
    code, installs, said = fleet(f"[ $(wc -l < installs) = 1 ] || {trouble}", 4)
    assert (code, installs) == (1, 2)
    assert cause in said.splitlines()[1]
    assert ["box3" in said.splitlines()[2], said.splitlines()[3]] == [True, "1 of 4 took the kit"]


def test_status_has_a_line_for_each_box_whether_it_answers_or_not(tmp_path, capsys):
    with Running(tmp_path) as box, sshd(tmp_path) as (host, config):
        box.sensor.trouble = "the sensor was unplugged"
        wait_for(lambda: box.client.status().faults)
        options = ["--status", "--ssh-config", str(config), "--config", str(box.site_file)]
        assert push_model.main([*options, host, f"127.0.0.1:{free_port()}"]) == 1
    deaf, away, total = capsys.readouterr().out.splitlines()
    assert "FAULT   Earshot, release " in deaf
    assert deaf.endswith("pitch 1; the sensor was unplugged")
    assert ("Connection refused" in away, total) == (True, "0 of 2 are armed and well")
