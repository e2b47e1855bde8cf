"""`earshot trial`."""

import argparse

from edge.cli.site_option import add_site_option
from edge.cli.times import parse_time
from edge.errors import EarshotError
from edge.listen.client import Client
from edge.listen.status import LONGEST_TRIAL_S
from edge.site import load_site


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--until", metavar="YYYY-MM-DD", help="the trial's last day")
    choice.add_argument("--end", action="store_true", help="end the trial now")


def run(arguments: argparse.Namespace) -> None:
    client = Client(arguments.config)
    if arguments.end:
        client.set_mode("trial", 0)
    else:
        site, now = load_site(arguments.config), client.status().time
        end = parse_time(arguments.until, site.rules.zone(), now, closing=True)
        if not 0 < (left_s := end.timestamp() - now.timestamp()) <= LONGEST_TRIAL_S:
            raise EarshotError(f"--until must be within 31 days from today, which is {now:%F}")
        client.set_mode("trial", left_s)
        if site.journal:
            print("`earshot events --alarm` lists what would have alarmed.")
        else:
            print("With no `[journal]`, only the listener's own output shows what would alarm.")
    print(client.status().arming)
