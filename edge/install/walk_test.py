"""The walk test: each sound as the listener hears it, and how much of the room they cover."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edge.formats import Row, write_table
from edge.install.coverage import WalkCoverage, named
from edge.listen.client import Client, NotRunning
from edge.listen.status import Status
from edge.records import Event
from edge.site import load_site

POLL_S = 0.3
CAMERA_S = 1.5  # how long a sound's row waits to say what the cameras did


def walk_test(site_file: Path, *, until_covered: bool = False) -> WalkCoverage:
    """Runs until Ctrl-C, or until the listener ends the test."""
    client, coverage = Client(site_file), WalkCoverage(load_site(site_file))
    earlier = {event.name for event in client.status().events}

    def rows() -> Iterator[Row]:
        for event, status in _sounds(client, earlier):
            yield status.localised(event), _columns(event, status, coverage)
            sys.stdout.flush()
            if until_covered and coverage.places and not coverage.missed:
                return

    with client.holding("walk test"):
        print("Walk test: the alarm contacts are held off, and the cameras turn to every sound.")
        where = f"at x, y = {named(*coverage.places)}" if coverage.places else "all round the room"
        print(f"Clap {where}. Ctrl-C ends the test.", flush=True)
        with suppress(KeyboardInterrupt):
            write_table(rows(), sys.stdout)
    print(f"\n{coverage}")
    return coverage


def _sounds(client: Client, shown: set[str]) -> Iterator[tuple[Event, Status]]:
    testing = True
    while testing:
        time.sleep(POLL_S)
        try:
            status = client.status()
        except NotRunning:  # the test lasts across a restart
            continue
        testing = not status.model or any(mode.name == "walk test" for mode in status.modes)
        for event in status.events:
            settled = not status.cameras or status.elapsed_s > event.decided_s + CAMERA_S
            if event.name not in shown and (settled or not testing):
                shown.add(event.name)
                yield event, status


def _columns(event: Event, status: Status, coverage: WalkCoverage) -> dict[str, str]:
    margin_db = event.level_dbfs - status.levels[-1].threshold_dbfs if status.levels else 0.0
    place = coverage.add(event)
    actions = [f"{o.output}: {o.action}" for o in status.outcomes if o.event_id == event.id]
    return {
        "over threshold": f"{margin_db:+.0f} dB",
        "place proved": named(place) if place else "-",
        "outputs": "; ".join(actions),
    }
