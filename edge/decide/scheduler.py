"""Classifies every onset at each decision window, until the model is sure."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from msgspec.structs import replace

from edge.classifier import Detection, Loudness
from edge.detect.detector import Onset, OnsetKind
from edge.records import ANALYSIS_RATE_HZ, NOTABLE, VOICES, Bearing

HARMLESS_SCORE = 0.05  # with every notable label under this, the next window would not alarm
BRIEF = ANALYSIS_RATE_HZ // 2  # a crowd's murmur crosses the threshold for less than this
TAKE_OVER_RATIO = 2.0  # of its peak to that of the `BRIEF` span before it
SLOWEST_ATTACK = ANALYSIS_RATE_HZ // 4  # a louder rise this soon is the same sound, swelling
LONGEST_VOICE = 5 * ANALYSIS_RATE_HZ // 2  # how far back the start of a voice is still in the ring


class RecentSound(Protocol):
    """What the scheduler asks of `Classifier`. Times are samples at the analysis rate."""

    def windows(self) -> list[int]: ...
    def peak(self, start: int, stop: int) -> float: ...
    def loudness(self, onset: Onset, stop: int) -> Loudness: ...
    def locate(self, start: int, stop: int) -> Bearing: ...
    def classify(self, onset: Onset, stop: int, bearing: Bearing) -> Detection | None: ...


@dataclass(eq=False)
class Segment:
    """An unbroken stretch above the background. It may hold several sounds."""

    sound_start: int  # where its latest sound began; long ago, if that was no voice
    end: int | None = None


@dataclass(eq=False)
class Candidate:
    """An onset that is not decided yet."""

    onset: Onset
    segment: Segment
    due: list[int]  # the ends of its remaining decision windows
    later: list[Onset] = field(default_factory=list)  # the rises since
    bearing: Bearing | None = None


class Scheduler:
    def __init__(self, sound: RecentSound) -> None:
        self.segment = Segment(0, end=0)
        self._sound = sound
        self._candidates: list[Candidate] = []

    @property
    def next_due(self) -> float:
        return min((candidate.due[0] for candidate in self._candidates), default=inf)

    @property
    def decided_until(self) -> float:
        """No onset before this can be reported any more."""
        return self._candidates[0].onset.at if self._candidates else inf

    def add(self, onset: Onset) -> None:
        if self.segment.end is not None:
            self.segment = Segment(onset.at)
        if onset.kind is not OnsetKind.SUSTAINED:
            # A real onset replaces a routine one that has not been classified yet.
            self._candidates = [
                c for c in self._candidates if c.bearing or c.onset.kind is not OnsetKind.SUSTAINED
            ]
            for candidate in self._candidates:
                candidate.later.append(onset)
        due = {max(onset.at + window, onset.known_at) for window in self._sound.windows()}
        self._candidates.append(Candidate(onset, self.segment, sorted(due)))

    def end_segment(self, at: int) -> None:
        if self.segment.end is None:
            self.segment.end = at

    def end_stream(self, now: int) -> None:
        """Make every onset due, with what there is of it."""
        self.end_segment(now)
        for candidate in self._candidates:
            candidate.due = [now]

    def run_until(self, now: int) -> Iterator[tuple[Detection, Segment]]:
        """Take the windows that are due, in order. Yields what is sure, or has no window left."""
        while self.next_due <= now:
            candidate = min(self._candidates, key=lambda candidate: candidate.due[0])
            detection = self._next_window(candidate)
            if not candidate.due:
                self._candidates.remove(candidate)
            if detection:
                yield detection, candidate.segment

    def _next_window(self, candidate: Candidate) -> Detection | None:
        onset, segment, now = candidate.onset, candidate.segment, candidate.due.pop(0)
        # A much louder sound ends the window, or it would lend this onset its label.
        stop = next((rise.at for rise in candidate.later if self._takes_over(rise, now)), now)
        if stop < now or (segment.end is not None and not onset.opens_stream):
            candidate.due.clear()
        # A sound that starts or takes over gets a name. What follows it matters only if notable.
        leads = onset.kind is OnsetKind.FIRST or self._takes_over(onset, stop)
        if leads and onset.at - segment.sound_start > SLOWEST_ATTACK:
            segment.sound_start = onset.at
        needs_name = leads and not (stop < now and stop - onset.at < SLOWEST_ATTACK)

        # The one gate: what is too quiet for a threat is classified once, for its name.
        loudness = self._sound.loudness(onset, stop)
        is_murmur = loudness is Loudness.FAINT and (segment.end or inf) - onset.at < BRIEF
        if loudness is not Loudness.LOUD and (candidate.due or is_murmur or not needs_name):
            return None

        if candidate.bearing is None:
            first_arrival_stop = min([stop, *(rise.at for rise in candidate.later)])
            candidate.bearing = self._sound.locate(onset.at, first_arrival_stop)
        if not (detection := self._sound.classify(onset, stop, candidate.bearing)):
            return None
        prediction = detection.prediction
        if prediction.sure_threat:
            candidate.due.clear()
        elif max(prediction.scores.get(label, 0) for label in NOTABLE) < HARMLESS_SCORE:
            candidate.due = candidate.due[-1:] if needs_name else []
        if not (prediction.urgent or (needs_name and not candidate.due)):
            return None
        return replace(detection, decided_at=now, bearing=self._best_bearing(detection, segment))

    def _takes_over(self, onset: Onset, stop: int) -> bool:
        peak = self._sound.peak
        return peak(onset.at, stop) > TAKE_OVER_RATIO * peak(onset.at - BRIEF, onset.at)

    def _best_bearing(self, detection: Detection, segment: Segment) -> Bearing:
        """A sound that swells or goes on is placed best from its very start."""
        onset, stop, label = detection.onset, detection.decided_at, detection.prediction.label
        start = segment.sound_start if stop - segment.sound_start < LONGEST_VOICE else onset.at
        if label not in VOICES | {"other"}:
            segment.sound_start = -LONGEST_VOICE  # a voice that follows has a start of its own
        if label in VOICES or (onset.kind is OnsetKind.SUSTAINED and start < onset.at):
            return self._sound.locate(min(start, onset.at), stop)
        return detection.bearing
