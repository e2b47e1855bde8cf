"""`earshot run` as a process of its own, hearing through real ALSA and driving mock pins.

The ALSA device is the `file` plugin on a FIFO, so the caller decides when each period arrives.
"""

import fcntl
import json
import os
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import msgspec
import numpy as np

from edge.capture.alsa import PERIODS_PER_S
from edge.listen.client import Client
from edge.recognise.loudness import at_level
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site
from tests.rigs.alsa import encode
from tests.rigs.listener import PINS, wait_for

SITE = """
[sensor]
device = "avs"
layout = "ambix"
full_scale_db_spl = 120.0
position_m = [10.0, 1.0, 2.9]
heading_deg = 90.0

[room]
size_m = [20.0, 15.0, 3.5]

[relay]
alarm_pin = 17
fault_pin = 27
pulse_s = 1
"""
RATE_HZ = 48_000
PERIOD = RATE_HZ // PERIODS_PER_S
LEVELS_DB_SPL = {"gunshot": 125, "scream": 103, "speech": 72}  # at 1 m, over the loudest 200 ms

# The command itself, with each change of a mock pin written down.
LAUNCHER = """
import os, sys, time
from gpiozero.pins.mock import MockPin
from edge.cli import main

log, change = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND), MockPin._change_state
def logged(pin, level):
    if changed := change(pin, level):
        os.write(log, f"{pin.info.name[4:]} {level:d} {time.monotonic()}\\n".encode())
    return changed
MockPin._change_state = logged
del sys.argv[1]
sys.exit(main())
"""


class Scenes:
    """What the sensor of `SITE` hears."""

    ONSET_S = 0.2

    def __init__(self):
        self.hall = SimulatedSensor(msgspec.toml.decode(SITE, type=Site).sensor, Hall())

    def scene(self, seconds, label=None, dry=None, source_m=None):
        """The hall, with one sound at a lifelike level, `ONSET_S` in."""
        if label is None:
            return self.hall.record(seconds, [])
        dry = at_level(np.asarray(dry, np.float32), LEVELS_DB_SPL[label] - 120)
        return self.hall.record(seconds, [(self.ONSET_S, dry, source_m)])


class Process(Scenes):
    """`sections` follow `SITE`. `wrapper` is a command to run the listener under."""

    def __init__(self, folder, sections="", *options, wrapper=()):
        super().__init__()
        self.site_file = (folder := Path(folder)) / "site.toml"
        self.site_file.write_text(SITE + sections)
        self.client = Client(self.site_file)
        self.sent_s = []  # the `time.monotonic()` just before each period was written
        self._pin_log, self._output = folder / "pins.log", folder / "events.jsonl"
        self._pin_log.write_text("")
        (fifo := folder / "sensor.fifo").unlink(missing_ok=True)
        os.mkfifo(fifo)
        self._fifo = os.open(fifo, os.O_RDWR)
        self._room = fcntl.fcntl(self._fifo, fcntl.F_SETPIPE_SZ, 2**20) // 2
        (config := folder / "asound.conf").write_text(
            f'pcm.avs {{ type file; slave.pcm {{ type null }}; file "/dev/null"; infile "{fifo}" }}'
        )
        listener = [sys.executable, "-c", LAUNCHER, self._pin_log, "run", "--json", *options]
        self.started_s = time.monotonic()
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*wrapper, *listener, "--config", self.site_file],
                env=os.environ | {"ALSA_CONFIG_PATH": str(config), "GPIOZERO_PIN_FACTORY": "mock"},
                stdout=output,
            )

    def feed(self, samples, *, paced=False):
        """In real time if `paced`, and otherwise as fast as the listener takes them."""
        data, began_s = memoryview(encode(samples)), time.monotonic()
        size = PERIOD * 4 * samples.shape[1]
        for index in range(len(data) // size):
            if paced:
                time.sleep(max(0, began_s + (index + 1) / PERIODS_PER_S - time.monotonic()))
            self._wait_until_unread(self._room)  # a write that blocked would split its period
            self.sent_s.append(time.monotonic())
            os.write(self._fifo, data[index * size : (index + 1) * size])
        self._wait_until_unread(0)

    def _wait_until_unread(self, most):
        def few():
            [unread] = struct.unpack("i", fcntl.ioctl(self._fifo, termios.FIONREAD, bytes(4)))
            return unread <= most or self.process.poll() is not None

        wait_for(few, timeout_s=300)  # the first start on a machine compiles

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def events(self):
        return [json.loads(line) for line in self._output.read_text().split("\n")[:-1]]

    def changes(self, contact):
        """Each (level, `time.monotonic()`) of a pin."""
        rows = [line.split() for line in self._pin_log.read_text().splitlines()]
        return [(int(level), float(at)) for pin, level, at in rows if int(pin) == PINS[contact]]

    def levels(self, contact):
        return [level for level, _ in self.changes(contact)]

    def stop(self):
        """Send SIGTERM, and give the exit status."""
        self.process.terminate()
        self.feed(self.scene(0.5), paced=True)
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._fifo)
