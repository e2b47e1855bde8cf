"""The plain records that pass between stages."""

import math
from datetime import datetime
from typing import Literal, Protocol, get_args

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edge.geometry import wrap_deg

Samples = NDArray[np.float32]  # full scale is 1.0; shaped (frames,) or (frames, channels)
CLIPPED = 0.999
FLAT_TOP = 0.97  # a clipped stretch stays over this, even with the ripples that resampling leaves

Label = Literal["gunshot", "scream", "shout", "glass", "speech", "stamp", "chair", "beep", "other"]
LABELS: tuple[Label, ...] = get_args(Label)
THREATS: frozenset[Label] = frozenset({"gunshot", "scream"})
NOTABLE: frozenset[Label] = THREATS | {"shout", "glass"}  # worth a camera's turn
VOICES: frozenset[Label] = frozenset({"scream", "shout", "speech"})

# Detection and recognition hear the pressure at this rate; sensors run at a multiple of it.
ANALYSIS_RATE_HZ = 16_000
HOP = 160  # 10 ms: levels are measured, and onsets fall, at these steps
LEAD = 1600  # 100 ms before the onset show a model what the sound rose from
# Recognition listens through a hypercardioid, which takes in the least of a diffuse field (-6 dB).
BEAM_PRESSURE_SHARE = 0.25
SAME_PLACE_DEG = 20.0  # one voice's syllables scatter by less


class Bearing(Struct, frozen=True):
    """Where a sound came from, in the room's frame. What is unknown is None."""

    azimuth_deg: float | None = None
    elevation_deg: float | None = None
    error_deg: float | None = None  # the radius that holds the truth nine times in ten
    position_m: tuple[float, float] | None = None

    def matches(self, earlier: "Bearing") -> bool:
        """Whether both sounds could have come from one place."""
        if self.azimuth_deg is None or earlier.azimuth_deg is None:
            return True
        apart_deg = abs(wrap_deg(earlier.azimuth_deg - self.azimuth_deg))
        return apart_deg < SAME_PLACE_DEG + (self.error_deg or 0)


class Sound(Struct, frozen=True):
    """What a recogniser is shown: one sound, from just before its onset until now."""

    pressure: Samples  # at ANALYSIS_RATE_HZ
    beam: Samples  # the same span, listening toward the source; the pressure if there is no bearing
    onset: int  # index into both
    level_dbfs: float  # over the loudest 200 ms
    background_dbfs: float | None  # None until the room has been heard without the sound
    source_db_spl: float | None  # the level 1 m from the source; None without calibration
    foreground_dbfs: float = -math.inf  # of the talk and other sounds just before it

    @property
    def prominence_db(self) -> float | None:
        """Over the background and the foreground; None if neither has been heard."""
        background_dbfs = -math.inf if self.background_dbfs is None else self.background_dbfs
        before_dbfs = max(background_dbfs, self.foreground_dbfs)
        return self.level_dbfs - before_dbfs if math.isfinite(before_dbfs) else None


class Prediction(Struct, frozen=True):
    """A recogniser's answer."""

    label: Label
    scores: dict[Label, float]
    threshold: float  # the score at which this label is sure enough to call for an alarm
    threat_thresholds: dict[Label, float] = {}  # the same, whichever label is the likeliest
    doubted: tuple[Label, float] | None = None  # a likelier shout or glass, and what it needed

    @property
    def sure(self) -> bool:
        return self.scores[self.label] >= self.threshold

    @property
    def urgent(self) -> bool:
        """Whether it should be reported without waiting to hear more."""
        return self.sure and self.label in NOTABLE

    @property
    def sure_threat(self) -> bool:
        return self.sure and self.label in THREATS


def eased(threshold: float, sensitivity: float) -> float:
    """Each step of sensitivity halves the odds that a threshold stands for."""
    lowered = threshold * 2**-sensitivity
    return lowered / (lowered + 1 - threshold)


class Recogniser(Protocol):
    """`windows_s` are its decision windows: the lengths of sound that it can classify.

    One that comes from a bundle also has `bearings`, that bundle's bearing network.
    """

    @property
    def name(self) -> str: ...
    @property
    def windows_s(self) -> list[float]: ...
    def classify(self, sound: Sound) -> Prediction: ...


class Event(Struct, frozen=True, kw_only=True):
    """One sound. It is reported when decided, again if it changes, and last with its `end_s`."""

    id: int  # counts from 1 in each recording or run
    start_s: float
    decided_s: float  # the last sample that the label, alarm, bearing and position depended on
    end_s: float | None = None
    label: Label
    score: float
    alarm: bool
    confirmed: bool = False  # it calls for the CONFIRMED contact too
    beyond_doubt: bool = False  # a shot whose measured level nothing but a gun reaches
    reason: str = ""  # why it did or did not call for the alarm
    azimuth_deg: float | None = None
    elevation_deg: float | None = None
    bearing_error_deg: float | None = None
    arrival_error_deg: float | None = None  # the above, before it was widened for a hidden source
    position_m: tuple[float, float] | None = None
    position_error_m: float | None = None  # the radius that holds the truth nine times in ten
    height_m: float | None = None  # above the floor; known only where a hub crossed bearings
    region_m: list[tuple[float, float]] = []  # the outline of where it may be, with no position
    likely_position_m: tuple[float, float] | None = None  # an earlier like sound's, if it is surer
    floor: str | None = None
    room: str | None = None
    zone: str | None = None
    heard_by: list[str] = []  # from a hub only; the first gave the bearing
    level_dbfs: float = 0.0
    source_db_spl: float | None = None
    clipped: bool = False
    unusual: bool = False
    scores: dict[Label, float] = {}
    threshold: float | None = None  # the score at which the label was sure enough to alarm
    sensitivity: float = 0.0  # the site's steps, which that threshold includes
    model: str = ""
    verifier: str | None = None  # its name, if one was in use
    # The listener fills these in; the core has no clock.
    name: str = ""  # for good, unlike the id: the same in MQTT and in the journal
    time: datetime | None = None  # of the onset
    clock: Literal["set", "unset", "stepped"] = "set"
    test: bool = False
    drill: bool = False

    @property
    def best_position_m(self) -> tuple[float, float] | None:
        """The place to tell people of, and the one that `zone` names."""
        return self.likely_position_m or self.position_m


class Levels(Struct, frozen=True):
    """What the detectors heard over a short span, and the thresholds they held it against."""

    start_s: float
    level_dbfs: float
    threshold_dbfs: float
    peak_valley_threshold_db: float
