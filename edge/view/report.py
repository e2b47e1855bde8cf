"""A report's data as one page that works offline."""

import tomlkit
from msgspec.structs import replace

from edge import __version__
from edge.journal.settings import public_settings
from edge.site import Site
from edge.view.pages import render
from edge.view.plan import floor_pictures, plan_of
from edge.view.report_data import MOST_EVENTS, MOST_LINES, MOST_THREATS, ReportData, first_lines
from edge.view.wording import Banner, PageEvent, counted, is_real_alarm, length

TOP_SCORES = 4
LEAST_HEARD_S = 0.05
MOST_SETTINGS = 20  # versions printed in full


def report_page(data: ReportData, command: str, site: Site) -> bytes:
    """`site` is today's, whose floor-plan pictures are at hand."""
    events = data.events()
    items = {k.rank: data.describe(k.event, data.site_at(k.at_s), k.at_s) for k in events}
    threats = []
    for number, (rank, _, event) in enumerate(data.threats()):
        items[rank].card = f"threat-{number}"
        scores = sorted(event.scores.items(), key=lambda pair: -pair[1])[:TOP_SCORES]
        threats.append((items[rank], event.name, scores, data.clip_of(event)))
    plans = [plan_of(then, from_s) for from_s, then in data.settings]
    # One axis cannot show two calibrations.
    full_scale_db_spl, *others = {then.sensor.full_scale_db_spl for _, then in data.settings}
    drawn = {
        "plans": plans,
        "pictures": floor_pictures(site),
        "full_scale_db_spl": None if others else full_scale_db_spl,
        "events": list(items.values()),
        "event_count": data.counts["events"],
        "thinned_from_s": min(data.thinned_from_s, data.duration_s + 1),
        "duration_s": data.duration_s,
        "offsets": data.offsets,
        "levels": [series.pack() for series in data.levels],
        "threshold": data.threshold.pack(),
        "peak_valley": data.peak_valley.pack(),
        "gaps": sorted(data.gaps, key=lambda gap: gap[0] - gap[1])[:MOST_LINES],
        "faults": sorted(data.faults, key=lambda fault: fault[0] - fault[1])[:MOST_LINES],
        "hours": {"first_s": data.first_hour_s, "counts": data.counts_by_hour()},
        "clips": [clip and replace(clip, mp3=b"") for *_, clip in threats],
    }
    placed = any(plan.sensors for plan in plans)
    return render(
        "report",
        drawn,
        source=data,
        unit="dB SPL" if drawn["full_scale_db_spl"] else "dBFS",
        banner=_banner(data, next((items[k.rank] for k in events if is_real_alarm(k.event)), None)),
        caveats=_left_out(data) + first_lines(data.caveats, 20, "And more of the kind."),
        placed=placed,
        located=any(item.azimuth_deg is not None for item in items.values())
        or (placed and not data.why_no_bearing),
        threats=threats,
        log=data.log,
        facts=[
            ("Made by", f"Earshot {__version__}"),
            ("Command", command),
            *first_lines(data.facts, MOST_LINES, ("", "More files are not listed.")),
        ],
        settings=[
            (from_s, tomlkit.dumps(public_settings(then)))
            for from_s, then in data.settings[:MOST_SETTINGS]
        ],
    )


def _banner(data: ReportData, first: PageEvent | None) -> Banner:
    """It always says how much was heard, and gives no verdict on what was not."""
    counts, alarms, heard_s = data.counts, data.alarms.total(), data.heard_s
    phrases = [
        ("events", "sound", "stood out from the background"),
        ("tests", "test alarm", "came while the box was not armed, or from a drill"),
        ("dismissed", "alarm", "turned out to be false or a drill, as marked below"),
        ("unsure", "possible threat", "raised no alarm"),
    ]
    span = length(data.duration_s - data.unwritten_s)
    account = [
        f"Heard{' with no fault' * bool(data.faults)}: {length(heard_s)} of {span}.",
        f"The last {length(data.unwritten_s)} may not be in the journal yet."
        * (data.unwritten_s > 0),
        *(f"{counted(counts[key], noun)} {what}." for key, noun, what in phrases if counts[key]),
    ]
    lines = [" ".join(filter(None, account))]
    if first:
        kinds = ", ".join(f"{label} × {count:,}" for label, count in data.alarms.most_common())
        title = f"{counted(alarms, 'alarm')}{', CONFIRMED' * (counts['confirmed'] > 0)}: {kinds}"
        lead = f"{first.label.capitalize()} at {first.when}, {first.where}."
        return Banner("alarm", title, ["First: " * (alarms > 1) + lead, *lines])
    if heard_s < LEAST_HEARD_S:
        cause = "the box was deaf or faulty throughout" if data.faults else "nothing was heard"
        return Banner("fault", f"No verdict: {cause}", ["This says nothing of the room.", *lines])
    title = "Test alarms only" if counts["tests"] else "No alarm"  # a trial can hear a real raid
    if counts["dismissed"]:
        title = f"{counted(counts['dismissed'], 'alarm')}, marked false or a drill"
    if partly := bool(data.gaps or data.faults):
        title += f" in the {length(heard_s)} heard, of {span}"
    return Banner("warning" if partly or counts["threats"] or data.caveats else "ok", title, lines)


def _left_out(data: ReportData) -> list[str]:
    limits = [
        (MOST_THREATS, data.counts["threats"], "threats have a section of their own"),
        (MOST_EVENTS, data.counts["events"], "events are drawn and listed"),
    ]
    return [
        f"Only {most:,} of the {count:,} {what}, the gravest and earliest first. "
        "Report on a shorter stretch to see the rest."
        for most, count, what in limits
        if count > most
    ]
