"""What the listener says about itself, and what may be asked of it."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from edge.act.camera.records import CameraStatus
from edge.act.output import Outcome
from edge.records import Event, Label, Levels

FORMAT = 1
LONGEST_TEST_S = 30 * 60
LONGEST_TRIAL_S = 367 * 86_400

ClockState = Literal["set", "unset", "stepped"]
TestMode = Literal["walk test", "calibration", "trial"]


class Mode(Struct, frozen=True):
    """A reason for which the alarm contacts are held off."""

    name: TestMode | Literal["uncommissioned", "replay"]
    until: datetime | None = None  # in the site's zone

    def __str__(self) -> str:
        return f"{self.name} until {self.until:%Y-%m-%d %H:%M %z}" if self.until else self.name


class Status(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    site: str
    version: str = ""
    time: datetime  # in the site's zone; events' times are in UTC
    clock: ClockState = "set"
    listening: bool = True  # whether samples are arriving
    elapsed_s: float = 0.0  # of the stream, on the scale of `Event.start_s` and `Levels.start_s`
    faults: list[str] = []  # each of these opens FAULT
    warnings: list[str] = []
    modes: list[Mode] = []  # empty when armed
    recording_s: float = 0.0  # what is left of an `earshot record`
    model: str = ""
    closed: bool = False  # whether the rules for outside opening hours apply
    alarm_labels: list[Label] = []
    contacts: dict[str, bool] = {}  # "alarm", "confirmed", "fault": whether each is signalling
    cameras: list[CameraStatus] = []
    gaps: int = 0
    dropped: dict[str, int] = {}  # by queue
    levels: list[Levels] = []  # of the last minute
    events: list[Event] = []  # recent ones in their latest form, oldest first
    outcomes: list[Outcome] = []  # of those events

    @property
    def health(self) -> str:
        return verdict(self.faults, self.warnings, self.modes)

    @property
    def arming(self) -> str:
        return f"NOT ARMED: {', '.join(map(str, self.modes))}" if self.modes else "Armed"

    def localised(self, event: Event) -> Event:
        return replace(event, time=event.time and event.time.astimezone(self.time.tzinfo))


def verdict(
    faults: list[str], warnings: list[str], modes: list[Mode]
) -> Literal["ok", "warning", "fault"]:
    return "fault" if faults else "warning" if warnings or modes else "ok"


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


class TestAlarm(Struct, tag=True):
    contacts: list[Literal["alarm", "confirmed", "fault"]]
    duration_s: float


class ResetAlarm(Struct, tag=True):
    pass


class ReloadModel(Struct, tag=True):
    pass


class ReloadSite(Struct, tag=True):
    pass


class Record(Struct, tag=True):
    duration_s: Annotated[float, Meta(ge=0)]  # zero stops


Request = GetStatus | Tap | SetMode | TestAlarm | ResetAlarm | ReloadModel | ReloadSite | Record
