"""Which sounds get which looks, and which look settles a sound.

A sound that might be a threat gets every look. Any other gets the last one only, or none if it is
more of the same. Where that is likely, a glance at the pressure alone saves locating it.
"""

from typing import Protocol

from edge.decide.track import LONGEST_EVENT, Track
from edge.detect.detector import Change, Mark
from edge.records import ANALYSIS_RATE_HZ, NOTABLE, THREATS, Bearing, Finding, Label

VOICES = frozenset({"scream", "shout", "speech"})
# The scores that make a sound worth every look. A glance may be its last, so less will do.
SUSPECT_SCORES: dict[Label, float] = dict.fromkeys(NOTABLE, 0.1)
GLANCE_SCORES = SUSPECT_SCORES | dict.fromkeys(THREATS, 0.02)
SECOND_HEARING = ANALYSIS_RATE_HZ // 2  # more of the same, if suspect, gets one more look by then
FAINT_DB = 8.0  # over the background
PLAIN_PEAK_DB = 25.0  # a peak this far over the background is no blip
DROWNED_RATIO = 2.0  # a later sound with twice the peak ends the looks at an earlier one
VOICE_PLACED_BY = ANALYSIS_RATE_HZ // 2
STILL_IN_RING = 5 * ANALYSIS_RATE_HZ // 2
APART = 3 * ANALYSIS_RATE_HZ // 2  # after this long, a rise is a new sound however weak


class Examiner(Protocol):
    """What can be asked about the recent past. Times are samples at the analysis rate."""

    def looks(self) -> list[int]: ...
    def peak(self, start: int, stop: int) -> float: ...
    def is_too_quiet(self, start: int, stop: int) -> bool: ...
    def locate(self, onset: int, stop: int) -> Bearing: ...
    def examine(self, mark: Mark, stop: int, bearing: Bearing) -> Finding: ...
    def is_unusual(self, finding: Finding) -> bool: ...


