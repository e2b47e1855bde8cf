"""`earshot walk-test`."""

import argparse
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from edge.cli.site_option import add_site_option
from edge.formats import Row, write_table
from edge.listen.client import Client, NotRunning
from edge.listen.status import LONGEST_TEST_S, Status
from edge.records import Event

POLL_S = 0.3
CAMERA_S = 1.5  # how long a sound's row waits to say what the cameras did


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument("--detach", action="store_true", help="start it, and return at once")
    parser.add_argument("--end", action="store_true", help="end a walk test that is in progress")


def run(arguments: argparse.Namespace) -> None:
    client = Client(arguments.config)
    if arguments.end:
        client.set_mode("walk test", 0)
    elif arguments.detach:
        client.set_mode("walk test", LONGEST_TEST_S)
    else:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        watch(client)
    print(client.status().arming)


def watch(client: Client) -> list[Event]:
    """Run a walk test until Ctrl-C or its end. Prints each sound heard, and returns them."""
    heard: list[Event] = []
    earlier = {event.name for event in client.status().events}
    with client.holding("walk test"):
        print("Walk test: the alarm contacts are held off, and the cameras turn to every sound.")
        print("Clap from each part of the room. Ctrl-C ends the test.", flush=True)
        with suppress(KeyboardInterrupt):
            write_table(_rows(client, earlier, heard), sys.stdout)
    return heard


def _rows(client: Client, shown: set[str], heard: list[Event]) -> Iterator[Row]:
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
                heard.append(event)
                yield status.localised(event), _findings(event, status)
                sys.stdout.flush()


def _findings(event: Event, status: Status) -> dict[str, str]:
    over = status.levels and event.level_dbfs - status.levels[-1].threshold_dbfs
    actions = [f"{o.output}: {o.action}" for o in status.outcomes if o.event_id == event.id]
    return {"over threshold": f"{over:+.0f} dB" if over else "-", "outputs": "; ".join(actions)}
