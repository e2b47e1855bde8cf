"""The `[relay]`, `[rules]` and `[mqtt]` sections."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from msgspec import Meta

from edge.records import LABELS
from edge.site.section import Port, Section, choice, host_name

Pin = Annotated[int, Meta(ge=0, le=1023)]
Seconds = Annotated[float, Meta(ge=1, le=3600)]

ACTIONS = ("alarm", "notify", "log")
DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MOST_SENSITIVITY = 2
DAY_MINUTES = 24 * 60
_TIME = r"(\d?\d)[:.]([0-5]\d)"
_DAYS = r"([a-z]{3,})(?: ?[-–] ?([a-z]{3,}))?"
_HOURS = re.compile(rf"{_DAYS} {_TIME} ?[-–] ?{_TIME}( next day)?")
# A Raspberry Pi holds these high while it boots: the I2C buses' pull-ups, and the serial console.
HIGH_AT_BOOT = (0, 1, 2, 3, 14)


class Relay(Section):
    alarm_pin: Pin | None = None
    confirmed_pin: Pin | None = None
    fault_pin: Pin | None = None
    panel_pin: Pin | None = None
    chip: str | None = None  # a GPIO character device, of which the pins are line offsets
    active_low: bool = False  # a low pin energises a relay
    latch: bool = False
    pulse_s: Seconds = 10.0
    retrigger: str = "extend"
    confirm_within_s: Seconds = 600.0
    panel_input: str = "rules"

    def __post_init__(self) -> None:
        self.retrigger = choice("retrigger", self.retrigger, ("extend", "ignore"))
        self.panel_input = choice("panel_input", self.panel_input, ("rules", "reset"))
        taken: dict[int, str] = {}
        for key in ("alarm_pin", "confirmed_pin", "fault_pin", "panel_pin"):
            if (pin := getattr(self, key)) is not None and taken.setdefault(pin, key) != key:
                raise ValueError(f"`{key}` and `{taken[pin]}` are both pin {pin}")

    def warnings(self) -> list[str]:
        """Wiring that can signal a hold-up by itself. It is obeyed, but not commissioned."""
        pins = [pin for pin in (self.alarm_pin, self.confirmed_pin) if pin is not None]
        if pins and self.active_low:
            return [
                "a reboot can signal ALARM and CONFIRMED through active-low relays; rewire them"
                " as active-high (docs/wiring.md), and remove `relay.active_low`"
            ]
        return [
            f"GPIO {pin} is high while a Raspberry Pi boots, which signals an alarm; use 17 and 22"
            for pin in pins
            if pin in HIGH_AT_BOOT and not self.chip
        ]

    @property
    def panel_selects_rules(self) -> bool:
        return self.panel_pin is not None and self.panel_input == "rules"


class Rules(Section):
    time_zone: str | None = None  # the system's, if not given
    opening_hours: list[str] = []
    holidays: list[date] = []
    open: dict[str, str] = {}  # the action for each label that differs from the default
    closed: dict[str, str] = {}
    sensitivity: dict[str, float] = {}  # by label; each step halves the odds that it needs

    def __post_init__(self) -> None:
        self.sensitivity = {
            choice("sensitivity", label, LABELS): steps for label, steps in self.sensitivity.items()
        }
        for label, steps in self.sensitivity.items():
            if not abs(steps) <= MOST_SENSITIVITY:
                limits = f"-{MOST_SENSITIVITY} to {MOST_SENSITIVITY}"
                raise ValueError(f"`sensitivity.{label}` is {steps:g}; give {limits}")
        self.open, self.closed = _actions("open", self.open), _actions("closed", self.closed)
        self.spans()
        if self.time_zone is not None:
            self.time_zone = _zone_name(self.time_zone)

    def zone(self) -> ZoneInfo | None:
        """For `datetime.astimezone`, to which None means the system's zone."""
        return ZoneInfo(self.time_zone) if self.time_zone else None

    def spans(self) -> list[tuple[int, int, int]]:
        """The opening hours: a weekday, and minutes from its midnight to opening and closing."""
        return [span for text in self.opening_hours for span in _spans(text)]


class Mqtt(Section):
    host: str = "127.0.0.1"
    port: Port | None = None
    topic: str | None = None  # earshot/<site name>, if not given
    username: str | None = None
    password_file: Path | None = None
    tls: bool | None = None
    ca_file: Path | None = None
    home_assistant: bool = True

    def __post_init__(self) -> None:
        self.host = host_name(self.host)
        if self.tls is None:
            self.tls = self.port == 8883 or self.ca_file is not None
        self.port = self.port or (8883 if self.tls else 1883)
        if self.ca_file and not self.tls:
            raise ValueError("`ca_file` has no use with `tls = false`")
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs a `username`")
        if self.topic is not None and not re.fullmatch(r"[\w.-]+(/[\w.-]+)*", self.topic):
            raise ValueError(f"`topic` is {self.topic!r}; write it like 'earshot/high-street'")


def _actions(key: str, table: dict[str, str]) -> dict[str, str]:
    actions = {
        choice(key, label, LABELS): choice(f"{key}.{label}", action, ACTIONS)
        for label, action in table.items()
    }
    if len(actions) < len(table):
        raise ValueError(f"`{key}` names a label twice")
    return actions


def _zone_name(spelt: str) -> str:
    try:
        return ZoneInfo(spelt).key
    except (KeyError, ValueError, OSError):
        for name in available_timezones():
            if name.lower() == spelt.strip().lower().replace(" ", "_"):
                return name
        raise ValueError(f"`time_zone` is {spelt!r}; name one like 'Europe/London'") from None


def _spans(text: str) -> list[tuple[int, int, int]]:
    def refusal(advice: str = "write it like 'Mon-Fri 09:00-17:30'") -> ValueError:
        return ValueError(f"`opening_hours` has {text!r}; {advice}")

    if not (match := _HOURS.fullmatch(" ".join(text.lower().split()))):
        raise refusal()
    first, last = (
        next((day for day, name in enumerate(DAYS) if name.startswith(word)), None)
        for word in (match[1], match[2] or match[1])
    )
    opens, closes = (60 * int(match[group]) + int(match[group + 1]) for group in (3, 5))
    if first is None or last is None or opens >= DAY_MINUTES or closes > DAY_MINUTES:
        raise refusal()
    if match[7] and closes > opens:
        raise refusal("that is over 24 hours, so leave out 'next day'")
    # Such as 09:00-05:30, which most likely means 17:30.
    if 0 < closes <= opens < 13 * 60 and not match[7]:
        raise refusal("use 24-hour times, or add 'next day' if it does run past midnight")
    if len(match[3]) == 1 and 60 <= opens < 7 * 60 and opens < closes < 13 * 60:
        raise refusal("use 24-hour times with two digits, such as 01:00 or 13:00")
    closes += DAY_MINUTES * (closes <= opens)
    return [((first + day) % 7, opens, closes) for day in range((last - first) % 7 + 1)]
