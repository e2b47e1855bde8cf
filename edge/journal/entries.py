"""What the journal holds. Times are in UTC; `clock` is "set", or says why to doubt them."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Literal, Protocol, get_args

from msgspec import Struct

from edge.records import Event

ClipKind = Literal["incident", "day"]
Verdict = Literal["false", "true", "drill"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # the journal stores the index
BEFORE_S, AFTER_S = 30, 60  # an incident, around each of its alarms
LONGEST_SOUND = timedelta(minutes=2)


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


class Entry(Event, frozen=True, kw_only=True):
    """An event in its latest form, with all that is known about it."""

    time: datetime
    zones: list[str] = []
    outcomes: list[Action] = []
    mark: Verdict | None = None  # what a person last called the alarm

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


class Mark(Struct, frozen=True):
    """A person's verdict on an alarm. Earlier verdicts are kept."""

    time: datetime
    verdict: Verdict
    user: str
    remark: str


class Minute(Struct, frozen=True):
    time: datetime
    clock: str
    heard_s: float  # under 60 around a start, a stop or a gap
    mean_dbfs: float
    peak_dbfs: float  # the loudest 125 ms
    threshold_dbfs: float
    peak_valley_threshold_db: float


class Note(Struct, frozen=True):
    """Something that happened to the box rather than in the room."""

    time: datetime
    clock: str
    kind: str  # such as "fault", "recovered", "gap", "mode", "model", "clock" or "audio"
    text: str
    lost_s: float = 0.0  # of a gap


class Clip(Struct, frozen=True):
    """A file in the audio folder, as the sensor delivered it."""

    file: str
    kind: ClipKind
    start: datetime
    end: datetime
    expires: datetime
    clock: str
    run: str
    start_s: float  # in that run's stream, as events count it, whatever the clock did
    end_s: float
    sha256: str = ""  # empty while the file is being written
    held: bool = False

    def is_near(self, event: Entry) -> bool:
        """Whether it holds any of the event's incident."""
        start_s, end_s = event.start_s - BEFORE_S, event.start_s + event.length_s + AFTER_S
        return event.run == self.run and self.start_s < end_s and start_s < self.end_s
