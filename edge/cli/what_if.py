"""`earshot what-if`: the journal's events, ruled on again by the site file as it is now."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from datetime import datetime, timedelta, timezone

from msgspec.structs import replace

from edge.cli.site_option import add_site_option
from edge.cli.times import add_span_options, span
from edge.decide.rules import policy, ruled
from edge.errors import EarshotError
from edge.formats import one_line
from edge.journal.entries import StoredEvent
from edge.journal.reader import Reader
from edge.records import Event, eased
from edge.site import Site, load_site

USUAL_SPAN = timedelta(weeks=4)
MOST_LISTED = 200


def configure(parser: ArgumentParser) -> None:
    add_site_option(parser)
    add_span_options(parser)


def run(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    if site.boxes:
        raise EarshotError("a hub follows its boxes' alarms; run this on each box")
    start, end = span(arguments, site)
    start = start or (end or datetime.now(timezone.utc)) - USUAL_SPAN
    counts: Counter[str] = Counter()
    for event in Reader(site).events(start, end):
        if event.drill:
            continue
        counts["alarms"] += event.alarm
        if event.threshold is None:
            counts["unknown"] += 1
        elif (again := ruled_again(event, site)).alarm != event.alarm:
            change = "gained" if again.alarm else "lost"
            counts.update([change, f"{change} {event.mark}"])
            if counts["lost"] + counts["gained"] <= MOST_LISTED:
                mark = f"; marked {event.mark}" if event.mark else ""
                when = f"{site.local(event.time):%F %T}"
                print(one_line(f"{when}  {change:6}  {event.name}  {again.reason}{mark}"))
    print(
        f"Since {site.local(start):%F %R}: {counts['alarms']} alarms. These settings would lose"
        f" {counts['lost']} ({counts['lost false']} marked false, {counts['lost true']} marked"
        f" true) and gain {counts['gained']}."
    )
    if counts["lost"] + counts["gained"] > MOST_LISTED:
        print(f"Only the first {MOST_LISTED} are listed.")
    if counts["unknown"]:
        print(f"{counts['unknown']} events were stored without their thresholds, and are left out.")


def ruled_again(event: StoredEvent, site: Site) -> Event:
    assert event.threshold is not None
    steps = site.rules.sensitivity.get(event.label, 0.0)
    steps = max(steps, 0.0) if event.beyond_doubt else steps
    threshold = eased(event.threshold, steps - event.sensitivity)
    labels = policy(site.rules, event.time if event.clock == "set" else None).alarm
    return ruled(replace(event, threshold=threshold), event.score >= threshold, labels, site.zones)
