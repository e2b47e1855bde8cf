"""Whether a threat is the second of two separate ones."""

from collections import deque

from edge.decide.track import ECHO_LOSS_DB
from edge.records import THREATS, Event

ONE_SOUND_S = 0.5  # closer than this, even a copy as loud as the first may be its echo
ECHO_S = 2.0


class Confirmation:
    """Two threats confirm each other if one is a shot and neither could be the other's echo."""

    def __init__(self, within_s: float) -> None:
        self._within_s = within_s
        # By label, so that no number of screams can push out a shot.
        self._earlier: dict[str, deque[Event]] = {label: deque(maxlen=64) for label in THREATS}

    def forget(self) -> None:
        """Any thread may call this."""
        self._earlier = {label: deque(maxlen=64) for label in THREATS}

    def confirms(self, event: Event, *, timing_doubt_s: float = 0.0) -> bool:
        """Remember an alarm, and say whether it and an earlier one confirm each other."""
        if event.label not in THREATS:
            return False
        others = [other for kept in self._earlier.values() for other in kept]
        self._earlier[event.label].append(event)
        return any(
            "gunshot" in (event.label, other.label)
            and abs(event.start_s - other.start_s) <= self._within_s
            and _separate(timing_doubt_s, event, other)
            for other in others
        )


def _separate(timing_doubt_s: float, *pair: Event) -> bool:
    first, second = sorted(pair, key=lambda event: event.start_s)
    apart_s = second.start_s - first.start_s - timing_doubt_s
    as_loud = second.level_dbfs > first.level_dbfs - ECHO_LOSS_DB
    return apart_s >= (ONE_SOUND_S if as_loud else ECHO_S)
