"""Whether an alarm calls for CONFIRMED: a shot that is beyond doubt, and a second threat."""

from collections import deque

from edge.decide.merge import could_be_echo
from edge.records import THREATS, Event

REMEMBERED = 64


class Confirmation:
    def __init__(self, within_s: float) -> None:
        self._within_s = within_s
        self.forget()

    def forget(self) -> None:
        """Any thread may call this."""
        # Kept apart, so that no number of lesser threats can push out a shot beyond doubt.
        self._earlier = {hard: deque[Event](maxlen=REMEMBERED) for hard in (True, False)}

    def confirms(self, event: Event, *, timing_doubt_s: float = 0.0) -> bool:
        """Remember an alarm, and say whether it and an earlier one confirm each other."""
        if event.label not in THREATS:
            return False
        earlier = self._earlier
        others = [*earlier[True], *(earlier[False] if event.beyond_doubt else ())]
        earlier[event.beyond_doubt].append(event)
        return any(
            (other.name, other.id) != (event.name, event.id)  # an upgrade is offered again
            and abs(event.start_s - other.start_s) <= self._within_s
            and _are_two_sounds(event, other, timing_doubt_s)
            for other in others
        )


def _are_two_sounds(one: Event, other: Event, timing_doubt_s: float) -> bool:
    first, second = sorted((one, other), key=lambda event: event.start_s)
    # However much weaker a scream is, it is no shot's echo. It need only begin apart from it.
    loss_db = first.level_dbfs - second.level_dbfs if first.label == second.label else 0.0
    return not could_be_echo(second.start_s - first.start_s - timing_doubt_s, loss_db)
