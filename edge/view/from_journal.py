"""A report's data from a span of the journal, and from whatever audio the site stored."""

import heapq
import shlex
from collections import Counter, defaultdict
from datetime import datetime, timedelta, timezone
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from edge.errors import EarshotError
from edge.journal.entries import Minute, Note, StoredEvent
from edge.journal.reader import Reader
from edge.journal.settings import public_settings
from edge.records import Event
from edge.site import Site
from edge.view.coverage import Coverage
from edge.view.from_files import add_stored_files
from edge.view.report import report_page
from edge.view.report_data import MOST_LINES, ReportData
from edge.view.series import LevelSeries
from edge.view.wording import PageEvent, counted, describe_stored, length, local_s, sentence, stamp

LONGEST_SPAN = timedelta(days=92)
MINUTE_STEP_S = 30.0  # minutes begin at any second, and a finer grid keeps them in place
FAULTS_NAMED = 3  # under the headline; the log has them all


def journal_report(site: Site, site_file: Path, start: datetime, end: datetime | None) -> bytes:
    # The future holds nothing, but a copied journal may be ahead of this machine's clock.
    now = datetime.now(timezone.utc)
    reader = Reader(site)
    last = reader.last_time() or now
    latest = last + timedelta(minutes=1) if last > now else now
    if end and end > latest and any(reader.events(max(start, latest), end, last=1)):
        latest = end  # the box's clock was ahead, and has since been put back
    start, end = start.replace(microsecond=0), min(end or latest, latest)
    end += timedelta(microseconds=-end.microsecond % 10**6)
    if start >= end:
        raise EarshotError("that span has not begun yet")
    if end - start > LONGEST_SPAN:
        raise EarshotError(f"a report covers {LONGEST_SPAN.days} days at most; narrow the span")
    first, final = (site.local(time).isoformat(" ") for time in (start, end))
    options = ["--config", site_file.name, "--from", first, "--to", final, "-o", "report.html"]
    data = _gather(site, start, end, since_end_s=max(0, (latest - end).total_seconds()))
    return report_page(data, shlex.join(["earshot", "report", *options]), site)


def _gather(site: Site, start: datetime, end: datetime, since_end_s: float) -> ReportData:
    reader, duration_s = Reader(site), (end - start).total_seconds()
    first_hour_s = -(local_s(start, site) % 3600)
    offsets = _offsets(site, start, np.arange(first_hour_s, duration_s, 1800).tolist())
    dated = site.local(start).date() != site.local(end - timedelta(microseconds=1)).date()
    # Across a change of the clocks an hour may come twice.
    form = "%Y-%m-%d " * dated + "%H:%M:%S.{ms:03}" + " %Z" * (len(offsets) > 1)
    data = ReportData(
        settings=[],
        title=site.name,
        subtitle=f"{stamp(start, site)} to {stamp(end, site)}",
        levels=[LevelSeries(MINUTE_STEP_S)],
        threshold=LevelSeries(MINUTE_STEP_S),
        peak_valley=LevelSeries(MINUTE_STEP_S),
        describe=partial(_describe, reader, site, form),
        resolution="each minute's peak",
        duration_s=duration_s,
        offsets=offsets,
        first_hour_s=first_hour_s,
        facts=[("Journal", reader.settings.path.name)],
    )
    minutes = sorted(reader.minutes(start - timedelta(minutes=3), end), key=lambda m: m.time)
    notes = reader.notes(start, end)
    standing = reader.notes_in_force(start)
    coverage = Coverage(start, duration_s, minutes, [*standing, *notes])
    _add_events(data, coverage, reader, start, end)
    _add_minutes(data, minutes, start)
    _add_notes(data, site, standing, notes)
    _add_settings(data, site, reader, start, end)
    add_stored_files(data, coverage, reader, start, end)
    _add_coverage(data, coverage, since_end_s)
    if (pruned := reader.pruned_until()) and pruned > start:
        data.caveats.append(
            f"To keep to its cap, the journal has dropped rows from before {stamp(pruned, site)}: "
            "everyday sounds first, alarms last."
        )
    if len(data.levels) > 1:
        data.resolution += ", or each 125 ms where audio was stored"
    return data


def _offsets(site: Site, start: datetime, times_s: list[float]) -> list[tuple[float, float]]:
    offsets: list[tuple[float, float]] = []
    for at_s in times_s:
        offset_s = round(local_s(start + timedelta(seconds=at_s), site) - at_s, 3)
        if not offsets or offset_s != offsets[-1][1]:
            offsets.append((at_s, offset_s))
    return offsets


