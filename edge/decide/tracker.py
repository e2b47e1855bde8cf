"""The life of an event: reported when decided, again if it is upgraded, and last with its end."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from edge.classifier.detection import Detection
from edge.decide.confirmation import Confirmation
from edge.decide.merge import LONGEST_EVENT, continues
from edge.decide.rules import ruled
from edge.decide.scheduler import Segment
from edge.locate.recent import RecentSources
from edge.locate.region import place
from edge.recognise.novelty import Novelty
from edge.records import THREATS, Event, Label
from edge.site import Site


@dataclass(eq=False)
class Track:
    detection: Detection
    segment: Segment
    event: Event

    @property
    def onset(self) -> int:
        return self.detection.onset.at


class Tracker:
    """`seconds` gives the stream time of a sample counted at the analysis rate."""

    def __init__(
        self, site: Site, confirmation: Confirmation, seconds: Callable[[int], float]
    ) -> None:
        self.alarm_labels: frozenset[Label] = THREATS
        self._site, self._confirmation, self._seconds = site, confirmation, seconds
        self._novelty = Novelty()
        self._sources = RecentSources(site.room.source_height_m)
        self._tracks: list[Track] = []  # by onset. Ended ones stay while they can be continued
        self._count = 0

    def opens_or_upgrades(self, detection: Detection, segment: Segment) -> bool:
        if self._track_of(detection):
            return detection.prediction.sure_threat
        earlier = (track.detection for track in self._tracks if track.segment is segment)
        return not any(continues(each, detection) for each in earlier)

    def add(self, detection: Detection, segment: Segment) -> list[Event]:
        """The event that the detection opens or upgrades, if it does either."""
        if not self.opens_or_upgrades(detection, segment):
            return []
        if track := self._track_of(detection):
            track.detection, track.event = detection, self._event(detection, track.event)
            return [track.event]
        self._count += 1
        track = Track(detection, segment, self._event(detection))
        self._tracks = sorted([*self._tracks, track], key=lambda track: track.onset)
        return [track.event]

    def close(self, decided_until: float) -> list[Event]:
        """End events, oldest first. One ends with its segment, or where the next one starts."""
        ended = []
        for track, following in zip(self._tracks, [*self._tracks[1:], None], strict=False):
            if track.event.end_s is not None:
                continue
            end = track.segment.end
            if following and following.segment is track.segment:
                end = following.onset
            if end is None or end > decided_until or track.onset >= decided_until:
                break
            if track.detection.onset.opens_stream and end == track.segment.end:
                end = max(end, track.detection.decided_at)
            track.event = replace(track.event, end_s=self._seconds(end))
            ended.append(track.event)
        if ended:
            oldest = self._tracks[-1].onset - LONGEST_EVENT
            self._tracks = [t for t in self._tracks if t.onset >= oldest or t.event.end_s is None]
        return ended

    def _track_of(self, detection: Detection) -> Track | None:
        return next((t for t in self._tracks if t.detection.onset == detection.onset), None)

    def _event(self, detection: Detection, upgraded: Event | None = None) -> Event:
        prediction, sound, bearing = detection.prediction, detection.sound, detection.bearing
        label, score = prediction.label, prediction.scores[prediction.label]
        event = Event(
            id=upgraded.id if upgraded else self._count,
            start_s=self._seconds(detection.onset.at),
            decided_s=self._seconds(detection.decided_at),
            label=label,
            score=round(score, 4),
            alarm=False,
            beyond_doubt=detection.beyond_doubt,
            azimuth_deg=bearing.azimuth_deg,
            elevation_deg=bearing.elevation_deg,
            bearing_error_deg=bearing.error_deg,
            position_m=bearing.position_m,
            level_dbfs=round(sound.level_dbfs, 1),
            source_db_spl=sound.source_db_spl and round(sound.source_db_spl, 1),
            clipped=detection.clipped,
            scores={label: round(score, 4) for label, score in prediction.scores.items()},
            threshold=round(prediction.threshold, 4),
            sensitivity=detection.sensitivity,
            model=detection.model,
            verifier=detection.verifier,
        )
        event = self._sources.placed(place(event, self._site), self._site.sensor.position_m)
        if detection.veto:
            return replace(event, reason=detection.veto)
        event = ruled(event, prediction.sure, self.alarm_labels, self._site.zones)
        if event.alarm:
            return replace(event, confirmed=self._confirmation.confirms(event))
        if upgraded and upgraded.alarm:  # an alarm is never taken back
            return replace(event, alarm=True, reason=upgraded.reason)
        return replace(event, unusual=self._novelty.is_unusual(sound))
