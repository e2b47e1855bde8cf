"""Putting a calibration into force, and remembering which steps of commissioning are done."""

import hashlib
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import msgspec

from edge.capture.layouts import Layout
from edge.durable import write_whole
from edge.errors import EarshotError
from edge.journal import edits
from edge.listen.client import Client
from edge.site import Site, load_site
from edge.site.edit import edit_site, stored_table
from edge.site.paths import state_folder
from edge.site.sensor import Sensor


class Done(msgspec.Struct):
    time: datetime
    summary: str
    settings: str  # a digest of those on which the step's result depends


def save(site_file: Path, table: tuple[str | int, ...], values: Mapping[str, object]) -> None:
    """Save keys of one table, journal their old and new values, and tell the listener."""
    before = stored_table(site_file, table)
    site = edit_site(site_file, table, values)
    print(f"Saved in {site_file}.")
    changes = [
        f"{key} {before.get(key, 'unset')} to {'unset' if value is None else value}"
        for key, value in values.items()
        if before.get(key) != value
    ]
    name = " ".join(str(key + 1) if isinstance(key, int) else key for key in table)
    note(site, "calibration", f"{name}: {'; '.join(changes) or 'no change'}")
    if (client := Client(site_file)).running():
        client.reload_site()


def note(site: Site, kind: str, text: str) -> None:
    """A journal that cannot be written must not keep a calibration from the listener."""
    if site.journal:
        try:
            edits.note(site.journal.path, kind, f"{text} (by {edits.user()})")
        except EarshotError as error:
            print(f"Not journalled: {error}")


def remember(site_file: Path, step: str, summary: str) -> None:
    done = Done(datetime.now(timezone.utc), summary, _digest(load_site(site_file), step))
    state_folder(site_file).mkdir(exist_ok=True)
    write_whole(_steps_file(site_file), msgspec.json.encode(_steps(site_file) | {step: done}))


def forget(site_file: Path, step: str) -> None:
    others = {name: done for name, done in _steps(site_file).items() if name != step}
    write_whole(_steps_file(site_file), msgspec.json.encode(others))


def recall(site_file: Path, step: str) -> Done | None:
    """The step's last result, unless the settings that it depends on have changed since."""
    done = _steps(site_file).get(step)
    return done if done and done.settings == _digest(load_site(site_file), step) else None


def pressure_source(sensor: Sensor) -> list[float]:
    """The weights of the channels from which the level was measured."""
    weights = Layout(sensor, sensor.capture_channels).pressure_weights()
    return [round(abs(weight), 2) for weight in weights.tolist()]


def _steps_file(site_file: Path) -> Path:
    return state_folder(site_file) / "commissioning.json"


def _steps(site_file: Path) -> dict[str, Done]:
    try:
        return msgspec.json.decode(_steps_file(site_file).read_bytes(), type=dict[str, Done])
    except (FileNotFoundError, msgspec.DecodeError):  # the steps are then simply done again
        return {}


def _digest(site: Site, step: str) -> str:
    sensor, relay = site.sensor, site.relay
    layout = Layout(sensor, sensor.capture_channels)
    aim = sensor.position_m, layout.to_room.tolist(), layout.mix.tolist(), sensor.microphones_m
    pins = relay.chip, relay.active_low, relay.alarm_pin, relay.confirmed_pin, relay.fault_pin
    settings: dict[str, Any] = {
        "Bearings": aim,
        "Level": (sensor.device, sensor.full_scale_db_spl, sensor.mixer, pressure_source(sensor)),
        "Loudspeaker": site.loudspeaker,
        "Walk test": (aim, site.room),
        **dict.fromkeys(("Wiring", "FAULT wiring", "Restart", "Restart begun"), pins),
    }
    for number, camera in enumerate(site.cameras, 1):
        mount = camera.position_m, camera.heading_deg, camera.mounting
        settings[f"Camera {number}"] = mount, camera.pan_range_deg, camera.tilt_range_deg
    return hashlib.sha256(repr(settings[step]).encode()).hexdigest()