def _describe(
    reader: Reader, today: Site, form: str, event: Event, then: Site, at_s: float
) -> PageEvent:
    assert isinstance(event, StoredEvent)
    time = today.local(event.time)
    when = time.strftime(form.format(ms=time.microsecond // 1000))
    return describe_stored(event, then, at_s, when, reader.marks(event.name) if event.mark else [])


def _add_events(
    data: ReportData, coverage: Coverage, reader: Reader, start: datetime, end: datetime
) -> None:
    models = set()
    for event in reader.events(start, end):
        data.add(event, at_s := (event.time - start).total_seconds())
        if not event.drill:
            coverage.add(at_s, at_s + event.length_s)
        models.add(event.model)
    clipped, doubtful = data.counts["clipped"], data.counts["doubtful times"]
    data.facts += [
        ("Model", ", ".join(sorted(models)) or "no event names one"),
        ("Verifier", ", ".join(sorted(data.verifiers)) or "no event names one"),
        ("Clipping", f"in {counted(clipped, 'event')}" if clipped else "in no event"),
    ]
    if clipped:
        data.caveats.append(f"{counted(clipped, 'event')} clipped, so those levels read low.")
    if doubtful:
        data.caveats.append(
            f"The clock was unset or stepped for {counted(doubtful, 'event')}: doubt those times."
        )


def _add_minutes(data: ReportData, minutes: list[Minute], start: datetime) -> None:
    charts = data.levels[0], data.threshold, data.peak_valley
    for minute in minutes:
        values_db = minute.peak_dbfs, minute.threshold_dbfs, minute.peak_valley_threshold_db
        lasting_s = minute.heard_s * 2 / 3  # to the last step that is mostly its own
        for series, value_db in zip(charts, values_db, strict=True):
            if value_db is not None:
                series.add((minute.time - start).total_seconds(), value_db, lasting_s)


def _add_notes(data: ReportData, site: Site, standing: list[Note], notes: list[Note]) -> None:
    # An overloaded box notes several gaps a second. They must not push other notes off the list.
    every = [*standing, *notes]
    listed = heapq.nsmallest(MOST_LINES, enumerate(every), key=lambda pair: pair[1].kind == "gap")
    for _, note in sorted(listed):
        lost = f" ({length(note.lost_s)} lost)" if note.lost_s else ""
        data.log.append((stamp(note.time, site), sentence(f"{note.kind}: {note.text}{lost}")))
    if more := len(every) - len(listed):
        data.log.append(
            ("", f"{more:,} more are not listed; `earshot events --notes` has them all.")
        )
    kinds = Counter(note.kind for note in notes)
    data.facts.append(("Gaps", f"{kinds['gap'] or 'none'} noted"))
    for kind, what in ("gap", "gap"), ("journal", "journal error"):
        if kinds[kind]:
            data.caveats.append(f"The box noted {counted(kinds[kind], what)}; see the list below.")
    if holds := dict.fromkeys(note.text for note in every if note.disarms):
        data.caveats.append(
            f"For some or all of this span the box was not armed: {'; '.join(holds)}."
        )


def _add_settings(
    data: ReportData, site: Site, reader: Reader, start: datetime, end: datetime
) -> None:
    noted = reader.sites(start, end)
    data.settings = [(max(0, (time - start).total_seconds()), then) for time, then in noted]
    first_s = min((kept.at_s for kept in data.events()), default=data.duration_s)
    if not noted or first_s < data.settings[0][0]:
        data.settings.insert(0, (0, site))
        until = f" before {stamp(noted[0][0], site)}" if noted else ""
        data.facts.append(("Settings", f"today's: the journal has none for this span{until}"))
        if first_s < data.duration_s:
            data.caveats.append(
                f"The journal has no settings for the events{until}, so today's room, zones and "
                "calibration are used. They may have changed."
            )
    for (_, old), (time, new) in pairwise(noted):
        before, after = public_settings(old), public_settings(new)
        changed = ", ".join(key for key in after | before if before.get(key) != after.get(key))
        data.caveats.append(f"The settings changed at {stamp(time, site)}: {changed}.")


def _add_coverage(data: ReportData, coverage: Coverage, since_end_s: float) -> None:
    data.gaps, data.unwritten_s = coverage.gaps(since_end_s)
    faults = coverage.faults()
    data.faults = [span for note, span in faults if note.may_deafen]
    data.facts.append(("Faults", f"{len(faults) or 'none'} noted"))
    lasted_s: defaultdict[str, float] = defaultdict(float)
    for note, (from_s, to_s) in faults:
        lasted_s[note.text] += to_s - from_s
    longest = sorted(lasted_s, key=lambda text: -lasted_s[text])[:FAULTS_NAMED]
    leading = [sentence(f"FAULT for {length(lasted_s[text])}: {text}") for text in longest]
    if others := len(lasted_s) - len(longest):
        leading.append(f"{counted(others, 'shorter fault')} too; see the list below.")
    if data.gaps:
        leading.append(
            f"For {length(sum(to_s - from_s for from_s, to_s in data.gaps))} of this span, hatched "
            "on the timeline, the box was not listening, or its rows are gone."
        )
    data.caveats[:0] = leading
