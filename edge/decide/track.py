"""One sound while it is being decided, and the event that describes it."""

from dataclasses import dataclass, field

from edge.detect.detector import Change, Mark
from edge.geometry import wrap_deg
from edge.records import ANALYSIS_RATE_HZ, Bearing, Event, Finding, Label

LONGEST_EVENT = 10 * ANALYSIS_RATE_HZ
GENTLEST_START = 3 * ANALYSIS_RATE_HZ // 10
LONGEST_VOICE = 2 * ANALYSIS_RATE_HZ
LONGEST_BLIP = ANALYSIS_RATE_HZ // 2
SAME_PLACE_DEG = 20.0
ECHO_LOSS_DB = 6.0  # what a later echo has lost, at the least
SHARP_DEG = 5.0  # a bearing this sure gains nothing from more of the sound
DIFFUSE_DEG = 50.0  # a bearing this doubtful is reverberation's, which comes from all sides


@dataclass
class Spell:
    """An unbroken stretch above the background. It may hold several sounds."""

    named_at: int  # the onset of the last one that was worth a name
    start: int  # of the sound that is going on
    end: int | None = None
    voice_fix: Bearing | None = None  # of the last voice that could be placed

    def start_of(self, mark: Mark) -> int:
        """Where the marked sound began, if it is a voice: those swell, and outlast a mark."""
        reach = LONGEST_VOICE if mark.change is Change.GOES_ON else GENTLEST_START
        if mark.at - self.start > reach and mark.change is not Change.SWELLS:
            self.start = mark.at
        return self.start


@dataclass(eq=False)
class Track:
    """Times are samples at the analysis rate."""

    mark: Mark
    spell: Spell
    looks: list[int]  # those still to come
    voice_start: int
    rises: list[int] = field(default_factory=list)  # onsets of later sounds
    triaged: bool = False
    faint: bool = False  # and plainly harmless, at the glance
    bearing: Bearing | None = None
    event: Event | None = None
    sure: bool = False

    @property
    def sure_label(self) -> Label | None:
        return self.event.label if self.event and self.sure else None

    @property
    def is_over(self) -> bool:
        return self.spell.end is not None and not self.mark.opens_stream

    @property
    def is_blip(self) -> bool:
        """A crowd's murmur crosses the threshold for a moment every few seconds."""
        end = self.spell.end
        return self.faint and end is not None and end - self.mark.at < LONGEST_BLIP

    @property
    def is_diffuse(self) -> bool:
        return self.bearing is not None and (self.bearing.error_deg or 0) > DIFFUSE_DEG

    @property
    def is_sharp(self) -> bool:
        return self.bearing is not None and (self.bearing.error_deg or 0) < SHARP_DEG

    def is_elsewhere(self, other: Event | Bearing) -> bool:
        azimuth_deg = self.bearing.azimuth_deg if self.bearing else None
        if self.is_diffuse or azimuth_deg is None or other.azimuth_deg is None:
            return False
        return abs(wrap_deg(azimuth_deg - other.azimuth_deg)) > SAME_PLACE_DEG

    def continues(self, earlier: "Track | None", finding: Finding) -> bool:
        """Whether this is the next syllable, rattle or echo of a sound already reported."""
        if not earlier or not earlier.event or self.mark.at - earlier.mark.at > LONGEST_EVENT:
            return False
        prediction, event = finding.prediction, earlier.event
        if prediction.pressing and prediction.label != earlier.sure_label:
            return False
        if self.mark.change is Change.GOES_ON:
            return True
        if prediction.pressing and prediction.label == "gunshot":
            return self.is_diffuse and self.mark.at - earlier.mark.at < ANALYSIS_RATE_HZ
        if prediction.pressing:
            return not self.is_elsewhere(event)
        if self.mark.change is Change.SWELLS:
            return True
        if finding.sound.level_dbfs < event.level_dbfs - ECHO_LOSS_DB:
            return True
        return prediction.label == event.label != "stamp" and not self.is_elsewhere(event)

    def describe(
        self,
        finding: Finding,
        alarm_labels: frozenset[Label],
        id: int,
        times_s: tuple[float, float],
    ) -> Event:
        prediction, sound, bearing = finding.prediction, finding.sound, self.bearing or Bearing()
        label, score = prediction.label, prediction.scores[prediction.label]
        alarm, reason = False, f"no rule raises the alarm for {label}"
        if label in alarm_labels:
            alarm, side = prediction.sure, "reaching" if prediction.sure else "short of"
            reason = f"{label} scored {score:.3f}, {side} the {prediction.threshold:.3f} needed"
        elif self.event and self.event.alarm:  # an alarm is never taken back
            alarm, reason = True, self.event.reason
        return Event(
            id=id,
            start_s=times_s[0],
            decided_s=times_s[1],
            label=label,
            score=round(score, 4),
            alarm=alarm,
            reason=reason,
            azimuth_deg=bearing.azimuth_deg,
            elevation_deg=bearing.elevation_deg,
            bearing_error_deg=bearing.error_deg,
            position_m=bearing.position_m,
            level_dbfs=round(sound.level_dbfs, 1),
            source_db_spl=sound.source_db_spl and round(sound.source_db_spl, 1),
            clipped=finding.clipped,
            scores={label: round(score, 4) for label, score in prediction.scores.items()},
            model=finding.model,
        )
