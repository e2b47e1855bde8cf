"""The nightly acoustic self-test. The pipeline goes on listening throughout."""

import logging
import math
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, cast

import msgspec
import numpy as np
from msgspec.structs import replace

from edge.act.output import Output
from edge.act.state import State
from edge.durable import write_whole
from edge.errors import EarshotError
from edge.listen import loudspeaker
from edge.listen.clock import WallClock
from edge.listen.outputs import Outputs
from edge.listen.source import Source
from edge.listen.status import Tap
from edge.records import THREATS, Event, Samples
from edge.site import Site

log = logging.getLogger(__name__)

STEP_S = 10.0
AFTER_ALARM_S = 30 * 60  # someone may still be hiding, and listening
WINDOW = timedelta(hours=2)  # in which a test may be put off or repeated
RETRY = timedelta(minutes=10)
OVERDUE = timedelta(days=8)
FAILURES_FOR_FAULT = 2  # one may be a passing noise
AFTER_FAILURE = "then run `earshot self-test`, or `earshot calibrate loudspeaker`"
FAINT_DB_SPL = loudspeaker.LOUDEST_DB_SPL + 10  # the signal with its echoes; far below a threat


class SelfTestResult(msgspec.Struct, frozen=True):
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    text: str
    failures: int = 0  # in a row

    def __str__(self) -> str:
        return f"{'failed' if self.failures else 'passed'}: {self.text}"


def save_result(state_folder: Path, result: SelfTestResult) -> None:
    state_folder.mkdir(exist_ok=True)
    write_whole(state_folder / "self-test.json", msgspec.json.encode(result))


def load_result(state_folder: Path) -> SelfTestResult | None:
    try:
        return msgspec.json.decode(
            (state_folder / "self-test.json").read_bytes(), type=SelfTestResult
        )
    except (OSError, msgspec.DecodeError):
        return None


class SelfTest(Output):
    """A failure signals FAULT, across restarts too, until a test passes."""

    name = "self-test"

    def __init__(self, site: Site, source: Source, outputs: Outputs, clock: WallClock) -> None:
        assert site.loudspeaker
        self._site, self._speaker = site, site.loudspeaker
        self._source, self._outputs, self._clock = source, outputs, clock
        self._saved = self._result = load_result(outputs.state_folder)
        self._alarm_at_s = clock.monotonic()  # an alarm may have come just before this start
        self._sounded_s = (math.inf, math.inf)  # from and until, in the stream's time
        self._ending = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name=self.name, daemon=True).start()

    def close(self) -> None:
        self._ending.set()

    def wants(self, event: Event, state: State) -> bool:
        return event.alarm or (event.label in THREATS and not event.test)

    def publish(self, event: Event) -> None:
        self._alarm_at_s = self._clock.monotonic()

    def screen(self, event: Event) -> Event:
        """Whatever it is taken for, the signal does not alarm. Anything louder is left alone."""
        from_s, until_s = self._sounded_s
        level_db_spl = event.level_dbfs + (self._site.sensor.full_scale_db_spl or math.inf)
        if from_s <= event.start_s <= until_s and level_db_spl <= FAINT_DB_SPL:
            return replace(event, alarm=False, confirmed=False, test=True, reason="the self-test")
        return event

    def faults(self) -> list[str]:
        if (result := self._result) and result.failures >= FAILURES_FOR_FAULT:
            return [f"the self-test {result}; {AFTER_FAILURE}"]
        return []

    def warnings(self) -> list[str]:
        if self._speaker.level_db_spl is None:
            return [loudspeaker.UNCALIBRATED]
        if (result := self._result) and self._clock.now() - result.time > OVERDUE:
            return [f"no self-test has run since {result.time:%F}; see `loudspeaker.test_at`"]
        return []

    def step(self, play: loudspeaker.Play = loudspeaker.play_hiss) -> None:
        """Take up the result of a test by hand, and test if it is time. This blocks."""
        folder = self._outputs.state_folder
        if (saved := load_result(folder)) and saved != self._saved:
            self._saved = self._result = saved
        if self._is_due() and self._may_sound() and (result := self._test(play)):
            self._result = result
            self._outputs.note(self.name, str(result))
            save_result(folder, result)

    def _run(self) -> None:
        while not self._ending.wait(STEP_S):
            try:
                self.step()
            except OSError as error:  # a full disk loses only the result's copy
                log.warning("the self-test's result cannot be saved: %s", error)

    def _is_due(self) -> bool:
        now, at, last = self._clock.now(), self._speaker.test_time(), self._result
        local = self._site.local(now)
        late = (local - local.replace(hour=at.hour, minute=at.minute)) % timedelta(days=1)
        if self._speaker.level_db_spl is None or late > WINDOW:
            return False
        return not last or abs(now - last.time) > (RETRY if last.failures else 2 * WINDOW)

    def _may_sound(self) -> bool:
        state = self._outputs.state
        return (
            state.closed
            and all(mode.name == "trial" for mode in state.modes)
            and not (state.contacts["alarm"] or state.contacts["confirmed"])
            and self._clock.monotonic() - self._alarm_at_s > AFTER_ALARM_S
            and self._source.health().listening
            and not self._ending.is_set()
        )

    def _test(self, play: loudspeaker.Play) -> SelfTestResult | None:
        self._sounded_s = self._source.elapsed_s, math.inf
        try:
            reading = loudspeaker.measure(self._site, self._listen, play, self._may_sound)
            return SelfTestResult(self._clock.now(), loudspeaker.compare(reading, self._speaker))
        except loudspeaker.Interrupted:
            self._outputs.note(self.name, "interrupted")
            return None
        except Exception as error:  # whatever went wrong, the sensor has not been proved
            failures = 1 + (self._result.failures if self._result else 0)
            return SelfTestResult(self._clock.now(), str(error), failures)
        finally:
            self._sounded_s = self._sounded_s[0], self._source.elapsed_s

    @contextmanager
    def _listen(self) -> Iterator["_TapReader"]:
        with closing(cast(Generator[Any, None, None], self._source.answer(Tap()))) as tap:
            yield _TapReader(tap)


class _TapReader:
    def __init__(self, tap: Iterator[Any]) -> None:
        form = next(tap)
        self._tap, self.rate_hz, self.channels = tap, form.rate_hz, form.channels

    def read(self, seconds: float) -> Samples:
        """Whole blocks, so perhaps a little more."""
        data = bytearray()
        for block in self._tap:
            data += block
            frames = np.frombuffer(bytes(data), np.float32).reshape(-1, self.channels)
            if len(frames) >= seconds * self.rate_hz:
                return frames
        raise EarshotError("the sensor's audio stopped")
