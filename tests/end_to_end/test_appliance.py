"""Kit, image, first boot and hard knocks, on an emulated Arm board. These need root.

Each kit takes over 20 minutes of CPU: choose one with `-k trixie`.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import requests

from edge.install.programs import call
from edge.install.provision import REPORT
from edge.recognise import verifier
from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site import parse_site
from edge.site.paths import BOX_SITE_FILE as SITE_FILE
from tests.rigs import image
from tests.rigs.alsa import encode
from tests.rigs.board import CARD_BYTES, SITE, Board
from tests.rigs.models import Maker
from tools import push_model
from tools.appliance.kit import TARGETS

pytestmark = pytest.mark.slow
ALL_OUTPUTS = """
[journal]
path = "events.db"
keep_incident_audio = true
[[camera]]
host = "127.0.0.1"  # the board itself, where nothing answers
position_m = [4.0, 0.5, 3.0]
[mqtt]
host = "127.0.0.1"
[[receiver]]
host = "127.0.0.1"
port = 9
account = "1234"
[[webhook]]
url = "http://127.0.0.1:9/"
[notify]
urls_file = "notify.secret"
[[view.reviewer]]
name = "Ann"
password_file = "ann.secret"
"""
SECRETS = {"notify.secret": "json://127.0.0.1:9/", "ann.secret": "a long password"}
HUB_FILE = SITE_FILE.parent / "hub/site.toml"
HUB = """\
name = "Hub"
[room]
size_m = [20.0, 15.0, 3.5]
[[box]]
name = "Emulated"
position_m = [10.0, 1.0, 2.9]
[mqtt]
host = "127.0.0.1"
[journal]
path = "events.db"
[view]
port = 8751
"""
INSTALL = "unshare --net sh '/var/tmp/a kit/install.sh' 2>&1"
GROUP = "/sys/fs/cgroup/earshot.service"
DRIVER = "/sys/bus/platform/drivers/snd_aloop"


@pytest.fixture(scope="module", params=TARGETS)
def target(request):
    return request.param


@pytest.fixture(scope="module")
def built(target, tmp_path_factory):
    """$EARSHOT_BUILT names a folder in which each target's kit and image are kept between runs."""
    folder = Path(os.environ.get("EARSHOT_BUILT") or tmp_path_factory.mktemp("build"), target)
    if not folder.exists():
        folder.mkdir()
        image.build(target, folder)
    return folder / "kit", folder / "earshot.img"


@pytest.fixture(scope="module")
def maker(tmp_path_factory):
    return Maker(tmp_path_factory.mktemp("maker"))


@pytest.fixture(scope="module")
def booted(built, maker, tmp_path_factory):
    with Board(tmp_path_factory.mktemp("board"), built[1], maker.public.read_text()) as board:
        start_room(board)
        board.until(lambda: len(board.status().get("faults", [])) == 1)
        board.at_first_boot = board.status(), board.energised("fault")
        board.first_start_s = board.start_s()
        board.run(f"sed -i '/^commissioned/d' {SITE_FILE}; systemctl restart earshot")
        yield board


@pytest.fixture
def board(booted):
    """Armed and well."""
    booted.until(lambda: booted.energised("fault") and not booted.energised("alarm"))
    return booted


def start_room(board, site=SITE):
    hall = SimulatedSensor(sensor := parse_site(site, Path()).sensor, Hall())
    shot = (1.0, 10 * sounds.gunshot(np.random.default_rng(1)), (8.0, 4.5, 1.5))
    for name, heard in {"room": [], "shot": [shot]}.items():
        board.run(f"cat > /tmp/{name}-{sensor.rate_hz}.raw", stdin=encode(hall.record(4, heard)))
    board.play("room", sensor.rate_hz)


def browser(board, until_it_serves):
    """It trusts only the certificate that the view has made, if it has made one."""
    session = requests.Session()
    session.trust_env, session.verify = False, str(board.folder / "view.pem")

    def serves():
        certificate = board.run("cat /var/lib/earshot-view/view.pem", check=False)
        Path(session.verify).write_text(certificate)
        with suppress(requests.ConnectionError):
            return session.get(until_it_serves).ok

    board.until(serves)
    return session


