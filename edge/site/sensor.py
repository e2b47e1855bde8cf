"""The `[sensor]` section."""

from itertools import combinations, pairwise
from math import dist
from typing import Annotated

from msgspec import Meta

from edge.site.section import Degrees, Point, Section, choice

LAYOUTS = ("avs", "ambix", "fuma", "a-format", "array")
MOUNTINGS = ("wall", "ceiling", "table")
SAMPLE_FORMATS = ("s32_le", "s24_3le", "s24_le", "s16_le")  # in order of preference
BEARING_METHODS = ("first-arrival", "histogram")
MOST_CHANNELS = 32
SPACING_M = (0.005, 0.5)  # the least and the most between two microphones

Channel = Annotated[int, Meta(ge=0, lt=MOST_CHANNELS)]
Steps = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Gain = Annotated[float, Meta(ge=-1000, le=1000)]
ResponsePoint = tuple[
    Annotated[float, Meta(gt=0, le=96_000)], Annotated[float, Meta(ge=-60, le=60)], Degrees
]


class Baseline(Section):
    """A room's background as the sensor heard it: its spectrum, and how much its level varied."""

    bands_dbfs: Annotated[
        list[Annotated[float, Meta(ge=-200, le=200)]], Meta(min_length=13, max_length=13)
    ]
    fluctuation_db: Annotated[float, Meta(ge=0, le=200)]


class Sensor(Section):
    device: str = "default"
    rate_hz: Annotated[int, Meta(ge=16_000, le=192_000, multiple_of=16_000)] = 48_000
    sample_format: str | None = None  # None takes the best that the device has
    layout: str | None = None
    microphones_m: list[Point] = []
    channels: Annotated[int, Meta(ge=1, le=MOST_CHANNELS)] | None = None  # that the device sends
    channel_map: list[Channel] = []  # the device's channel, from 0, for each of the layout's
    channel_gains: list[Gain] = []  # multiply the layout's channels; a negative one inverts
    velocity_response: list[ResponsePoint] = []  # Hz, dB, degrees: velocity over pressure
    full_scale_db_spl: Annotated[float, Meta(ge=70, le=180)] | None = None
    baseline: Baseline | None = None  # measured with the level
    position_m: Point | None = None
    mounting: str | None = None
    heading_deg: Degrees = 0.0
    tilt_deg: Degrees = 0.0
    roll_deg: Degrees = 0.0
    mixer: dict[str, list[Steps]] = {}  # capture gain by ALSA control, in raw steps per channel
    bearing_method: str = "first-arrival"
    reflection_correction: bool = True

    def __post_init__(self) -> None:
        if self.layout is not None:
            self.layout = choice("layout", self.layout, LAYOUTS)
        if self.sample_format is not None:
            self.sample_format = choice("sample_format", self.sample_format, SAMPLE_FORMATS)
        if self.mounting is not None:
            self.mounting = choice("mounting", self.mounting, MOUNTINGS)
        self.bearing_method = choice("bearing_method", self.bearing_method, BEARING_METHODS)
        self._check_microphones()
        self._check_channels()
        if self.velocity_response and self.layout in ("array", "a-format"):
            raise ValueError(f'`velocity_response` does not apply to layout "{self.layout}"')
        if any(low[0] >= high[0] for low, high in pairwise(self.velocity_response)):
            raise ValueError("`velocity_response` must list its frequencies in rising order")

    @property
    def layout_channels(self) -> int:
        """How many of the device's channels are used."""
        if self.layout is None:
            return len(self.channel_map) or self.channels or 4
        return len(self.microphones_m) if self.layout == "array" else 4

    @property
    def capture_channels(self) -> int:
        """How many channels to ask the device for."""
        return self.channels or max(self.channel_map, default=self.layout_channels - 1) + 1

    @property
    def total_roll_deg(self) -> float:
        """On a ceiling the sensor hangs upside down, and `roll_deg` counts from there."""
        return self.roll_deg + (180.0 if self.mounting == "ceiling" else 0.0)

    def _check_microphones(self) -> None:
        if self.layout != "array":
            return
        if not 3 <= len(self.microphones_m) <= 8:
            raise ValueError("`microphones_m` must place 3 to 8 microphones for an array")
        sides_m = [dist(*pair) for pair in combinations(self.microphones_m, 2)]
        if min(sides_m) < SPACING_M[0] or max(sides_m) > SPACING_M[1]:
            raise ValueError(
                f"`microphones_m` must be {SPACING_M[0]} to {SPACING_M[1]} m apart; it is in metres"
            )
        triangles = (
            sorted(dist(*pair) for pair in combinations(corners, 2))
            for corners in combinations(self.microphones_m, 3)
        )
        if all(short + middle < 1.01 * long for short, middle, long in triangles):
            raise ValueError("`microphones_m` lie on one line, which cannot give a bearing")
        if self.bearing_method == "histogram":
            raise ValueError('`bearing_method` "histogram" needs a vector sensor, not an array')

    def _check_channels(self) -> None:
        used = self.layout_channels
        for key, values in ("channel_map", self.channel_map), ("channel_gains", self.channel_gains):
            if values and len(values) != used:
                raise ValueError(f"`{key}` has {len(values)} entries for a layout of {used}")
        if len(set(self.channel_map)) < len(self.channel_map):
            raise ValueError("`channel_map` names a channel twice")
        if 0 in self.channel_gains:
            raise ValueError("`channel_gains` cannot hold 0")
        last = max(self.channel_map, default=used - 1)
        if last >= self.capture_channels:
            raise ValueError(
                f"`channels` is {self.channels}, but the layout or `channel_map` uses channel "
                f"{last}, counting from 0"
            )
