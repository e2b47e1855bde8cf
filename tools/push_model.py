"""Push a signed model to boxes over SSH or by a USB stick; show their status; roll out a kit."""

import argparse
import sys
from pathlib import Path

if not __package__:  # run as a script, it has tools/ on its path in place of the project
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from edge.cli import run_politely
from edge.cli.model import add_consent_arguments, consent_of
from edge.errors import EarshotError
from edge.update.push import read_limited, write_stick
from edge.update.signatures import signing_key
from tools.appliance.fleet import Fleet
from tools.command import at_least


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (BUNDLE | --status | --kit FOLDER) [HOST ...]"
    parser.add_argument("words", nargs="+", metavar="HOST", help="[USER@]NAME[:PORT]")
    job = parser.add_mutually_exclusive_group()
    job.add_argument("--stick", type=Path, metavar="FOLDER", help="a mounted USB stick")
    job.add_argument("--status", action="store_true", help="only show each box's status")
    job.add_argument("--kit", type=Path, metavar="FOLDER", help="install this kit, as root")
    parser.add_argument(
        "--first", type=at_least(1), default=3, help="boxes that take a kit one by one (default: 3)"
    )
    parser.add_argument(
        "--settle",
        type=at_least(0),
        default=90,
        metavar="SECONDS",
        help="from a kit's installation to the box's check (default: 90)",
    )
    parser.add_argument("--ssh-config", metavar="FILE", help="in place of ~/.ssh/config")
    parser.add_argument("--config", metavar="SITE", help="the site file on the boxes, if unusual")
    add_consent_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    hosts = arguments.words if arguments.status or arguments.kit else arguments.words[1:]
    user = "root" if arguments.kit else "earshot"
    fleet = Fleet(hosts, user=user, ssh_config=arguments.ssh_config, site_file=arguments.config)
    if arguments.status:
        return int(not fleet.show_status())
    if arguments.kit:
        well = fleet.roll_out(arguments.kit, first=arguments.first, settle_s=arguments.settle)
        return int(not well)
    if not hosts and not arguments.stick:
        raise EarshotError("name at least one HOST, or a --stick")
    with Path(arguments.words[0]).open("rb") as file:
        signed = read_limited(file)
    signing_key(signed)  # no box would take it otherwise
    consent = consent_of(arguments)
    if arguments.stick:
        write_stick(arguments.stick, signed, consent)
        print(f"{arguments.stick} is ready; eject it, and plug it into each box for a minute")
    return int(bool(hosts) and not fleet.push_model(signed, consent))


def main(argv: list[str] | None = None) -> int:
    configure(parser := argparse.ArgumentParser(description=__doc__))
    return run_politely(run, parser.parse_intermixed_args(argv))


if __name__ == "__main__":
    sys.exit(main())
