"""What the listener says about itself, and what may be asked of it."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from edge.act.camera.records import CameraStatus
from edge.act.output import Outcome
from edge.act.state import ClockState, Health, Mode, TestMode, health_of
from edge.journal.edits import Edit
from edge.records import Event, Label, Levels

FORMAT = 1
LONGEST_TEST_S = 30 * 60
LONGEST_TRIAL_S = 31 * 86_400


class StandingAlarm(Struct, frozen=True):
    """An alarm of the last hour that nobody has acknowledged. It outlasts pulses and restarts."""

    confirmed: bool
    events: list[str]  # their names, oldest first
    test: bool = False  # from a replay


class OutputCounts(Struct, frozen=True):
    name: str
    published: int  # reports of events that passed its filter
    dropped: int
    failed: int


class Totals(Struct, frozen=True):
    """The events that have ended since the start or reload. Tests are left out."""

    labels: dict[Label, int] = {}
    alarms: int = 0
    confirmed: int = 0


class BoxStatus(Struct, frozen=True):
    """One of a hub's boxes. Any state but "ok" is also one of the hub's faults."""

    name: str
    state: Literal["ok", "silent", "fault", "disarmed"]
    detail: str  # what follows its name, as in "is not armed: trial"


class Status(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    site: str
    version: str = ""
    time: datetime  # in the site's zone; events' times are in UTC
    clock: ClockState = "set"
    listening: bool = True  # whether samples are arriving
    elapsed_s: float = 0.0  # of the stream, on the scale of `Event.start_s` and `Levels.start_s`
    faults: list[str] = []  # each of these signals FAULT
    warnings: list[str] = []
    modes: list[Mode] = []  # empty when armed
    recording_s: float = 0.0  # what is left of an `earshot record`
    model: str = ""
    closed: bool = False  # whether the rules for outside opening hours apply
    alarm_labels: list[Label] = []
    alarm: StandingAlarm | None = None
    contacts: dict[str, bool] = {}  # "alarm", "confirmed", "fault": whether each is signalling
    wired: list[str] = []  # the contacts that have a pin; the others signal to nobody
    cameras: list[CameraStatus] = []
    boxes: list[BoxStatus] = []  # of a hub
    outputs: list[OutputCounts] = []
    totals: Totals = field(default_factory=Totals)
    gaps: int = 0
    dropped: dict[str, int] = {}  # by queue
    levels: list[Levels] = []  # of the last minute
    events: list[Event] = []  # recent ones, oldest first; an earlier run's have negative ids
    outcomes: list[Outcome] = []  # of those events

    @property
    def health(self) -> Health:
        return health_of(self.faults, self.warnings, self.modes)

    @property
    def arming(self) -> str:
        return f"NOT ARMED: {', '.join(map(str, self.modes))}" if self.modes else "Armed"

    def localised(self, event: Event) -> Event:
        return replace(event, time=event.time and event.time.astimezone(self.time.tzinfo))


class GetStatus(Struct, tag=True):
    pass


class Tap(Struct, tag=True):
    """Answered by a `TapFormat`, then by float32 frames until the connection closes."""


class TapFormat(Struct):
    rate_hz: int
    channels: int


class SetMode(Struct, tag=True):
    name: TestMode
    duration_s: float  # zero ends it
    attended: bool = False  # it also ends when its asker lets go of `hold_file`


class TestAlarm(Struct, tag=True):
    contacts: list[Literal["alarm", "confirmed", "fault"]]
    duration_s: float


class Drill(Struct, tag=True):
    """Send a synthetic shot to every output. It is answered by a `DrillSent`."""

    event: Event


class DrillSent(Struct):
    event: Event  # with its new id
    destinations: list[str]  # each of which should report an outcome


class ResetAlarm(Struct, tag=True):
    pass


class Acknowledge(Struct, tag=True):
    """A person has seen the standing alarm. No contact is released."""

    user: Annotated[str, Meta(max_length=100, pattern=r"^[^\x00-\x1f]*\Z")]


class ReloadModel(Struct, tag=True):
    pass


class ReloadSite(Struct, tag=True):
    pass


class Record(Struct, tag=True):
    duration_s: Annotated[float, Meta(ge=0)]  # zero stops


Privileged = SetMode | TestAlarm | Drill | ResetAlarm | ReloadModel | ReloadSite | Record | Tap
Request = GetStatus | Acknowledge | Edit | Privileged


def hold_file(state_folder: Path, name: TestMode) -> Path:
    """Whoever asks for an attended mode locks this. The kernel unlocks it however they end."""
    return state_folder / f"{name.replace(' ', '-')}.lock"
