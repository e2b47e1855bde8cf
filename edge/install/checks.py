"""Trying each part of a site without tripping the alarm."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from edge.act.pins import claim_pins, wired
from edge.capture.health import SensorHealth
from edge.capture.layouts import Layout
from edge.decide.rules import is_open
from edge.errors import EarshotError
from edge.install.microphone import open_microphone
from edge.install.sensor_level import meter
from edge.install.settings import doubts, in_words
from edge.journal.connections import reading
from edge.journal.schema import format_of
from edge.listen.client import Client
from edge.listen.clock import WallClock, battery_advice, clock_is_set
from edge.listen.loudspeaker import UNCALIBRATED
from edge.listen.outputs import Outputs
from edge.listen.self_test import AFTER_FAILURE, load_result
from edge.recognise.model import load_model
from edge.records import CLIPPED
from edge.site import load_site
from edge.site.paths import state_folder
from edge.site.view import View
from edge.update.signatures import read_trusted_keys
from edge.update.store import ModelStore
from edge.update.verifier_file import NO_VERIFIER, choose_verifier
from edge.view.access import check_access

LISTEN_S = 10  # long enough to tell an interface's hiss from a room
ROOM_DBA = (20.0, 72.0)  # from a recording studio to a crowded hall
LEAST_FREE_MIB = 100


class Result(Struct, frozen=True):
    part: str
    state: Literal["ok", "warning", "failed"]
    text: str  # what was found, or what is wrong and how to put it right

    def __str__(self) -> str:
        return f"{self.state.replace('failed', 'FAILED'):8} {self.part:11} {self.text}"


class Caveat(EarshotError):
    """The box will work, but not as well as it could."""


class Checks:
    """A running listener holds the sensor and the pins, so then it is asked about them."""

    def __init__(self, site_file: Path, *, clock_is_set: Callable[[], bool] = clock_is_set) -> None:
        self._site_file, self._site = site_file.absolute(), load_site(site_file)
        self._client, self._clock_is_set = Client(site_file), clock_is_set
        self._health: SensorHealth | None = None

    def run(self) -> Iterator[Result]:
        yield _result("settings", self._settings)
        if not self._site.boxes:  # a hub hears through its boxes, which check themselves
            yield _result("sensor", self._sensor)
            yield _result("channels", self._channels)
            yield _result("model", self._model)
            yield _result("verifier", self._verifier)
        if self._site.loudspeaker:
            yield _result("self-test", self._self_test)
        yield _result("pins", self._pins)
        outputs = Outputs(self._site, WallClock(), state_folder(self._site_file)).all
        with ThreadPoolExecutor(len(outputs)) as pool:  # each dead one takes a time-out
            results = pool.map(lambda output: _result(output.name, output.check), outputs)
            yield from (result for result in results if result.text)
        if self._site.view != View():
            yield _result("view", lambda: check_access(self._site, self._site_file))
        yield _result("disk", self._disk)
        yield _result("clock", self._clock)
        if self._client.running():
            yield _result("listener", self._listener)

    def _settings(self) -> str:
        if found := list(doubts(self._site)):
            raise Caveat("; ".join([*found, in_words(self._site)]))
        return in_words(self._site)

    def _sensor(self) -> str:
        sensor = self._site.sensor
        with open_microphone(self._site_file) as microphone:
            health = SensorHealth(sensor, rate_hz=microphone.rate_hz, channels=microphone.channels)
            seconds = [microphone.read(1) for _ in range(LISTEN_S)]
        for second in seconds:
            health.inspect(second, quiet=True)
        if health.faults and not health.failed_channels:
            raise EarshotError("; ".join(health.faults))
        levels_dbfs, peaks = meter(seconds, Layout(sensor, microphone.channels), microphone.rate_hz)
        if peaks.min() >= CLIPPED:  # the listener waits longer, since this might be gunfire
            raise EarshotError("the sensor is always clipping: lower its gain, or check its cable")
        self._health, level_dbfs = health, float(np.median(levels_dbfs))
        device, remedy = f"{sensor.device} at {sensor.rate_hz} Hz", "`earshot calibrate sensor`"
        if sensor.full_scale_db_spl is None:
            if self._site.relay.confirmed_pin is not None:
                raise EarshotError(f"CONFIRMED cannot signal until {remedy} has set the level")
            raise Caveat(f"{device}, {level_dbfs:.0f} dBFS; it misses more shots until {remedy}")
        room_dba = level_dbfs + sensor.full_scale_db_spl
        heard = f"{device} hears the room at {room_dba:.0f} dBA"
        if not ROOM_DBA[0] <= room_dba <= ROOM_DBA[1]:
            raise Caveat(f"{heard}; unless a meter agrees, set the level with {remedy}")
        return heard

    def _channels(self) -> str:
        sensor = self._site.sensor
        if not self._health:
            raise Caveat("not tried, since the sensor failed")
        if self._health.faults:
            raise EarshotError("; ".join(self._health.faults))
        if not sensor.layout:
            raise Caveat("no bearings, so no camera will turn; set `sensor.layout`")
        found = f"{sensor.layout_channels} live channels, as {sensor.layout}"
        if not sensor.position_m or not self._site.room.outline_m:
            raise Caveat(f"{found}; to place sounds, set `sensor.position_m` and `room.size_m`")
        return found

    def _self_test(self) -> str:
        site, today = self._site, self._site.local(datetime.now())
        assert site.loudspeaker
        at = datetime.combine(today, site.loudspeaker.test_time(), today.tzinfo)
        week = (at + timedelta(days) for days in range(7))
        if not site.relay.panel_selects_rules and all(is_open(site.rules, day) for day in week):
            raise EarshotError("by `rules.opening_hours` the site is never closed at `test_at`")
        if site.loudspeaker.level_db_spl is None:
            raise EarshotError(UNCALIBRATED)
        if not (last := load_result(state_folder(self._site_file))):
            raise Caveat("it has not run yet; `earshot self-test` runs it now")
        text = f"at {site.local(last.time):%F %R} it {last}"
        if last.failures:
            raise EarshotError(f"{text}; {AFTER_FAILURE}")
        return text

    def _model(self) -> str:
        models = self._site.models
        if not models:
            return f"{load_model().name} passes its known-answer test"
        store = ModelStore(models.path)
        entry, model = next(store.working())
        if (listed := store.state().models) and listed[0] != entry:
            raise EarshotError(f"{listed[0].name} does not load; push it again")
        found = f"{model.name} passes its known-answer test"
        if not (keys := read_trusted_keys(models.keys_file)):
            raise Caveat(f"{found}; none can be pushed until {models.keys_file} has a key")
        return f"{found}; pushes may be signed by {', '.join(keys.values())}"

    def _verifier(self) -> str:
        if not (verifier := choose_verifier()):
            raise Caveat(NO_VERIFIER)
        if verifier.failure:
            raise Caveat(verifier.failure)
        return f"{verifier.name} matches its published hash"

    def _pins(self) -> str:
        relay = self._site.relay
        listed = ", ".join(f"{name.upper()} on {pin}" for name, pin in wired(relay).items())
        caveats = relay.warnings()
        if not self._client.running():
            pins = claim_pins(relay)
            pins.close()
            if listed and pins.simulated:
                caveats.append(f"{listed}, but they are mocks: no relay will move")
        for contact in ("alarm", "fault"):
            if contact not in wired(relay):
                caveats.append(f"the panel will hear of no {contact}: set `relay.{contact}_pin`")
        if caveats:
            raise Caveat("; ".join(caveats))
        return f"{listed}; `earshot test-alarm` proves the wiring"

    def _listener(self) -> str:
        """It has heard the room for longer, and knows whether the pins obey it."""
        status = self._client.status()
        if faults := [fault for fault in status.faults if "earshot commission" not in fault]:
            raise EarshotError("; ".join(faults))
        if status.warnings:
            raise Caveat("; ".join(status.warnings))
        return status.arming if self._site.commissioned else "no fault in the sensor or outputs"

    def _disk(self) -> str:
        journal, models = self._site.journal, self._site.models
        folders = [state_folder(self._site_file)]
        folders += [models.path] if models else []
        folders += [journal.path.parent] if journal else []
        free_mib = min(map(_free_mib, folders))
        if not journal:
            raise Caveat("nothing will be recorded; add a `[journal]` section")
        if journal.path.exists():
            with reading(journal.path) as database:
                format_of(database)
            if not os.access(journal.path, os.W_OK):
                raise EarshotError(f"{journal.path} cannot be written; give it to this user")
        if free_mib < journal.max_mib:
            raise Caveat(f"{free_mib} MiB free, which is less than `journal.max_mib`")
        return f"{free_mib} MiB free for {journal.path}"

    def _clock(self) -> str:
        rules, now = self._site.rules, f"{self._site.local(datetime.now()):%F %R %Z}"
        if not self._clock_is_set():
            remedy = "fit and set a battery clock, or reach a time server"
            # Only the rules for outside opening hours depend on it.
            problem = EarshotError if rules.opening_hours else Caveat
            raise problem(f"nothing vouches for {now}; {remedy}")
        if rules.opening_hours and not rules.time_zone:
            raise EarshotError(f"opening hours need `rules.time_zone`; the system says {now}")
        if advice := battery_advice():
            raise Caveat(f"{now}; {advice}")
        return f"{now}, vouched for by the network or a battery clock"


def _result(part: str, check: Callable[[], str]) -> Result:
    try:
        return Result(part, "ok", check())
    except (EarshotError, OSError) as error:
        return Result(part, "warning" if isinstance(error, Caveat) else "failed", str(error))


def _free_mib(folder: Path) -> int:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        with tempfile.TemporaryFile(dir=existing, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        raise EarshotError(
            f"{existing} cannot be written ({error.strerror}); on a box, keep to /var/lib/earshot"
        ) from error
    free_mib = shutil.disk_usage(existing).free >> 20
    if free_mib < LEAST_FREE_MIB:
        raise EarshotError(f"{existing} has only {free_mib} MiB free; make room on it")
    return free_mib
