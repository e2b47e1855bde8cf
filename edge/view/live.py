"""The listener's status as the live view shows it."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from edge.listen.status import Status
from edge.records import Event
from edge.site import Site
from edge.view.plan import plan_of
from edge.view.series import LevelSeries
from edge.view.wording import (
    Banner,
    PageEvent,
    counted,
    describe,
    is_threat,
    length,
    local_s,
    sentence,
)

MAPPED_S = 300  # a guard may have looked away
OTHER_SOUNDS = 12  # on one page


def snapshot(site: Site, status: Status) -> dict[str, object]:
    level, threshold = LevelSeries(0.125), LevelSeries(0.125)
    for span in status.levels if status.listening else ():
        level.add(span.start_s, span.level_dbfs)
        threshold.add(span.start_s, span.threshold_dbfs)
    standing = status.alarm.events if status.alarm and not status.alarm.test else []
    pairs = [(event, _item(event, site, status)) for event in status.events]
    tests = [i for e, i in pairs if e.alarm and e.test and _age_s(e, status) < MAPPED_S]
    alarms = [item for event, item in pairs if event.name in standing] if standing else tests
    mapped = [i for e, i in pairs if e.name in standing or _age_s(e, status) < MAPPED_S]
    # As with the cameras, a shot keeps the focus when a scream follows it.
    gravest = max(reversed(alarms), key=lambda item: item.label == "gunshot", default=None)
    focus = gravest or max(reversed(mapped), key=lambda item: item.threat, default=None)
    others = [(event, item) for event, item in pairs if not is_threat(event)][-OTHER_SOUNDS:]
    return {
        "banner": _banner(status, gravest, len(standing or alarms)),
        "facts": _facts(status),
        "plan": plan_of(site),
        "aims": [camera.aim if camera.connected else None for camera in status.cameras],
        "troubled": {box.name: box.state for box in status.boxes if box.state != "ok"},
        "threats": [item for event, item in pairs if is_threat(event)],
        "others": [item for _, item in others],
        "others_from": _time_of(others[0][0], status) if others else status.time,
        "mapped": mapped,
        "focus": focus and focus.at_s,
        "level": level.pack(),
        "threshold": threshold.pack(),
        "full_scale_db_spl": site.sensor.full_scale_db_spl,
        "listening": status.listening,
        "now_s": status.elapsed_s,
        "offset_s": local_s(status.time, site) - status.elapsed_s,
    }


def _item(event: Event, site: Site, status: Status) -> PageEvent:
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


def _banner(status: Status, gravest: PageEvent | None, alarms: int) -> Banner:
    """The gravest present state makes the headline, and none of the others is hidden by it."""
    alarm = status.alarm
    signalling = [name for name in ("confirmed", "alarm") if _signals(status, name)]
    lines = [sentence(f"Fault: {fault}") for fault in status.faults]
    lines += map(sentence, status.warnings)
    if status.modes:  # a wiring test or a replay can signal all the same
        contacts = "signalling for a test" if signalling else "held off"
        lines.insert(0, f"{status.arming}. The alarm contacts are {contacts}.")
    what, detail = "", ""
    if gravest:
        more = f" · {counted(alarms, 'alarm')}" * (alarms > 1)
        what, detail = f": {gravest.label}", f"{gravest.when} · {gravest.where}{more}"
    if alarm and not alarm.test:
        return Banner("alarm", f"{'CONFIRMED ' * alarm.confirmed}ALARM{what}", [detail, *lines])
    earlier = [f"Test alarm{what} at {detail}"] if gravest else []
    if signalling:
        title = f"{signalling[0].upper()} contact signalling"
        return Banner("alarm", title, ["It is latched or under test.", *lines, *earlier])
    if gravest and status.modes and status.listening:
        return Banner(
            "fault" if status.faults else "warning", f"Test alarm{what}", [detail, *lines]
        )
    if status.faults or not status.listening:
        title = "FAULT" if status.listening else "FAULT: not hearing"
        return Banner("fault", title, lines + earlier)
    if status.modes:
        return Banner("warning", "Listening, but not armed", lines)
    if lines:
        return Banner("warning", "Listening, with a warning", lines + earlier)
    return Banner("ok", "Listening", ["Armed, with no fault and no standing alarm.", *earlier])


def _signals(status: Status, contact: str) -> bool:
    return contact in status.wired and status.contacts.get(contact, False)


def _facts(status: Status) -> list[tuple[str, str]]:
    def listed(parts: Iterable[str]) -> str:
        return ", ".join(filter(None, parts))

    contacts = listed(
        f"{name} {'SIGNALLING' if signalling else 'clear'}"
        if name in status.wired
        else f"{name} not wired"
        for name, signalling in status.contacts.items()
    )
    losses = [f"{status.gaps} gaps in the audio" * (status.gaps > 0)]
    losses += [f"{count} dropped by {name}" for name, count in status.dropped.items() if count]
    facts = [
        ("Contacts", contacts if status.wired else "none is wired"),
        *((box.name, "listening" if box.state == "ok" else box.detail) for box in status.boxes),
        *((camera.name, camera.words) for camera in status.cameras),
        ("Alarms on", listed([*status.alarm_labels, "outside opening hours" * status.closed])),
        ("Model", status.model),
        ("Clock", f"{status.clock}, so times may be wrong" * (status.clock != "set")),
        ("Recording", f"audio, for {length(status.recording_s)} more" * (status.recording_s > 0)),
        ("Losses", listed(losses)),
    ]
    return [(name, value) for name, value in facts if value]
