"""What the journal holds. Times are in UTC; `clock` is "set", or says why to doubt them."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Literal, Protocol, get_args

from msgspec import Struct

from edge.records import Event

FileKind = Literal["incident", "day", "picture"]
Span = tuple[float, float]  # from and to, in seconds
Verdict = Literal["false", "true", "drill"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # the journal stores the index
BEFORE_S, AFTER_S = 30, 60  # an incident, around each of its alarms
LONGEST_SOUND = timedelta(minutes=2)
STILL_HEARING = " (this does not affect hearing)"  # ends the note of an output's fault


class Clock(Protocol):
    """The listener's. `state` is that of the last `now`."""

    monotonic: Callable[[], float]

    @property
    def state(self) -> str: ...

    def now(self) -> datetime: ...


class Action(Struct, frozen=True):
    """What one output did about an event."""

    time: datetime
    output: str
    action: str


class Mark(Struct, frozen=True):
    """A person's verdict on an alarm. Earlier verdicts are kept."""

    time: datetime
    verdict: Verdict
    user: str
    remark: str


class StoredEvent(Event, frozen=True, kw_only=True):
    """An event in its latest form, with all that is known about it."""

    time: datetime
    zones: list[str] = []
    outcomes: list[Action] = []
    mark: Verdict | None = None  # what a person last called the alarm
    marked: Mark | None = None  # and who, when and why

    @property
    def run(self) -> str:
        return self.name.rpartition("-")[0]

    @property
    def length_s(self) -> float:
        """As far as it was heard, if a crash kept its end from the journal."""
        return (self.end_s or self.decided_s) - self.start_s

    @property
    def end(self) -> datetime:
        return self.time + timedelta(seconds=self.length_s)


class Minute(Struct, frozen=True):
    time: datetime
    clock: str
    heard_s: float  # under 60 around a start, a stop or a gap
    # A hub has no levels.
    mean_dbfs: float | None = None
    peak_dbfs: float | None = None  # the loudest 125 ms
    threshold_dbfs: float | None = None
    peak_valley_threshold_db: float | None = None


class Note(Struct, frozen=True):
    """Something that happened to the box rather than in the room."""

    time: datetime
    clock: str
    kind: str  # such as "fault", "recovered", "gap", "mode", "model", "clock" or "audio"
    text: str
    lost_s: float = 0.0  # of a gap

    @property
    def fault(self) -> str:
        """What a "fault" note and its "recovered" note have in common."""
        return self.text.removesuffix(STILL_HEARING)

    @property
    def may_deafen(self) -> bool:
        """Of a fault. Release 0.1.0 did not say, so any of its faults may."""
        return not self.text.endswith(STILL_HEARING)

    @property
    def disarms(self) -> bool:
        """Whether it begins a mode in which alarms are only tests."""
        modes = "walk test", "calibration", "trial", "uncommissioned", "replay"
        return self.kind == "mode" and self.text.startswith(modes)


class StoredFile(Struct, frozen=True):
    """Audio as the sensor delivered it, or a picture, which spans its event to its arrival."""

    file: str
    kind: FileKind
    start: datetime
    end: datetime
    expires: datetime
    clock: str
    run: str
    start_s: float  # in that run's stream, as events count it, whatever the clock did
    end_s: float
    sha256: str = ""  # empty while the file is being written
    held: bool = False

    @property
    def camera(self) -> str:
        """Of a picture."""
        return self.file.removesuffix(".jpg").rpartition("-")[2].replace("_", " ")

    def shows(self, event: StoredEvent) -> bool:
        return self.kind == "picture" and f"Z-{event.name}-" in self.file

    def is_near(self, event: StoredEvent) -> bool:
        """Whether it holds any of the event's incident."""
        start_s, end_s = event.start_s - BEFORE_S, event.start_s + event.length_s + AFTER_S
        return event.run == self.run and self.start_s < end_s and start_s < self.end_s


def outside(spans: Iterable[Span], length_s: float) -> list[Span]:
    """What the spans leave of the time from 0 to `length_s`."""
    free, at_s = [], 0.0
    for start_s, end_s in sorted([*spans, (length_s, length_s)]):
        if at_s < min(start_s, length_s):
            free.append((at_s, min(start_s, length_s)))
        at_s = max(at_s, end_s)
    return free
