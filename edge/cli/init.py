"""`earshot init`."""

import argparse
import sys
from pathlib import Path

from edge.capture.alsa import Device, capture_devices
from edge.cli.site_option import add_site_option
from edge.durable import write_whole
from edge.errors import EarshotError
from edge.install.presets import PRESETS, Preset, preset_for
from edge.install.questions import ask, choose, confirm
from edge.install.site_template import likely_device, site_text
from edge.site import parse_site
from edge.site.paths import BOX_MODEL_KEYS, BOX_SITE_FILE

BOARD = Path("/proc/device-tree/compatible")
LAYOUTS = ("avs", "ambix", "fuma", "a-format")  # an array needs its geometry written too


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument("--list", action="store_true", help="only list the capture devices")
    parser.add_argument("--force", action="store_true", help="replace the file, keeping SITE.old")
    parser.add_argument("--name", help="of the site")
    parser.add_argument("--device", help="an ALSA name from the list")
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--sensor", type=str.lower, choices=PRESETS, help="one that is plugged in is recognised")
    kind("--layout", type=str.lower, choices=LAYOUTS, help="of any other sensor")
    parser.add_argument("--keep-audio", action="store_true", help="store the audio around alarms")


def run(arguments: argparse.Namespace) -> None:
    path: Path = arguments.config
    if not (arguments.list or arguments.force) and path.exists():
        raise EarshotError(f"{path} exists; edit it, or give --force to start again")
    devices = _listed_devices()
    if arguments.list:
        return
    if sys.stdin.isatty():
        _interview(arguments, devices)
    arguments.device = arguments.device or likely_device(devices, PRESETS.get(arguments.sensor))
    preset = _preset(arguments, devices)
    on_box = path.resolve() == BOX_SITE_FILE
    text = site_text(
        devices,
        keys_file=str(BOX_MODEL_KEYS) if on_box else BOX_MODEL_KEYS.name,
        board=BOARD.read_bytes() if BOARD.exists() else b"",
        name=arguments.name or "Earshot",
        device=arguments.device,
        layout=arguments.layout,
        preset=preset,
        keep_audio=arguments.keep_audio,
    )
    parse_site(text, path)
    try:
        if path.exists():
            write_whole(path.with_name(f"{path.name}.old"), path.read_bytes())
        write_whole(path, text.encode())
    except OSError as error:
        raise EarshotError(f"{path}: cannot be written ({error.strerror})") from error
    if preset:
        print(f"The sensor is a {preset.title}. {preset.setup} See docs/sensors.md.")
    print(f"Wrote {path}. Fill in the room and the sensor's place, then run `earshot commission`.")


def _preset(arguments: argparse.Namespace, devices: list[Device]) -> Preset | None:
    if arguments.sensor or arguments.layout:
        return PRESETS.get(arguments.sensor)
    # A card's first device has two names, with and without its number.
    name = str(arguments.device).removesuffix(",DEV=0")
    chosen = (device for device in devices if device.name.removesuffix(",DEV=0") == name)
    return next((preset_for(device.description) for device in chosen), None)


def _listed_devices() -> list[Device]:
    try:
        devices = capture_devices()
    except EarshotError as error:  # a site file may well be written away from its box
        print(f"Cannot list the capture devices: {error}")
        return []
    print("Capture devices:" if devices else "No capture device was found.")
    for number, device in enumerate(devices, 1):
        print(f"{number:3}  {device.name}  {device.description}".rstrip())
    return devices


def _interview(arguments: argparse.Namespace, devices: list[Device]) -> None:
    arguments.name = arguments.name or ask("The site's name:", "Earshot")
    if devices and not arguments.device:
        named = {str(number): device.name for number, device in enumerate(devices, 1)}
        likely = likely_device(devices, PRESETS.get(arguments.sensor))
        answer = ask("The sensor's number or name:", likely or "")
        arguments.device = named.get(answer, answer)
    if not (arguments.layout or _preset(arguments, devices)):
        layout = choose("Its channel layout", (*LAYOUTS, "other"), "other")
        arguments.layout = layout if layout in LAYOUTS else None
    arguments.keep_audio = arguments.keep_audio or confirm(
        "Store the audio around alarms? It holds what people said, so ask the site.", "no"
    )
