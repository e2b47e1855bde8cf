"""The listener's status as the live view shows it."""

from datetime import datetime, timedelta

from edge.listen.status import Status
from edge.records import Event
from edge.site import Site
from edge.view.scene import Banner, Item, describe, length, local_s, plan_of, sentence
from edge.view.trace import Trace

RECENT_S = 300  # a contact may only pulse, and a guard may have looked away


def snapshot(site: Site, status: Status) -> dict[str, object]:
    level, threshold = Trace(0.125), Trace(0.125)
    for span in status.levels if status.listening else ():
        level.add(span.start_s, span.level_dbfs)
        threshold.add(span.start_s, span.threshold_dbfs)
    items = [_item(event, site, status) for event in status.events]
    recent = [
        (event, item)
        for event, item in zip(status.events, items, strict=True)
        if _age_s(event, status) < RECENT_S
    ]
    alarms = [(event, item) for event, item in recent if event.alarm]
    # As with the cameras, a victim's scream does not draw the eye from the shooter.
    focus = max(
        reversed(alarms),
        key=lambda pair: (not pair[0].test, pair[0].label == "gunshot"),
        default=recent[-1] if recent else None,
    )
    return {
        "banner": _banner(status, focus if alarms else None, len(alarms)),
        "facts": _facts(status),
        "plan": plan_of(site),
        "aims": [camera.aim if camera.connected else None for camera in status.cameras],
        "events": items,
        "mapped": [item for _, item in recent],
        "focus": focus and focus[1].at_s,
        "level": level.pack(),
        "threshold": threshold.pack(),
        "listening": status.listening,
        "now_s": status.elapsed_s,
        "offset_s": local_s(status.time, site) - status.elapsed_s,
    }


def _item(event: Event, site: Site, status: Status) -> Item:
    time = site.local(_time_of(event, status))
    today = time.date() == site.local(status.time).date()
    when = f"{time:%H:%M:%S}" if today else f"{time:%Y-%m-%d %H:%M:%S}"
    done = [
        f"{each.output}: {each.action}" for each in status.outcomes if each.event_id == event.id
    ]
    return describe(event, site, event.start_s, when, done)


def _time_of(event: Event, status: Status) -> datetime:
    return event.time or status.time - timedelta(seconds=status.elapsed_s - event.start_s)


def _age_s(event: Event, status: Status) -> float:
    """The stream's time is safe from a stepped clock, but stands still while the sensor is lost."""
    if status.listening:
        return status.elapsed_s - event.start_s
    return (status.time - _time_of(event, status)).total_seconds()


def _banner(status: Status, alarm: tuple[Event, Item] | None, alarms: int) -> Banner:
    """The gravest state makes the headline, and none of the others is hidden by it."""
    faults = [sentence(f"Fault: {fault}") for fault in status.faults]
    lines = faults + [sentence(warning) for warning in status.warnings]
    signalling = status.contacts.get("alarm") or status.contacts.get("confirmed")
    if status.modes:  # a wiring test or a replay can signal all the same
        contacts = "signalling for a test" if signalling else "held off"
        lines.insert(0, f"{status.arming}. The alarm contacts are {contacts}.")
    if alarm:
        event, item = alarm
        more = f" · {alarms} alarms in five minutes" * (alarms > 1)
        lines.insert(0, f"{item.when} · {item.where}{more}")
        if not event.test:
            confirmed = "CONFIRMED " * status.contacts.get("confirmed", False)
            return Banner("alarm", f"{confirmed}ALARM: {event.label}", lines)
        return Banner("fault" if faults else "warning", f"Test alarm: {event.label}", lines)
    if signalling:
        return Banner("alarm", "ALARM contact signalling", ["It is latched or under test.", *lines])
    if faults or not status.listening:
        return Banner("fault", "FAULT" if status.listening else "FAULT: not hearing", lines)
    if status.modes:
        return Banner("warning", "Listening, but not armed", lines)
    title = "Listening, with a warning" if lines else "Listening"
    return Banner("warning" if lines else "ok", title, lines or ["Armed, with no alarm or fault."])


def _facts(status: Status) -> list[tuple[str, str]]:
    contacts = ", ".join(
        f"{name} {'SIGNALLING' if signalling else 'clear'}"
        for name, signalling in status.contacts.items()
    )
    labels = ", ".join(status.alarm_labels) or "nothing"
    dropped = [f"{count} dropped by {name}" for name, count in status.dropped.items() if count]
    facts = [
        ("Contacts", contacts or "none are wired"),
        *((camera.name, camera.words) for camera in status.cameras),
        ("Alarms on", labels + " (outside opening hours)" * status.closed),
        ("Model", status.model),
        ("Clock", f"{status.clock}, so times may be wrong" * (status.clock != "set")),
        ("Recording", f"audio, for {length(status.recording_s)} more" * (status.recording_s > 0)),
        ("Losses", ", ".join([f"{status.gaps} gaps in the audio"] * (status.gaps > 0) + dropped)),
    ]
    return [(name, value) for name, value in facts if value]
