"""What each class of sound calls for, by the site's rules, its zones and its opening hours."""

from datetime import datetime, timedelta

import shapely
from msgspec import Struct
from msgspec.structs import replace

from edge.records import LABELS, NOTABLE, THREATS, Event, Label
from edge.site.alarm import DAY_MINUTES, Rules
from edge.site.room import Zone


class Policy(Struct, frozen=True):
    alarm: frozenset[Label]
    notify: frozenset[Label]  # published, and worth a camera's turn; holds all of `alarm`
    closed: bool


def policy(rules: Rules, time: datetime | None = None, panel_set: bool | None = None) -> Policy:
    """The rules in force. With no time to trust and no panel, the site counts as open."""
    if panel_set is None:
        return policy_while(rules, closed=time is not None and not is_open(rules, time))
    chosen, other = policy_while(rules, closed=panel_set), policy_while(rules, closed=not panel_set)
    # Neither state of the panel, nor a cut wire to it, may turn off a threat.
    return Policy(
        chosen.alarm | other.alarm & THREATS, chosen.notify | other.notify & THREATS, panel_set
    )


def ruled(event: Event, sure: bool, alarm_labels: frozenset[Label], zones: list[Zone]) -> Event:
    """The event with its `alarm` and `reason`. `sure` says that it reached its threshold."""
    label, spots_m = event.label, list(filter(None, (event.position_m, event.likely_position_m)))
    here = [z for z in zones if z.floor == (event.floor or "") and any(map(z.holds, spots_m))]
    if not any(label in zone.alarm_on for zone in here):
        if label not in alarm_labels:
            return replace(event, alarm=False, reason=f"no rule raises the alarm for {label}")
        for zone in here:
            if label in zone.no_alarm_on and _is_surely_in(zone, event):
                return replace(event, alarm=False, reason=f"{label} does not alarm in {zone.name}")
    side = "reaching" if sure else "short of"
    reason = f"{label} scored {event.score:.3f}, {side} the {event.threshold:.3f} needed"
    return replace(event, alarm=sure, reason=reason)


def _is_surely_in(zone: Zone, event: Event) -> bool:
    if event.position_error_m is None:
        return False
    return bool(zone.shape.contains(shapely.Point(event.position_m).buffer(event.position_error_m)))


def is_open(rules: Rules, time: datetime) -> bool:
    """Hours are read off the site's wall clock, so they follow daylight saving."""
    local, spans = time.astimezone(rules.zone()), rules.spans()
    for days_ago in (0, 1):  # yesterday's hours may run past midnight
        day = local.date() - timedelta(days_ago)
        minute = 60 * local.hour + local.minute + DAY_MINUTES * days_ago
        if day not in rules.holidays and any(
            weekday == day.weekday() and opens <= minute < closes
            for weekday, opens, closes in spans
        ):
            return True
    return not spans and local.date() not in rules.holidays


def policy_while(rules: Rules, *, closed: bool) -> Policy:
    actions: dict[str, str] = dict.fromkeys(NOTABLE, "notify")
    actions |= dict.fromkeys(THREATS, "alarm") | (rules.closed if closed else rules.open)
    return Policy(
        frozenset(label for label in LABELS if actions.get(label) == "alarm"),
        frozenset(label for label in LABELS if actions.get(label, "log") != "log"),
        closed,
    )
