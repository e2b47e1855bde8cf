"""The `earshot` command. Each subcommand is a module here with `configure` and `run`."""

import argparse
import importlib
import logging
import os
import sys
import warnings
from collections.abc import Callable

from edge import __version__
from edge.errors import EarshotError

COMMANDS = {
    "demo": "play a synthetic hold-up through the real pipeline",
    "analyze": "find the events in recordings",
    "run": "listen, and drive the relay, cameras and broker",
    "hub": "join the boxes of one building",
    "status": "show the listener's health",
    "init": "write a site file",
    "check": "try everything in a site file without tripping the alarm",
    "reload": "have the listener take up an edited site file",
    "calibrate": "fit the sensor's orientation and level, or a camera's aim",
    "commission": "lead an installer from the check to the handover record",
    "walk-test": "prove coverage and camera aim with claps",
    "self-test": "play the loudspeaker's signal now, and compare it with commissioning",
    "trial": "log what would alarm, with the contacts held off",
    "arm": "end any trial, walk test or calibration hold",
    "test-alarm": "signal the alarm contacts to prove the wiring",
    "drill": "send a marked synthetic shot through recognition and every output",
    "events": "search the journal",
    "mark": "record an alarm as true, false or a drill",
    "what-if": "show what an edited site file would have done to recent alarms",
    "record": "capture an ordinary day for site adaptation",
    "export": "pack an incident as evidence",
    "verify": "check an evidence pack and its signature",
    "report": "write a forensic report as one page",
    "serve": "serve the live view and the review pages",
    "model": "show, install, adapt or roll back the model; fetch the verifier",
    "benchmark": "measure this machine's headroom",
}


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    if argv is None:
        _prepare_process()
    arguments = parse(words)
    return run_politely(arguments.run, arguments)


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="earshot", description="Hears gunshots and screams, and finds their direction."
    )
    parser.add_argument("--version", action="version", version=f"earshot {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # importing only the chosen command keeps start-up short
            module = importlib.import_module(f"edge.cli.{name.replace('-', '_')}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(words)


def _prepare_process() -> None:
    """What only a process that is wholly ours may do. It must come before numpy loads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny; idle threads spin
    # JetPack 6 has only Python 3.10, so its users could do nothing about this.
    warnings.filterwarnings("ignore", "ai-edge-litert support for Python", FutureWarning)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]


def run_politely(
    run: Callable[[argparse.Namespace], int | None], arguments: argparse.Namespace
) -> int:
    """The exit status of a command, whose errors become one line on standard error."""
    logging.basicConfig(format="earshot: %(message)s", level=logging.WARNING)
    for package in ("edge", "tools"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        return run(arguments) or 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (EarshotError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        print(f"earshot: {cause}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
