"""A report's contents from a span of the journal, and from whatever audio the site stored."""

from datetime import datetime, timedelta
from functools import partial

import numpy as np

from edge.errors import EarshotError
from edge.journal.entries import StoredEvent
from edge.journal.reader import Reader
from edge.records import Event
from edge.site import Site
from edge.view.dossier import Dossier
from edge.view.scene import Item, counted, describe, length, local_s, sentence
from edge.view.stored_audio import add_stored_audio
from edge.view.trace import Trace

LONGEST_SPAN = timedelta(days=92)
UNHEARD_S = 100  # the listener may not have written its latest minute yet
MINUTE_STEP_S = 30.0  # minutes begin at any second, and a finer grid keeps them in place


def from_journal(site: Site, start: datetime, end: datetime) -> Dossier:
    if end - start > LONGEST_SPAN:
        raise EarshotError(f"a report covers {LONGEST_SPAN.days} days at most; narrow the span")
    reader, duration_s = Reader(site), (end - start).total_seconds()
    first_hour_s = -(local_s(start, site) % 3600)
    offsets = _offsets(site, start, np.arange(first_hour_s, duration_s, 1800).tolist())
    dated = site.local(start).date() != site.local(end - timedelta(microseconds=1)).date()
    # Across a change of the clocks an hour may come twice.
    form = "%Y-%m-%d " * dated + "%H:%M:%S.{ms:03}" + " %Z" * (len(offsets) > 1)
    dossier = Dossier(
        site=site,
        title=site.name,
        subtitle=" to ".join(f"{site.local(time):%Y-%m-%d %H:%M:%S %Z}" for time in (start, end)),
        levels=[Trace(MINUTE_STEP_S)],
        threshold=Trace(MINUTE_STEP_S),
        peak_valley=Trace(MINUTE_STEP_S),
        describe=partial(_describe, site, form),
        resolution="each minute's peak",
        duration_s=duration_s,
        offsets=offsets,
        first_hour_s=first_hour_s,
        facts=[("Journal", reader.settings.path.name)],
    )
    _add_events(dossier, reader, start, end)
    _add_minutes(dossier, reader, start, end)
    _add_notes(dossier, reader, start, end)
    add_stored_audio(dossier, reader, start, end)
    if len(dossier.levels) > 1:
        dossier.resolution += ", or each 125 ms where audio was stored"
    return dossier


def _offsets(site: Site, start: datetime, times_s: list[float]) -> list[tuple[float, float]]:
    offsets: list[tuple[float, float]] = []
    for at_s in times_s:
        offset_s = round(local_s(start + timedelta(seconds=at_s), site) - at_s, 3)
        if not offsets or offset_s != offsets[-1][1]:
            offsets.append((at_s, offset_s))
    return offsets


def _describe(site: Site, form: str, entry: Event, at_s: float) -> Item:
    assert isinstance(entry, StoredEvent)
    time = site.local(entry.time)
    remarks = [f"{done.output}: {done.action}" for done in entry.outcomes]
    remarks += [f"marked {entry.mark}" * bool(entry.mark), f"event {entry.name}" * entry.alarm]
    when = time.strftime(form.format(ms=time.microsecond // 1000))
    return describe(entry, site, at_s, when, remarks)


def _add_events(dossier: Dossier, reader: Reader, start: datetime, end: datetime) -> None:
    models = set()
    for entry in reader.events(start, end):
        dossier.add(entry, (entry.time - start).total_seconds())
        models.add(entry.model)
    clipped, doubtful = dossier.tally["clipped"], dossier.tally["doubtful times"]
    dossier.facts += [
        ("Model", ", ".join(sorted(models)) or "no event names one"),
        ("Clipping", f"in {counted(clipped, 'event')}" if clipped else "in no event"),
    ]
    if clipped:
        dossier.caveats.append(f"{counted(clipped, 'event')} clipped, so those levels read low.")
    if doubtful:
        dossier.caveats.append(
            f"The clock was unset or stepped for {counted(doubtful, 'event')}: doubt those times."
        )


def _add_minutes(dossier: Dossier, reader: Reader, start: datetime, end: datetime) -> None:
    heard_to_s = 0.0
    for minute in sorted(reader.minutes(start - timedelta(minutes=1), end), key=lambda m: m.time):
        from_s = (minute.time - start).total_seconds()
        lasting_s = minute.heard_s * 2 / 3  # to the last step that is mostly its own
        dossier.levels[0].add(from_s, minute.peak_dbfs, lasting_s)
        dossier.threshold.add(from_s, minute.threshold_dbfs, lasting_s)
        dossier.peak_valley.add(from_s, minute.peak_valley_threshold_db, lasting_s)
        if from_s - heard_to_s > 5:
            dossier.gaps.append((heard_to_s, from_s - heard_to_s))
        heard_to_s = max(heard_to_s, from_s + minute.heard_s)
    if dossier.duration_s - heard_to_s > UNHEARD_S or not heard_to_s:
        dossier.gaps.append((heard_to_s, dossier.duration_s - heard_to_s))
    if dossier.gaps:
        dossier.caveats.append(
            f"For {length(sum(lost_s for _, lost_s in dossier.gaps))} of this span, hatched on the "
            "timeline, there are no levels: the box was not listening, or its rows are gone."
        )


def _add_notes(dossier: Dossier, reader: Reader, start: datetime, end: datetime) -> None:
    notes = reader.notes(start, end)
    for note in notes:
        when = f"{dossier.site.local(note.time):%Y-%m-%d %H:%M:%S}"
        lost = f" ({length(note.lost_s)} lost)" if note.lost_s else ""
        dossier.log.append((when, sentence(f"{note.kind}: {note.text}{lost}")))
    for kind in ("fault", "gap"):
        count = sum(note.kind == kind for note in notes)
        dossier.facts.append((f"{kind.capitalize()}s", f"{count or 'none'} noted"))
        if count:
            dossier.caveats.append(f"The box noted {counted(count, kind)}; see the list below.")
