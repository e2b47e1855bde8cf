"""`earshot calibrate sensor`, `camera` and `loudspeaker`."""

import argparse
from pathlib import Path

from edge.cli.site_option import add_site_option
from edge.errors import EarshotError
from edge.install.camera_calibration import calibrate_camera
from edge.install.loudspeaker_calibration import calibrate_loudspeaker
from edge.install.questions import parse_meter_reading, parse_spot
from edge.install.saving import remember
from edge.install.sensor_calibration import calibrate_bearings, calibrate_level
from edge.site import load_site


def configure(parser: argparse.ArgumentParser) -> None:
    parts = parser.add_subparsers(dest="part", metavar="PART", required=True)
    summary = "fit the sensor's orientation and wiring from claps, or set its level"
    _configure_sensor(parts.add_parser("sensor", help=summary, description=summary))
    summary = "fit a camera's aim from spots centred in its picture"
    _configure_camera(parts.add_parser("camera", help=summary, description=summary))
    summary = "measure the level and bearing with which the self-test is compared"
    add_site_option(parts.add_parser("loudspeaker", help=summary, description=summary))


def run(arguments: argparse.Namespace) -> None:
    if arguments.part == "loudspeaker":
        calibrate_loudspeaker(arguments.config)
    else:
        (_run_sensor if arguments.part == "sensor" else _run_camera)(arguments)


def _configure_sensor(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument(
        "--spot",
        action="append",
        default=[],
        metavar="X,Y,Z",
        help="where the hands clap, in metres; give three or more, in order (default: ask)",
    )
    parser.add_argument("--input", type=Path, metavar="FILE", help="a recording, not the sensor")
    meter = parser.add_mutually_exclusive_group()
    summary = "set the level from a meter's %s reading of a steady sound"
    meter.add_argument("--level-dba", metavar="DB", help=summary % "A-weighted")
    meter.add_argument("--level-db-spl", metavar="DB", help=summary % "flat (Z or C)")


def _run_sensor(arguments: argparse.Namespace) -> None:
    dba = arguments.level_dba is not None
    typed = arguments.level_dba if dba else arguments.level_db_spl
    reading_db = None if typed is None else parse_meter_reading(typed)
    if reading_db is not None and arguments.spot and arguments.input:
        raise EarshotError("use one recording for the claps, and then another for the level")
    if reading_db is None or arguments.spot:
        calibrate_bearings(arguments.config, list(map(parse_spot, arguments.spot)), arguments.input)
    if reading_db is not None:
        calibrate_level(arguments.config, reading_db, arguments.input, dba=dba)


def _configure_camera(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument(
        "--camera", type=int, metavar="N", help="which of several, counting from 1 in the site file"
    )


def _run_camera(arguments: argparse.Namespace) -> None:
    count = len(load_site(arguments.config).cameras)
    if not count:
        raise EarshotError(f"{arguments.config} has no [[camera]]")
    number = 1 if arguments.camera is None and count == 1 else arguments.camera
    if number not in range(1, count + 1):
        raise EarshotError(f"choose a camera with --camera, from 1 to {count}")
    print(summary := calibrate_camera(arguments.config, number - 1))
    remember(arguments.config, f"Camera {number}", summary)
