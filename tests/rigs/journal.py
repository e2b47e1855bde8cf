"""A site with a journal, and a writer fed by hand in simulated time."""

import time
from datetime import datetime, timedelta, timezone

import numpy as np
from msgspec.structs import replace

from edge.journal.reader import Reader
from edge.journal.writer import JournalWriter
from edge.records import Event
from edge.site import load_site

NOON = datetime(2027, 7, 5, 12, tzinfo=timezone.utc)  # 13:00 in London
RATE_HZ = 1000  # nothing here listens, so a low rate keeps minutes of audio cheap
SITE = """
[rules]
time_zone = "Europe/London"
[[zone]]
name = "Counter"
corners_m = [[0, 0], [10, 3]]
[[zone]]
name = "=1+1 <b>O'Neil's \\"corner\\"</b>"
corners_m = [[15, 10], [20, 10], [20, 15]]
[journal]
path = "events.db"
"""


def wait_for(condition):
    deadline_s = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.002)
    return result


def event(number, start_s, label="gunshot", *, run="aa", began=NOON, **fields):
    plain = Event(
        id=number,
        name=f"{run}-{number}",
        time=began + timedelta(seconds=start_s),
        start_s=start_s,
        decided_s=start_s + 0.25,
        end_s=start_s + 1,
        label=label,
        score=0.9,
        alarm=label in ("gunshot", "scream"),
    )
    return replace(plain, **fields)


def ramp(start_s, stop_s):
    """Four channels, exact in 24 bits, in which every frame tells its place in the stream."""
    frames = np.arange(round(start_s * RATE_HZ), round(stop_s * RATE_HZ))
    return (np.outer(frames + 1, [1, -1, 2, -2]) / 2**23).astype(np.float32)


class SimulatedClock:
    def __init__(self, began, state):
        self.began, self.state, self.elapsed_s = began, state, 0

    def now(self):
        return self.began + timedelta(seconds=self.elapsed_s)

    def monotonic(self):
        return self.elapsed_s


class JournalRig:
    """`settings` go in the [journal] section. Leaving `with` closes the writer."""

    def __init__(self, folder, settings=""):
        self.site_file, self.path = folder / "site.toml", folder / "events.db"
        self.site_file.write_text(SITE + settings, encoding="utf-8")
        self.site = load_site(self.site_file)
        self.reader = Reader(self.site)

    def start(self, run="aa", began=NOON, clock="set"):
        self.clock = SimulatedClock(began, clock)
        self.writer = JournalWriter(self.site, self.clock, run=run, rate_hz=RATE_HZ, channels=4)
        self.writer.start()
        return self

    def __enter__(self):
        return self.writer

    def __exit__(self, *_):
        self.writer.close()

    def write(self, *events):
        with self.start() as writer:
            for each in events:
                writer.publish(each)
        return self

    def hear(self, until_s, *events):
        """Play the ramp no faster than it is saved, and publish each event a second into it."""
        for second in range(self.clock.elapsed_s, until_s):
            self.clock.elapsed_s += 1
            self.writer.pre_roll.ring.write(ramp(second, second + 1))
            for each in events:
                if int(each.start_s) == second:
                    self.writer.publish(each)
            self.writer.recorder.flush()

    def names(self, **search):
        return [entry.name for entry in self.reader.events(**search)]

    def notes(self):
        return "\n".join(note.text for note in self.reader.notes())
