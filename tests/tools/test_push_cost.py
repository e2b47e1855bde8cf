"""What the installer's commands take, beside a listener that hears 48 kHz in real time."""

import math
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edge.recognise.bundle import LARGEST_BYTES, shipped
from edge.update.signatures import sign
from tests.rigs.models import NEWER, SECTION, Maker
from tests.rigs.process import Process
from tests.rigs.sshd import sshd
from tools import push_model

pytestmark = pytest.mark.slow
EARSHOT, PUSH = (sys.executable, "-m", "edge"), (sys.executable, push_model.__file__)
UNIT = Path(__file__).parents[2] / "systemd/earshot.service"
LISTENER_MIB = 240  # on the emulated board, with all outputs and the verifier


def timed(name, *command):
    began_s = time.monotonic()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    print(f"{name}: {time.monotonic() - began_s:.2f} s")
    return done.returncode


def test_pushes_of_the_largest_bundles_keep_the_listener_under_its_cap(tmp_path):
    def beside(*arguments):
        done = pool.submit(timed, *arguments, "--config", box.site_file)
        while not done.done():
            box.feed(box.scene(0.4), paced=True)  # the same samples again would be a fault
        return done.result()

    maker, usual = Maker(tmp_path), tmp_path / "usual.model"
    usual.write_bytes(sign(shipped()["earshot"].read_bytes(), maker.key))
    width = math.isqrt(LARGEST_BYTES // 4) - 10
    largest = [maker.file(NEWER + more, hidden=(width, width)) for more in range(3)]
    with sshd(tmp_path) as (host, config), Process(tmp_path, SECTION) as box:
        box.feed(box.scene(0.4))
        with ThreadPoolExecutor() as pool:
            assert beside("check", *EARSHOT, "check") == 0
            assert beside("status", *EARSHOT, "status") == 1  # for the pins are mocks
            before_mib = box.peak_mib()
            for bundle in (usual, *largest):
                size = f"push of {bundle.stat().st_size / 2**20:.1f} MiB"
                assert beside(size, *PUSH, bundle, host, "--ssh-config", config) == 0
        print(f"the listener grew by {(grown_mib := box.peak_mib() - before_mib):.0f} MiB")
    assert timed("init", *EARSHOT, "init", "--config", tmp_path / "new.toml") == 0
    assert LISTENER_MIB + grown_mib < int(re.search(r"MemoryMax=(\d+)M", UNIT.read_text())[1])


def test_a_fleet_is_pushed_to_in_parallel(tmp_path):
    """Each box is the same sshd under another name, which takes the bundle and waits 2 s."""
    with sshd(tmp_path, ForceCommand="cat > /dev/null; sleep 2") as (host, config):
        config.write_text(f"{config.read_text()}HostName 127.0.0.1\n")
        boxes = [host.replace("127.0.0.1", f"box-{number}") for number in range(100)]
        bundle, began_s = Maker(tmp_path).file(hidden=(512, 512)), time.monotonic()
        assert timed("100 boxes", *PUSH, bundle, *boxes, "--ssh-config", config) == 0
    assert time.monotonic() - began_s < 100 * 2 / 3
