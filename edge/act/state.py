"""The listener's state, as every output is told it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from edge.records import NOTABLE, Label

ClockState = Literal["set", "unset", "stepped"]
TestMode = Literal["walk test", "calibration", "trial"]
Health = Literal["ok", "warning", "fault"]


class Mode(Struct, frozen=True):
    """A reason for which events are only tests."""

    name: TestMode | Literal["uncommissioned", "replay"]
    until: datetime | None = None  # in the site's zone

    def __str__(self) -> str:
        return f"{self.name} until {self.until:%Y-%m-%d %H:%M %z}" if self.until else self.name


class State(Struct, frozen=True, kw_only=True):
    time: datetime | None = None
    clock: ClockState = "set"
    run: str = ""  # new at each start or reload; the names of events begin with it
    model: str = ""
    faults: list[str] = []
    output_faults: list[str] = []  # those of `faults` that do not affect hearing
    warnings: list[str] = []
    modes: list[Mode] = []  # empty when armed
    held_off: str | None = None  # why an alarm would move no contact; a replay may leave it None
    live_replay: bool = False  # a replay with --live-contacts, whose alarms are sent as real
    contacts: dict[str, bool] = {}  # "alarm", "confirmed", "fault": whether each is signalling
    closed: bool = False  # whether the rules for outside opening hours apply
    notify_labels: frozenset[Label] = NOTABLE  # by the rules in force

    @property
    def health(self) -> Health:
        return health_of(self.faults, self.warnings, self.modes)


def health_of(faults: list[str], warnings: list[str], modes: list[Mode]) -> Health:
    return "fault" if faults else "warning" if warnings or modes else "ok"
