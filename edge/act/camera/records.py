"""The records and errors that the parts of this package share."""

from typing import Literal

from msgspec import Struct

from edge.errors import EarshotError
from edge.geometry import Vector, unit_vector

Span = tuple[float, float]  # lowest and highest
Activity = Literal["idle", "holding", "operator"]
WORDS = {"idle": "ready", "holding": "holding on a sound", "operator": "the operator has it"}


class Aim(Struct, frozen=True):
    """A line of sight from the camera's own position, in the room's frame."""

    azimuth_deg: float
    elevation_deg: float
    field_of_view_deg: float  # across the picture

    @property
    def direction(self) -> Vector:
        return unit_vector(self.azimuth_deg, self.elevation_deg)


class Position(Struct, frozen=True):
    """In the camera's own units."""

    pan: float
    tilt: float
    zoom: float | None = None


class Ranges(Struct, frozen=True):
    """The mechanical travel, and the part of it that the camera's settings allow."""

    pan: Span = (-1.0, 1.0)
    tilt: Span = (-1.0, 1.0)
    zoom: Span | None = (0.0, 1.0)
    in_degrees: bool = False
    pan_limits: Span | None = None
    tilt_limits: Span | None = None


class CameraStatus(Struct, frozen=True):
    """What `earshot status` and the live view show."""

    name: str
    connected: bool = False
    position_m: tuple[float, float, float] | None = None
    aim: Aim | None = None  # as read back from the camera
    activity: Activity = "idle"
    problem: str | None = None

    @property
    def words(self) -> str:
        return self.problem or (WORDS[self.activity] if self.connected else "connecting")


class Refused(EarshotError):
    """The camera is there, but will not do what was asked."""


class LoginRefused(EarshotError):
    def __str__(self) -> str:
        return (
            "it refuses the login; check `username` and `password_file`, and that this is an ONVIF "
            "user who may move it; saving the password file tries it again"
        )
