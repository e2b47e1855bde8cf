"""A dossier as one page that works offline."""

from collections.abc import Sequence
from typing import TypeVar

import tomlkit
from msgspec.structs import replace

from edge import __version__
from edge.journal.settings import public_settings
from edge.view.dossier import MOST_EVENTS, MOST_LINES, MOST_THREATS, Dossier
from edge.view.pages import render
from edge.view.scene import Banner, Item, counted, plan_of

TOP_SCORES = 4
Line = TypeVar("Line")


def report_page(dossier: Dossier, command: str) -> bytes:
    items, plan = dossier.items(), plan_of(dossier.site)
    threats = [
        (
            dossier.describe(kept.event, kept.at_s),
            sorted(kept.event.scores.items(), key=lambda pair: -pair[1])[:TOP_SCORES],
            dossier.exhibit_of(kept.event),
        )
        for kept in dossier.threats()
    ]
    data = {
        "plan": plan,
        "events": items,
        "duration_s": dossier.duration_s,
        "offsets": dossier.offsets,
        "levels": [trace.pack() for trace in dossier.levels],
        "threshold": dossier.threshold.pack(),
        "peak_valley": dossier.peak_valley.pack(),
        "gaps": sorted(dossier.gaps, key=lambda gap: -gap[1])[:MOST_LINES],
        "hours": {"first_s": dossier.first_hour_s, "counts": dossier.counts_by_hour()},
        "exhibits": [exhibit and replace(exhibit, mp3=b"") for _, _, exhibit in threats],
    }
    return render(
        "report",
        data,
        source=dossier,
        plan=plan,
        banner=_banner(dossier, items),
        caveats=_left_out(dossier) + _first(dossier.caveats, 12, "And more of the kind."),
        located=any(item.azimuth_deg is not None for item in items)
        or (plan.sensor_m and not dossier.why_no_bearing),
        threats=threats,
        log=_first(dossier.log, MOST_LINES, ("", f"The first {MOST_LINES} are listed.")),
        facts=[
            ("Made by", f"Earshot {__version__}"),
            ("Command", command),
            *_first(dossier.facts, MOST_LINES, ("", "More files are not listed.")),
        ],
        settings=tomlkit.dumps(public_settings(dossier.site)),
    )


def _banner(dossier: Dossier, items: list[Item]) -> Banner:
    tally, alarms = dossier.tally, dossier.alarms.total()
    unsure = tally["threats"] - tally["tests"] - alarms
    others = [
        f"{counted(tally['events'], 'sound')} stood out from the background.",
        f"{counted(tally['tests'], 'test alarm')}, raised while the box was not armed."
        * (tally["tests"] > 0),
        f"{counted(unsure, 'possible threat')} raised no alarm." * (unsure > 0),
    ]
    rest = " ".join(filter(None, others))
    if dossier.gaps and not (tally["events"] or len(dossier.levels[0])):
        return Banner("warning", "Nothing was recorded", ["This says nothing about the room."])
    if not alarms:
        doubt = tally["threats"] or dossier.caveats
        title = "Test alarms only" if tally["tests"] else "No alarm"  # a trial can hear a real raid
        return Banner("warning" if doubt else "ok", title, [rest])
    kinds = ", ".join(f"{label} × {count:,}" for label, count in dossier.alarms.most_common())
    first = next(item for item in items if item.call == "ALARM.")
    lead = f"{'First: ' * (alarms > 1)}{first.label.capitalize()} at {first.when}, {first.where}."
    return Banner("alarm", f"{counted(alarms, 'alarm')}: {kinds}", [f"{lead} {rest}"])


def _left_out(dossier: Dossier) -> list[str]:
    limits = [
        (MOST_THREATS, dossier.tally["threats"], "threats have a section of their own"),
        (MOST_EVENTS, dossier.tally["events"], "events are drawn and listed"),
    ]
    return [
        f"Only {most:,} of the {count:,} {what}, the gravest and earliest first. "
        "Report on a shorter stretch to see the rest."
        for most, count, what in limits
        if count > most
    ]


def _first(lines: Sequence[Line], most: int, more: Line) -> list[Line]:
    return [*lines[:most], more] if len(lines) > most else [*lines]
