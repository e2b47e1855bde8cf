"""A first site file, with the keys that an installer needs and a word on each."""

from collections.abc import Sequence

import tomlkit

from edge.capture.alsa import Device
from edge.install.presets import Preset, preset_for

TEMPLATE = """\
# One Earshot box. docs/site-file.md explains every key; `earshot check` tries them.
# The room's origin is a floor corner; x and y run along walls, z points up, all in metres.
format = 1
name = {name}
commissioned = false  # alarm contacts off and FAULT signalled, until `earshot commission`

[sensor]
{found}device = {device}
{sensor}
# position_m = [10.0, 1.0, 2.9]
# mounting = "wall"  # or "ceiling" or "table"
# `earshot commission` measures heading_deg and full_scale_db_spl.

[room]
# size_m = [20.0, 15.0, 3.5]
# reverberation_s = 2.0  # give it for a hall of stone and glass

[relay]  # docs/wiring.md has the circuit
{pins}

[rules]
# time_zone = "Europe/London"  # opening hours need it
# opening_hours = ["Mon-Fri 09:00-17:30"]

# [[camera]]  # one of these for each camera
# host = "192.168.1.90"
# username = "operator"
# password_file = "camera.secret"  # relative paths start at this file
# position_m = [4.0, 0.5, 3.0]
# heading_deg = 90.0

# [mqtt]
# host = "192.168.1.10"

[journal]
path = {journal}
keep_incident_audio = {keep_audio}  # from 30 s before an alarm to 60 s after, for 30 days

[models]
path = {models}
keys_file = {keys_file}  # the only keys whose pushed models this box takes
"""
LAYOUT_NOTE = '  # "avs", "ambix", "fuma", "a-format" or "array"; needed for bearings'
PI_PINS = """\
alarm_pin = 17  # GPIO numbers of a Raspberry Pi
confirmed_pin = 22
fault_pin = 27"""
ORIN_PINS = """\
chip = "gpiochip0"  # these need the kit's pinmux overlay
alarm_pin = 144  # header pin 7
confirmed_pin = 105  # header pin 29
fault_pin = 106  # header pin 31"""
ORIN_CARRIER = b"nvidia,p3768"  # of the Orin Nano and NX developer kits
JOURNAL_FILE = "events.db"
MODELS_FOLDER = "models"


def likely_device(devices: Sequence[Device], preset: Preset | None = None) -> str | None:
    """The one card that is this sensor, or any known sensor; or else the only card there is."""
    cards = [device for device in devices if device.name.startswith("hw:")]
    known = [card for card in cards if preset_for(card.description)]
    if preset:
        own = (card.name for card in known if preset_for(card.description) == preset)
        return next(own, f"hw:CARD={preset.card_id}")
    return cards[0].name if len(cards := known or cards) == 1 else None


def site_text(
    devices: Sequence[Device],
    *,
    keys_file: str,
    board: bytes = b"",
    name: str = "Earshot",
    device: str | None = None,
    layout: str | None = None,
    preset: Preset | None = None,
    keep_audio: bool = False,
) -> str:
    """`board` is the device tree's `compatible` property."""
    values = {
        "name": name,
        "device": device or "default",
        "journal": JOURNAL_FILE,
        "keep_audio": keep_audio,
        "models": MODELS_FOLDER,
        "keys_file": keys_file,
    }
    found = (" ".join(f"# Found: {each.name} {each.description}".split()) for each in devices)
    sensor = (f'layout = "{layout}"' if layout else '# layout = "ambix"') + LAYOUT_NOTE
    if preset:
        sensor = f"# {preset.title}. {preset.setup}\n{tomlkit.dumps(preset.keys).strip()}"
    return TEMPLATE.format(
        found="".join(f"{line}\n" for line in found),
        pins=ORIN_PINS if ORIN_CARRIER in board else PI_PINS,
        sensor=sensor,
        **{key: tomlkit.item(value).as_string() for key, value in values.items()},
    )
