"""`earshot trial`."""

import argparse

from edge.cli.site_option import add_site_option
from edge.cli.times import parse_time
from edge.errors import EarshotError
from edge.install.questions import confirm
from edge.listen.client import Client
from edge.listen.status import LONGEST_TRIAL_S
from edge.site import load_site


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--until", metavar="YYYY-MM-DD", help="the trial's last day")
    choice.add_argument("--end", action="store_true", help="end the trial now")
    parser.add_argument("--yes", action="store_true", help="do not ask before disarming the box")


def run(arguments: argparse.Namespace) -> None:
    client = Client(arguments.config)
    if arguments.end:
        client.set_mode("trial", 0)
    else:
        site, now = load_site(arguments.config), client.status().time
        end = parse_time(arguments.until, site.rules.zone(), now, closing=True)
        if not 0 < end.timestamp() - now.timestamp() <= LONGEST_TRIAL_S:
            raise EarshotError(f"--until must be within 31 days of today, which is {now:%F}")
        question = (
            f"Until {site.local(end):%F %R} no shot will call anyone, and FAULT will signal."
            " Have the site and its monitoring centre agreed?"
        )
        if not (arguments.yes or confirm(question, "no")):
            raise EarshotError("no trial was started")
        client.set_mode("trial", max(end.timestamp() - client.status().time.timestamp(), 0))
        if site.journal:
            print("`earshot events --alarm` lists what would have alarmed.")
        else:
            print("With no `[journal]`, only the listener's own output shows what would alarm.")
    print(client.status().arming)