def assert_nothing_compiled(board, *copies):
    for copy in copies:
        board.run(f"diff -r /opt/earshot/current/kernels {copy}/earshot-*/release-*")


def plug_stick(board, *paths):
    stick = board.folder / f"stick-{time.monotonic_ns()}.img"
    call("truncate", "--size=65M", stick)
    call("sfdisk", "--quiet", "--no-tell-kernel", stick, stdin="1MiB,,c")
    call("mformat", "-i", volume := f"{stick}@@1M", "-F", "-T", "131072")
    call("mcopy", "-si", volume, *paths, "::")
    board.monitor(f"drive_add 0 if=none,id={stick.stem},format=raw,file={stick}")
    board.monitor(f"device_add usb-storage,id=stick,drive={stick.stem}")
    return volume


@pytest.mark.parametrize("target", ["jetpack6"], indirect=True)
def test_no_wheel_needs_newer_libraries_than_jetpack_has(built, tmp_path):
    """Its stand-in cannot show this, nor can the wheels' names: LiteRT's claims glibc 2.27."""
    most = {"GLIBC": (2, 35), "GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13), "ALSA": (1, 2, 6)}
    for wheel in built[0].glob("wheels/*aarch64.whl"):
        zipfile.ZipFile(wheel).extractall(tmp_path)
    listing = call("readelf", "--version-info", "--wide", *tmp_path.rglob("*.so*"))
    needs = set(re.findall(rf"Name: ({'|'.join(most)})_([\d.]+) ", listing))
    assert {library for library, _ in needs} == set(most)
    assert [need for need in needs if tuple(map(int, need[1].split("."))) > most[need[0]]] == []


def test_it_listens_at_first_boot_uncommissioned_and_signalling_fault(board):
    status, fault_energised = board.at_first_boot
    assert (status["site"], status["listening"], fault_energised) == ("Emulated", True, False)
    assert status["faults"][0].startswith("not commissioned")
    assert "NOT TAKEN" not in board.boot_file(REPORT)
    assert board.run("systemctl is-system-running --wait", check=False) == "running"
    assert board.run("hostname; date +%Z; cat /proc/swaps | wc -l").split() == [
        "high-street",
        "JST",
        "1",
    ]


class TestWithEveryOutputAt48kHz:
    """Its tests go in order."""

    @pytest.fixture(scope="class")
    @classmethod
    def board(cls, booted):
        full = SITE.replace("16000", "48000") + ALL_OUTPUTS
        booted.restart_s = booted.start_s()
        booted.run(f"systemctl stop earshot; mv {SITE_FILE} /tmp")
        for name, text in (SECRETS | {SITE_FILE.name: full}).items():
            booted.run(f"cat > {SITE_FILE.parent / name}", stdin=text.encode())
        start_room(booted, full)
        booted.run("systemctl start earshot")
        yield booted
        booted.run(f"systemctl stop earshot; mv /tmp/site.toml {SITE_FILE}")
        booted.play("room")
        booted.run("systemctl start earshot")

    def test_it_listens_within_5_s_of_its_start(self, board):
        times_s, status = (board.first_start_s, board.restart_s, board.start_s()), board.status()
        print(
            "first boot {:.2f} s; restart {:.2f} s; 48 kHz, all outputs {:.2f} s".format(*times_s)
        )
        assert (status["listening"], len(status["cameras"])) == (True, 1)
        assert max(times_s) <= 5

    def test_a_shot_is_verified_and_sent_well_within_the_memory_cap(self, board):
        board.run("sleep 10")
        board.play("shot", 48_000)
        board.until(lambda: board.energised("alarm"))
        board.until(lambda: "notify: a message failed" in str(board.status()["warnings"]))
        alarm = next(event for event in board.status()["events"] if event["alarm"])
        assert alarm.get("verifier") == (image.VERIFIER and verifier.NAME)
        print(f"listener {(peak_mib := board.peak_mib())} MiB")
        assert peak_mib <= 300
        assert "oom 0" in board.run(f"cat {GROUP}/memory.events")

    def test_a_reviewer_signs_in_marks_the_alarm_and_downloads_signed_evidence(
        self, board, tmp_path
    ):
        view = f"https://{board.tunnel(8750)}"
        ann = browser(board, view)
        assert "earshot_alarms_total 1" in ann.get(f"{view}/metrics").text
        page = ann.post(
            f"{view}/review/sign-in", {"name": "Ann", "password": SECRETS["ann.secret"]}
        ).text
        form = dict(re.findall(r'name="(token|name)" value="(.+?)"', page))
        assert "Marked 1 alarm" in ann.post(f"{view}/review/mark", form | {"verdict": "drill"}).text
        pack = ann.post(f"{view}/review/download", form | {"evidence": ""})
        assert pack.ok, pack.text
        (tmp_path / "pack.zip").write_bytes(pack.content)
        print(call(sys.executable, "-m", "edge", "verify", tmp_path / "pack.zip"))
        assert {"SHA256SUMS.sig"} <= set(zipfile.ZipFile(tmp_path / "pack.zip").namelist())
        assert_nothing_compiled(board, f"/proc/{board.unit('MainPID', 'earshot-view')}/root/tmp")
        print(f"view {board.peak_mib('earshot-view')} MiB")


def test_a_hub_and_its_view_start_beside_the_box(board):
    units = "earshot-hub earshot-hub-view"
    board.run(f"mkdir {HUB_FILE.parent}; cat > {HUB_FILE}", user="earshot", stdin=HUB.encode())
    try:
        board.run(f"systemctl start {units}")
        view = f"http://{board.tunnel(8751)}"
        hub = browser(board, view)
        board.until(lambda: "MQTT broker" in hub.get(f"{view}/status").text)
        assert 'site="Hub"' in hub.get(f"{view}/metrics").text
        assert (board.status()["site"], board.energised("fault")) == ("Emulated", True)
        print(f"hub {board.peak_mib('earshot-hub')} MiB")
    finally:
        board.run(f"systemctl stop {units}; rm -r {HUB_FILE.parent}")


def test_the_root_is_read_only_and_there_is_no_password_or_shared_key(board, built):
    modes = board.run("for m in / /boot/firmware /var; do findmnt -no OPTIONS $m; done").split()
    assert [options[:2] for options in modes] == ["ro", "ro", "rw"]
    assert set(board.run("cut -d: -f2 /etc/shadow").split()) == {"*"}
    assert "authenticationmethods publickey" in board.run("sshd -T")
    unbooted = f"{built[1]}?offset={image.BOOT_OFFSET + (image.BOOT_MIB << 20)}"
    listing = call("debugfs", "-R", "ls /etc/ssh", unbooted)
    assert ("sshd_config" in listing, "ssh_host" in listing) == (True, False)


def test_the_data_partition_has_grown_to_fill_the_card(board, built):
    spare = CARD_BYTES - built[1].stat().st_size
    assert int(board.run("findmnt -bno AVAIL /var")) > spare > 2**30


def test_the_demo_gives_the_same_labels_and_bearings_as_here(board, built, tmp_path):
    zipfile.ZipFile(next(built[0].glob("wheels/earshot-*"))).extractall(tmp_path)
    here = call(sys.executable, "-m", "edge", "demo", "--json", cwd=tmp_path)
    there = board.run("nice earshot demo --json", user="earshot")
    pairs = list(zip(*(map(json.loads, text.splitlines()) for text in (here, there)), strict=True))
    assert [a["label"] for a, _ in pairs] == [b["label"] for _, b in pairs] != []
    apart = [abs(a[k] - b[k]) for a, b in pairs for k in ("azimuth_deg", "elevation_deg") if a[k]]
    print(f"{len(pairs)} events; bearings differ by {max(apart):.4f}° at most")
    assert max(apart) <= 0.1


def test_a_shot_signals_alarm_and_nothing_has_compiled_since_the_image_was_built(board):
    board.play("shot")
    board.until(lambda: board.energised("alarm"))
    imports = board.run("PYTHONVERBOSE=1 earshot check 2>&1", user="earshot", check=False)
    assert "ok       model" in imports
    assert_nothing_compiled(board, "/run/earshot", "/run/user/$(id -u earshot)")
    assert [line for line in imports.splitlines() if "could not create" in line] == []


def test_the_listener_is_confined_and_the_live_view_reaches_it(board):
    process = board.run(f"cat /proc/{board.unit('MainPID')}/status")
    assert all(line in process for line in ("CapBnd:\t0000000000000000", "Seccomp:\t2"))
    assert board.run(f"cd {GROUP}; cat memory.max cpu.weight").split() == [str(400 << 20), "10000"]
    listing = board.run("systemd-analyze security")
    exposures = dict(re.findall(r"^(earshot\S*) +([\d.]+)", listing, re.MULTILINE))
    print(exposures)
    assert max(float(exposures[f"{unit}.service"]) for unit in ("earshot", "earshot-view")) <= 2.5
    fetch = "from urllib.request import *; print(urlopen('http://127.0.0.1:8750/status').read())"
    assert board.at_first_boot[0]["model"] in board.run(f'python3 -c "{fetch}"')


def test_after_kill_9_alarm_is_released_and_fault_signals(board):
    board.run("earshot test-alarm --centre-told --seconds 300")
    assert board.energised("alarm")
    with board.overriding("Restart=no"):  # a restart would release it too
        board.run(f"kill -9 {board.unit('MainPID')}; sleep 3")
        contacts = board.energised("alarm"), board.energised("fault")
    board.run("systemctl start earshot")
    assert contacts == (False, False)


def test_a_frozen_listener_is_restarted_by_the_watchdog(board):
    frozen = board.unit("MainPID")
    board.run(f"kill -STOP {frozen}")
    board.until(lambda: not board.energised("fault"))
    board.until(lambda: board.energised("fault"))
    assert board.unit("MainPID") != frozen
    assert "Watchdog timeout" in board.run("journalctl -u earshot")


def test_a_stop_is_clean_and_signals_fault(board):
    board.run("systemctl stop earshot")
    stopped = board.unit("Result"), board.unit("ExecMainStatus"), board.energised("fault")
    board.run("systemctl start earshot")
    assert stopped == ("success", "0", False)


def test_an_overrun_of_the_real_driver_is_a_counted_gap_and_no_event(board):
    before, pid = board.status(), board.unit("MainPID")
    board.run(f"kill -STOP {pid}; sleep 5; kill -CONT {pid}; sleep 3")
    after = board.status()
    assert after["gaps"] > before["gaps"]
    assert (after["events"], board.unit("MainPID")) == (before["events"], pid)


def test_an_unplugged_sensor_signals_fault_and_is_heard_again_when_replugged(board):
    pid = board.unit("MainPID")
    board.run(f"echo snd_aloop.0 > {DRIVER}/unbind; sleep 4")
    signalled, status = not board.energised("fault"), board.status()
    board.run(f"echo snd_aloop.0 > {DRIVER}/bind; udevadm settle")
    board.play("room")
    board.until(lambda: board.energised("fault"))
    assert (signalled, status["listening"], board.unit("MainPID")) == (True, False, pid)
    assert "Loopback" in status["faults"][0]


def test_a_model_is_pushed_over_ssh_and_rolled_back_by_the_same_listener(board, maker):
    pid, ssh = board.unit("MainPID"), f"--ssh-config={board.ssh_config}"
    assert push_model.main([str(maker.file()), board.host, ssh]) == 0
    assert board.status()["model"] == "tiny 1000"
    board.run("earshot model rollback", user="earshot")
    assert (board.status()["model"], board.unit("MainPID")) == (
        board.at_first_boot[0]["model"],
        pid,
    )


def test_a_usb_stick_is_picked_up_and_gets_the_result(board, maker, tmp_path):
    push_model.main([str(maker.file(1001)), "--stick", str(tmp_path)])
    stick = plug_stick(board, tmp_path / "earshot")
    board.run("until journalctl -b | grep -E '(Finished|Failed).* earshot-stick'; do sleep 2; done")
    board.monitor("device_del stick")
    assert board.status()["model"] == "tiny 1001"
    assert "Emulated: installed tiny 1001" in call("mtype", "-i", stick, "::earshot/results.txt")
    board.run("earshot model rollback", user="earshot")


def test_the_hardware_watchdog_revives_a_hung_system_with_its_data_whole(board, maker):
    board.run("earshot model install -", user="earshot", stdin=maker.signed(1002))
    boot = board.run("cat /proc/sys/kernel/random/boot_id /etc/machine-id").split()
    with board.rebooting():
        board.run("kill -SEGV 1")  # systemd freezes
    start_room(board)
    assert board.status()["model"] == "tiny 1002"
    again = board.run("cat /proc/sys/kernel/random/boot_id /etc/machine-id").split()
    assert (again[0] != boot[0], again[1]) == (True, boot[1])
    assert "not commissioned" not in str(board.status()["faults"])
    board.run("earshot model rollback", user="earshot")


@pytest.fixture(scope="module")
def before(target, booted, maker, tmp_path_factory):
    """The board, with a kit of other code, model and units on it. Its tests go in order."""
    kit = image.build_newer_kit(target, tmp_path_factory.mktemp("newer"))
    packed = subprocess.check_output(["tar", "-cC", kit, "."])
    booted.run("mkdir '/var/tmp/a kit' && tar -xC '/var/tmp/a kit'", stdin=packed)
    booted.run("earshot model install -", user="earshot", stdin=maker.shipped_as(1003))
    booted.play("shot")
    booted.until(lambda: booted.energised("alarm"))
    booted.until(lambda: not booted.energised("alarm"))
    booted.run("sync")
    return release(booted), kept(booted)


def release(board):
    """The version of the running listener, and its memory cap in MiB."""
    python = board.run(f"cat /proc/{board.unit('MainPID')}/cmdline").split("\0")[0]
    version = board.run(f"{python} -c 'import edge; print(edge.__version__)'")
    return version, int(board.run(f"cat {GROUP}/memory.max")) >> 20


def kept(board):
    alarms = board.run("earshot events --alarm --json", user="earshot").splitlines()
    assert alarms
    return alarms, board.run(f"cat {SITE_FILE}"), board.status()["model"]


def test_a_power_cut_during_an_upgrade_leaves_the_old_release(before, board):
    board.run(f"systemd-run sh -c {shlex.quote(INSTALL)}")
    board.until(lambda: board.run("ls -d /opt/earshot/rel*/lib/*/*/msgspec | sed 1d"))
    with board.rebooting():
        board.monitor("system_reset")
    start_room(board)
    board.until(lambda: board.energised("fault"))
    assert (release(board), kept(board)) == before


def test_an_upgrade_that_does_not_start_gives_way_to_the_old_release(before, board):
    only_old = "ExecStartPre=grep -q MemoryMax=400M /etc/systemd/system/earshot.service"
    with board.overriding(only_old):
        said = board.run(INSTALL, check=False)
    assert "the old one is back" in said
    assert (release(board), kept(board)) == before


def test_an_upgrade_takes_over_with_the_journal_site_file_and_pushed_model(before, board):
    assert "Installed, and running" in board.run(INSTALL)
    assert (release(board), kept(board)) == (("99.0", 399), before[1])
    assert "rolled back to earshot 99" in board.run("earshot model rollback", user="earshot")
    assert board.run("findmnt -no OPTIONS /").startswith("ro")
    assert board.boot_file("config.txt").count("strict_gpiod") == 1
    board.play("shot")
    board.until(lambda: board.energised("alarm"))
