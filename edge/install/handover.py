"""The handover record: which box this is, how it was set, and what was proved."""

import socket
from collections.abc import Iterator
from pathlib import Path

from edge import __version__
from edge.durable import sha256_of
from edge.install.checks import Result
from edge.journal.evidence_key import evidence_fingerprint
from edge.listen.status import Status
from edge.site import load_site
from edge.site.edit import stored_table

IDENTITY = {
    "board": "/proc/device-tree/model",
    "serial number": "/proc/device-tree/serial-number",
    "machine ID": "/etc/machine-id",
}
CAMERA_KEYS = ("host", "position_m", "heading_deg", "mounting", "pan_range_deg", "tilt_range_deg")
FOOT = """
A quiet hold-up makes no sound: this box does not replace a panic button.

Installer's signature: ____________________   For the site: ____________________
"""


def handover_record(
    site_file: Path, status: Status, installer: str, steps: dict[str, str], checks: list[Result]
) -> str:
    site = load_site(site_file)
    kept = site.journal and site.journal.keep_incident_audio and site.journal.audio_expiry_days
    box = {
        "Site": site.name,
        "Date": f"{status.time:%F %R %Z}",
        "Installer": installer,
        "Box": "\n".join(_identity()),
        "Software": f"earshot {__version__}" + f", model {status.model}" * bool(status.model),
        "Evidence key": evidence_fingerprint(site_file),
        "Site file": f"SHA-256 {sha256_of(site_file)}",
        "State": status.arming,
        "Audio": f"kept around alarms, for {kept:g} days" if kept else "none is stored",
    }
    settings = {
        name.capitalize(): _keys(stored_table(site_file, (name,)))
        for name in ("sensor", "room", "loudspeaker", "relay")
    }
    for index in range(len(site.cameras)):
        table = stored_table(site_file, ("camera", index))
        settings[f"Camera {index + 1}"] = _keys({k: table[k] for k in CAMERA_KEYS if k in table})
    parts = {
        "EARSHOT HANDOVER RECORD": _rows(box),
        "STEPS": _rows(steps),
        "SETTINGS AND CALIBRATION": _rows(settings),
        "CHECK": "".join(f"{result}\n" for result in checks),
    }
    return "\n".join(f"{heading}\n\n{text}" for heading, text in parts.items()) + FOOT


def _identity() -> Iterator[str]:
    yield f"host name {socket.gethostname()}"
    for name, file in IDENTITY.items():
        if Path(file).exists() and (value := Path(file).read_text().strip("\0\n")):
            yield f"{name} {value}"
    for port in sorted(Path("/sys/class/net").glob("*/device")):
        yield f"{port.parent.name} {(port.parent / 'address').read_text().strip()}"


def _keys(table: dict[str, object]) -> str:
    return "\n".join(f"{key} = {value}" for key, value in table.items())


def _rows(rows: dict[str, str]) -> str:
    return "".join(
        f"{'' if number else heading:13} {line}\n"
        for heading, text in rows.items()
        for number, line in enumerate(text.splitlines())
    )
