"""One life of a real listener in the fault campaign. It stands in for the sensor and the pins."""

import contextlib
import json
import math
import os
import shutil
import time
from datetime import timedelta

import numpy as np

from edge.capture.feeds import SensorFeed
from edge.capture.source import Gap
from edge.errors import EarshotError
from edge.journal import writer
from edge.journal.reader import Reader
from edge.journal.store import Store
from edge.listen.assembly import sensor_listener
from edge.update.keeper import ModelKeeper
from edge.update.push import Consent
from edge.update.receive import install
from tests.rigs.hall_sounds import BLOCKS_PER_S
from tests.rigs.listener import MONDAY_NOON, FakeTime, wait_for

STEPS = 12
DEAF_S = 5.0  # the longest without FAULT
CLOCK_STEPS_S = (5, 3600, 400 * 86_400)


def say(pipe, what, about):
    os.write(pipe, json.dumps({"what": what, "about": about}).encode() + b"\n")


class Life:
    simulated = False

    def __init__(self, campaign, rng, pipe, number):
        self._campaign, self._rng, self._pipe = campaign, rng, pipe
        self._filler, site = campaign.disk / "filler", campaign.site
        self._time = fake = FakeTime(MONDAY_NOON + timedelta(minutes=10 * number))
        if rng.random() < 0.2:
            fake.start_s, fake.is_set = 0.0, False
            self.say("unset clock")
        self._queued, self._count, self._trouble = [], 0, None
        self._shot_at_s, self._pulses, self._committed = -math.inf, 0, set()
        self._fault = True
        self._watch_commits()
        self._models = ModelKeeper(site)
        self.say("model", self._models.model.name)
        self._listener = sensor_listener(
            site,
            SensorFeed(
                site.sensor, open_device=self._open, monotonic=fake.monotonic, sleep=fake.sleep
            ),
            self._models,
            pins=self,
            clock=fake.clock(Reader(site).last_time()),
            state_folder=campaign.disk / "state",
        )

    def say(self, what, about=None):
        say(self._pipe, what, about)

    def live(self, *, last):
        steps = [self._shot] * 2 + [self._lose_sensor] * 2
        steps += [self._everyday, self._fill_or_free_disk, self._step_clock, self._push]
        self._listen(2)
        for step in self._rng.choices(steps, k=STEPS):
            self.say("step")
            step()
        if not last:
            self.say("waiting")
            time.sleep(60)
        self._filler.unlink(missing_ok=True)
        self._shot()
        wait_for(lambda: self._listen(0.1) or not self._fault, 10)  # it recovers by itself
        self._listener.close()
        assert len(self._committed) >= self._pulses, "an alarm never reached the journal"

    # Misfortunes

    def _shot(self):
        self._queued, self._shot_at_s = self._campaign.hall.of["gunshot"][::-1], self._now_s
        self.say("shot", self._time.start_s + self._now_s)
        pulses = self._pulses
        self._listen(3)
        assert self._pulses == pulses + 1, "a shot gave no ALARM"
        wait_for(lambda: len(self._committed) >= self._pulses or self._listen(0.1) or self._fault)

    def _everyday(self):
        self._queued = self._campaign.hall.of[self._rng.choice(["stamp", "speech"])][::-1]
        self._listen(3)

    def _lose_sensor(self):
        trouble = self._rng.choice(["unplugged", "stalled", "silent", "stuck"])
        if self._rng.random() < 0.5:  # in the middle of a word
            self._queued = self._campaign.hall.of["speech"][::-1]
            self._listen(0.3)
        self.say(trouble)
        self._trouble, self._queued, since_s = trouble, [], self._now_s
        for _ in range(self._rng.choice([1, 10, 70])):
            if trouble == "stalled":  # the read does not return
                self._time.sleep(1 / BLOCKS_PER_S)
                self._listener.tick()
            else:
                self._listen(1 / BLOCKS_PER_S)
            assert self._fault or self._now_s - since_s < DEAF_S, f"{trouble}, with no FAULT"
        if trouble == "stalled":
            self._queued = [
                Gap(round((self._now_s - since_s) * self._listener.source.feed.rate_hz))
            ]
        self._trouble = None
        self._listen(2.5)

    def _fill_or_free_disk(self):
        if self._filler.exists():
            return self._filler.unlink()
        self.say("full disk")
        with self._filler.open("wb", buffering=0) as file, contextlib.suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, max(1, shutil.disk_usage(file.name).free - 2**22))
            file.seek(0, os.SEEK_END)
            while True:
                file.write(bytes(2**20))

    def _step_clock(self):
        self.say("clock step")
        self._time.start_s += self._rng.choice([-1, 1]) * self._rng.choice(CLOCK_STEPS_S)
        self._listen(0.5)
        assert self._listener.clock.state != "set", "a clock step went unnoticed"

    def _push(self):
        whole = self._campaign.push
        sent = self._rng.choice([whole, whole[: self._rng.randrange(len(whole))]])
        self.say("push" if sent == whole else "cut push")
        with contextlib.suppress(EarshotError, OSError):
            install(self._campaign.site, sent, Consent())
            assert sent == whole, "a cut push was taken"
            self.say("pushed")
        self._listener.source.maintain()
        self.say("model", self._models.model.name)

    # The box around the listener

    @property
    def _now_s(self):
        return self._time.elapsed_s

    def _listen(self, seconds):
        end_s = self._now_s + seconds
        while self._now_s < end_s - 1e-6:
            self._listener.hear()
            self._listener.tick()
            time.sleep(0.0002)  # the journal's threads get their turn

    def _watch_commits(self):
        writer.RETRY_S, write = 0.02, Store.write

        def watched(store, records):
            write(store, records := list(records))
            for name in {r.name for r in records if getattr(r, "alarm", False)} - self._committed:
                self._committed.add(name)
                self.say("committed", name)

        Store.write = watched

    def _open(self, _):
        if self._trouble == "unplugged":
            raise EarshotError("no such device")
        return self

    def read(self, _):
        self._open(None)
        if self._queued and isinstance(self._queued[-1], Gap):
            return self._queued.pop()
        self._time.sleep(1 / BLOCKS_PER_S)
        self._count, quiet = self._count + 1, self._campaign.hall.quiet
        if self._trouble:
            return np.broadcast_to(self._last * (self._trouble == "stuck"), quiet[0].shape).copy()
        block = self._queued.pop() if self._queued else quiet[self._count % len(quiet)]
        self._last = block[-1]
        return block

    def energise(self, contact, on):
        if contact == "fault":
            self._fault = not on
        elif on:
            self._pulses += 1
            self.say("ALARM")
            if self._now_s > self._shot_at_s + 1:
                self.say("broken", f"a false ALARM at {self._now_s:.1f} s ({self._trouble})")

    def panel_closed(self):
        return False

    def close(self):
        pass
