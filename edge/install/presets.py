"""Known sensors: how ALSA names each, and the `[sensor]` keys that it needs."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    title: str
    card_name: str  # a part of the description that ALSA gives
    card_id: str
    keys: dict[str, Any]
    setup: str  # what must be done on the device for those keys to be true


PRESETS = {
    "xvf3800": Preset(
        "ReSpeaker XVF3800",
        "XVF3800 4-Mic Array",
        "Array",
        {
            "layout": "array",
            "rate_hz": 16_000,
            "channels": 6,
            "channel_map": [2, 3, 4, 5],
            "microphones_m": [
                [0.033, -0.033, 0], [0.033, 0.033, 0], [-0.033, 0.033, 0], [-0.033, -0.033, 0],
            ],
        },
        "It needs the six-channel firmware, with the microphones routed before their gain.",
    ),
    "h3-vr": Preset(
        "Zoom H3-VR",
        "H3-VR",
        "H3VR",
        {"layout": "a-format", "rate_hz": 48_000},
        'Set it to "4ch Ambisonics" and "Ambisonics A", or the bearings will be wrong.',
    ),
    "respeaker-usb": Preset(
        "ReSpeaker USB Mic Array",
        "ReSpeaker 4 Mic Array (UAC1.0)",
        "ArrayUAC10",
        {
            "layout": "array",
            "rate_hz": 16_000,
            "channels": 6,
            "channel_map": [1, 2, 3, 4],
            "microphones_m": [[-0.032, 0, 0], [0, -0.032, 0], [0.032, 0, 0], [0, 0.032, 0]],
        },
        "It needs the six-channel firmware.",
    ),
}  # fmt: skip


def preset_for(description: str) -> Preset | None:
    return next((each for each in PRESETS.values() if each.card_name in description), None)
