"""`python -m tests.rigs.soak SITE HOURS`: the whole service, fed as fast as it can listen.

It prints what the process holds at the end of each hour of audio.
"""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

from gpiozero.pins.mock import MockFactory

from edge.act.camera import output as camera
from edge.act.pins import claim_pins
from edge.capture.feeds import SensorFeed
from edge.journal import writer
from edge.listen.assembly import sensor_listener
from edge.listen.client import Client
from edge.listen.service import Service
from edge.site.paths import state_folder
from edge.update.keeper import ModelKeeper
from tests.rigs.hall_sounds import BLOCKS_PER_S, HallSounds
from tests.rigs.listener import FakeTime

HOUR_S = 3600
FIRST_SHOT_S, SHOTS_APART_S = HOUR_S + 30, 12 * HOUR_S  # so the first hour has had no alarm


def label_at(second):
    """A sound every 45 s for 13 hours, and then a silent night."""
    if second % SHOTS_APART_S == FIRST_SHOT_S:
        return "gunshot"
    if second % (24 * HOUR_S) < 13 * HOUR_S:
        return {15: "stamp", 60: "speech"}.get(second % 90)
    return None


class Soak:
    def __init__(self, site_file, hours):
        self._site_file, self._hours, self._time = site_file, hours, FakeTime()

    @contextlib.contextmanager
    def open(self, site):
        self._blocks, models = self._play(HallSounds(site.sensor)), ModelKeeper(site)
        self._listener = sensor_listener(
            site,
            SensorFeed(site.sensor, open_device=lambda _: self, monotonic=self._time.monotonic),
            models,
            pins=claim_pins(site.relay, MockFactory()),
            clock=self._time.clock(),
            state_folder=state_folder(self._site_file),
        )
        with contextlib.closing(self._listener):
            yield self._listener

    def read(self, _):
        if (block := next(self._blocks, None)) is None:
            raise EOFError
        return block

    def close(self):
        pass

    def _play(self, hall):
        queued, count = [], 0
        for second in range(self._hours * HOUR_S):
            if label := label_at(second):
                queued = hall.of[label][::-1]
            for _ in range(BLOCKS_PER_S):
                count += 1
                self._time.elapsed_s = count / BLOCKS_PER_S
                yield queued.pop() if queued else hall.quiet[count % len(hall.quiet)]
            self._listener.tick()
            if (second - FIRST_SHOT_S) % SHOTS_APART_S < 70:
                time.sleep(0.2)  # the recorder and the camera work in real time
            if (second + 1) % HOUR_S == 0:
                self._report()

    def _report(self):
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        held = {
            "resident_mib": resident_pages * os.sysconf("SC_PAGE_SIZE") / 2**20,
            "threads": len(list(Path("/proc/self/task").iterdir())),
            "descriptors": len(list(Path("/proc/self/fd").iterdir())),
            "cpu_s": time.process_time(),
        }
        status = Client(self._site_file).status()
        held |= {"faults": status.faults, "dropped": sum(status.dropped.values())}
        print(json.dumps(held), flush=True)


if __name__ == "__main__":
    writer.BATCH_S = 0.1  # the same few rows a batch as in real time
    camera.LOST_S *= 1000  # it is polled in real time, and judged in simulated time
    site_file = Path(sys.argv[1])
    Service(site_file, Soak(site_file, int(sys.argv[2])).open).run()