class Look:
    """One look at one track. `earlier` is the last sound reported in the same spell."""

    def __init__(self, examiner: Examiner, track: Track, earlier: Track | None, now: int) -> None:
        self._examiner, self._track, self._earlier, self._now = examiner, track, earlier, now
        self._onset = track.mark.at
        self._stop = self._drowned_at()
        self._first_arrival_stop = min(self._stop, self._onset + examiner.looks()[0], *track.rises)
        # Drowned this soon, it was only the start of the next sound.
        self._is_prelude = self._stop < min(now, self._onset + ANALYSIS_RATE_HZ // 4)

    def take(self) -> Finding | None:
        """Drop the later looks that are no longer needed, and return what is to be reported."""
        track, examiner = self._track, self._examiner
        if track.is_blip or self._is_mere_swell():
            track.looks.clear()
            return None
        if self._stop < self._now or track.is_over:
            track.looks.clear()
        if not (track.triaged or track.bearing or self._passes_triage()):
            return None
        track.bearing = track.bearing or examiner.locate(self._onset, self._first_arrival_stop)
        finding = examiner.examine(track.mark, self._stop, track.bearing)
        if not self._is_settled_by(finding):
            return None
        if finding.prediction.label in VOICES:
            self._locate_voice(finding.prediction.label)
        return finding

    def _locate_voice(self, label: Label) -> None:
        """Its own start places it best, and each syllable since adds evidence."""
        track, before = self._track, self._earlier and self._earlier.event
        after_another = before and before.label not in VOICES | {"other"}
        start = track.voice_start
        if after_another or self._now - start > STILL_IN_RING or self._outgrew(start):
            start = self._onset
        if start != self._onset or (self._stop > self._first_arrival_stop and not track.is_sharp):
            track.bearing = self._examiner.locate(start, self._stop)
        known = track.spell.voice_fix
        if known and track.mark.change is Change.GOES_ON and not track.is_elsewhere(known):
            track.bearing = known  # as when a scream outlasts a shot
        elif label == "scream" and not track.is_diffuse:
            track.spell.voice_fix = track.bearing

    def _outgrew(self, start: int) -> bool:
        """Whether it is so much louder than what began then that it is likely another voice."""
        peak, placed_until = self._examiner.peak, min(start + VOICE_PLACED_BY, self._stop)
        return peak(self._onset, self._stop) > DROWNED_RATIO**2 * peak(start, placed_until)

    def _drowned_at(self) -> int:
        """When a much louder sound took over, or else now."""
        rises, peak = self._track.rises, self._examiner.peak
        for rise, until in zip(rises, [*rises[1:], self._now], strict=False):
            if peak(rise, until) > DROWNED_RATIO * peak(self._onset, rise):
                return rise
        return self._now

    def _is_mere_swell(self) -> bool:
        """A swell counts only straight after a shot, and only if it comes from somewhere else."""
        track, earlier = self._track, self._earlier
        if track.mark.change is not Change.SWELLS:
            return False
        if not (earlier and earlier.event and earlier.sure_label == "gunshot"):
            return True
        if track.rises and track.rises[0] - self._onset < ANALYSIS_RATE_HZ // 10:
            return True  # it grew into a rise, which has a track of its own
        track.bearing = track.bearing or self._examiner.locate(self._onset, self._now)
        return not track.is_elsewhere(earlier.event)

    def _passes_triage(self) -> bool:
        """Whether it is worth a full look now. If not, the later ones are put off or dropped."""
        self._track.triaged = True
        if self._is_prelude or not self._is_new():
            return self._triage_more_of_the_same()
        self._track.spell.named_at = self._onset
        return self._triage_new_sound()

    def _triage_new_sound(self) -> bool:
        track, mark = self._track, self._track.mark
        plain_peak = 10 ** ((mark.background_dbfs + PLAIN_PEAK_DB) / 20)
        if self._examiner.peak(self._onset, self._stop) > plain_peak:
            return True
        if self._is_dying():
            track.looks.clear()
            return False
        glance = self._examiner.examine(mark, self._stop, Bearing())
        if _is_suspect(glance, GLANCE_SCORES):
            return True
        prominence_db = glance.sound.level_dbfs - mark.background_dbfs
        track.faint = prominence_db < FAINT_DB and not mark.opens_stream
        del track.looks[:-1]
        return not (track.looks or track.is_blip)

    def _triage_more_of_the_same(self) -> bool:
        track, mark = self._track, self._track.mark
        soon = [at for at in track.looks if at - self._onset <= SECOND_HEARING]
        track.looks.clear()
        if self._is_dying() or self._examiner.is_too_quiet(self._onset, self._stop):
            return False
        glance = self._examiner.examine(mark, self._stop, Bearing())
        reported = self._earlier.sure_label if self._earlier else None
        goes_on = mark.change is Change.GOES_ON and glance.prediction.label == reported
        if goes_on or not _is_suspect(glance, GLANCE_SCORES):
            return False
        track.looks = soon[-1:]
        return True

    def _is_dying(self) -> bool:
        """Whether it fades as a room's ring does, which no sound that is kept up could."""
        if self._track.mark.change is not Change.GOES_ON:
            return False
        onset, peak, half = self._onset, self._examiner.peak, (self._stop - self._onset) // 2
        return DROWNED_RATIO * peak(onset + half, self._stop) < peak(onset - half, onset)

    def _is_new(self) -> bool:
        """Whether it stands apart, in time or level, from the last sound that was worth a name."""
        track, onset, peak = self._track, self._onset, self._examiner.peak
        since = onset - track.spell.named_at
        if since <= 0 or since > (APART if track.mark.change is Change.RISES else LONGEST_EVENT):
            return True
        return peak(onset, self._stop) > DROWNED_RATIO * peak(onset - min(since, APART), onset)

    def _is_settled_by(self, finding: Finding) -> bool:
        track, prediction = self._track, finding.prediction
        if finding.steady and prediction.label not in VOICES | {"beep"}:
            return False  # the stream began, not a sound
        if prediction.sure_threat:
            track.looks.clear()
        elif track.event:  # only a threat upgrades it
            return False
        elif not prediction.pressing:
            if not _is_suspect(finding, SUSPECT_SCORES):
                del track.looks[:-1]
            if track.looks or self._is_prelude:
                return False
        return bool(track.event) or not track.continues(self._earlier, finding)


def _is_suspect(finding: Finding, least_scores: dict[Label, float]) -> bool:
    prediction = finding.prediction
    return prediction.pressing or any(
        prediction.scores.get(label, 0) > least for label, least in least_scores.items()
    )
