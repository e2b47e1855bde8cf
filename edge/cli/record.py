"""`earshot record`: have the listener keep an ordinary day, for site adaptation."""

from argparse import ArgumentParser, Namespace
from datetime import timedelta

from edge.cli.site_option import add_site_option
from edge.cli.times import parse_duration_s
from edge.journal.reader import Reader
from edge.listen.client import Client
from edge.site import load_site


def configure(parser: ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("length", nargs="?", help="such as 8h or 30m; 24 hours at most")
    what.add_argument("--stop", action="store_true", help="end a recording early")
    add_site_option(parser)


def run(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    settings, client = Reader(site).settings, Client(arguments.config)
    duration_s = 0.0 if arguments.stop else parse_duration_s(arguments.length)
    before = client.status()
    client.record(duration_s)
    if duration_s:
        until = f"{site.local(before.time + timedelta(seconds=duration_s)):%Y-%m-%d %H:%M:%S}"
        print(f"Recording until {until}, into {settings.audio_folder}. Alarms work as usual.")
        print(f"It holds all that is said, and expires in {settings.audio_expiry_days:g} days.")
    elif before.recording_s:
        print("Stopped the recording.")
    else:
        print("Nothing was being recorded.")
