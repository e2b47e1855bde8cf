"""The life of an event: opened by an onset, decided at one of several looks, and ended."""

from collections.abc import Callable

from msgspec.structs import replace

from edge.decide.attention import Examiner, Look
from edge.decide.confirmation import Confirmation
from edge.decide.track import Spell, Track
from edge.detect.detector import Change, Mark
from edge.records import THREATS, Event, Finding, Label


class Tracker:
    """Turns the detector's marks into events, and says each time that one changes."""

    def __init__(
        self, examiner: Examiner, confirmation: Confirmation, seconds: Callable[[int], float]
    ) -> None:
        self._confirmation = confirmation
        self.alarm_labels: frozenset[Label] = THREATS
        self._examiner = examiner
        self._seconds = seconds
        self._tracks: list[Track] = []
        self._spell = Spell(0, 0, end=0)
        self._count = 0

    @property
    def next_look(self) -> int | None:
        return min((track.looks[0] for track in self._tracks if track.looks), default=None)

    def note(self, mark: Mark) -> list[Event]:
        if mark.change is Change.ENDS:
            self._spell.end = mark.at
            return self._close_ended()
        if self._spell.end is not None:
            self._spell = Spell(named_at=mark.at, start=mark.at)
        if mark.change in (Change.BEGINS, Change.RISES):
            for track in self._tracks:
                if track.looks:
                    track.rises.append(mark.at)
        looks = {max(mark.at + look, mark.known_at) for look in self._examiner.looks()}
        self._tracks.append(Track(mark, self._spell, sorted(looks), self._spell.start_of(mark)))
        return []

    def look_until(self, now: int) -> list[Event]:
        """Take every look that is due, in time order."""
        updates: list[Event] = []
        while (due := self.next_look) is not None and due <= now:
            track = next(track for track in self._tracks if track.looks[:1] == [due])
            track.looks.pop(0)
            if finding := Look(self._examiner, track, self._earlier(track), due).take():
                updates.append(self._report(track, finding, due))
            updates += self._close_ended()
        return updates

    def finish(self, now: int) -> list[Event]:
        """Decide on what there is. The stream may take up again later."""
        if self._spell.end is None:
            self._spell.end = now
        for track in self._tracks:
            track.looks = [now] if track.looks else []
        return self.look_until(now) + self._close_ended()

    def _earlier(self, track: Track) -> Track | None:
        """The last sound to be reported in the same spell."""
        before = self._tracks[: self._tracks.index(track)]
        return next((t for t in reversed(before) if t.event and t.spell is track.spell), None)

    def _report(self, track: Track, finding: Finding, now: int) -> Event:
        self._count += track.event is None
        number = track.event.id if track.event else self._count
        times_s = self._seconds(track.mark.at), self._seconds(now)
        event = track.describe(finding, self.alarm_labels, number, times_s)
        event = replace(event, confirmed=event.alarm and self._confirmation.confirms(event))
        track.event = replace(event, unusual=not event.alarm and self._examiner.is_unusual(finding))
        track.sure = finding.prediction.sure
        return track.event

    def _close_ended(self) -> list[Event]:
        """End events, oldest first. One ends with its spell, or where the next starts."""
        self._tracks = [track for track in self._tracks if track.looks or track.event]
        ended = []
        while self._tracks and (first := self._tracks[0]).event and not first.looks:
            following = next((t for t in self._tracks[1:] if t.spell is first.spell), None)
            if following and not following.event:
                break
            end = following.mark.at if following else first.spell.end
            if end is None:
                break
            end_s = self._seconds(end)
            if first.mark.opens_stream and not following:
                end_s = max(end_s, first.event.decided_s)
            ended.append(replace(first.event, end_s=end_s))
            del self._tracks[0]
        return ended
