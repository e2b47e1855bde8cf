"""Sensor calibration as the installer meets it, live or over a recording."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from edge.capture.alsa import import_alsaaudio
from edge.capture.files import Recording
from edge.capture.layouts import Layout
from edge.capture.mixer import Mixer
from edge.capture.sensitivity import measure_baseline
from edge.capture.source import Gap
from edge.errors import EarshotError
from edge.install.claps import Clap, find_claps
from edge.install.microphone import contacts_held_off, open_microphone
from edge.install.questions import ask, ask_meter_reading, confirm, parse_spot
from edge.install.saving import pressure_source, remember, save
from edge.install.sensor_bearings import check_spot, directions_to, group_by_spot, solve
from edge.install.sensor_level import full_scale_db_spl, meter, require_rise, steady_dbfs
from edge.records import Samples
from edge.site import Site, load_site
from edge.site.section import Point

CLAPS = 3
CLAPS_WITHIN_S = 60
LEVEL_S = 5
ROOM_S = 10
LARGE_CHANGE_DB = 3.0


class Heard(NamedTuple):
    blocks: Iterator[Samples]
    layout: Layout
    rate_hz: int


def calibrate_bearings(
    site_file: Path, spots_m: list[Point] | None = None, recording: Path | None = None
) -> str:
    """Fit and save the orientation and wiring, and return a summary."""
    site = load_site(site_file)
    if not (site.sensor.layout and site.sensor.position_m):
        raise EarshotError("calibration needs `sensor.layout` and `sensor.position_m`")
    spots_m = spots_m or _ask_for_spots(site)
    directions = directions_to(spots_m, site)
    if recording:
        with _hear(site_file, recording) as heard:
            if heard.layout.name is None:
                raise EarshotError(f"{recording}: mono or stereo sound has no direction")
            claps = group_by_spot(find_claps(*heard), len(spots_m))
    else:
        claps = []
        with contacts_held_off(site_file):
            for spot_m in spots_m:
                ask(f"Press Enter, go to {spot_m}, and clap {CLAPS} times a second apart.")
                with _hear(site_file, seconds=CLAPS_WITHIN_S) as heard:
                    claps.append(_claps_from_one_spot(heard))
    result = solve(site, directions, claps, heard.rate_hz)

    print("spot  claps  error before  error now")
    rows = zip(claps, result.errors_before_deg, result.errors_deg, strict=True)
    for number, (at_spot, before_deg, now_deg) in enumerate(rows, 1):
        print(f"{number:4}  {len(at_spot):5}  {before_deg:11.1f}°  {now_deg:8.1f}°")
    summary = "; ".join(
        [
            "heading {heading_deg}°, tilt {tilt_deg}°, roll {roll_deg}°".format(**result.values),
            *(result.findings or ["wiring and gains as stated"]),
            f"remaining error at most {max(result.errors_deg):.1f}° over {len(spots_m)} spots",
        ]
    )
    values = result.values
    if pressure_source(result.sensor) != pressure_source(site.sensor):
        values = values | {"full_scale_db_spl": None, "baseline": None}
        print("The pressure's wiring has changed, so calibrate the level again.")
    return _save(site_file, "Bearings", values, summary)


def calibrate_level(
    site_file: Path,
    reading_db: float | None = None,
    recording: Path | None = None,
    *,
    dba: bool = True,
) -> str:
    """Set `full_scale_db_spl`, and return a summary. Live, also record the gain and baseline."""
    sensor = load_site(site_file).sensor
    values: dict[str, object] = {"baseline": None}
    if recording:
        with _hear(site_file, recording) as heard:
            room = meter(*heard, dba=dba)
        level_dbfs = steady_dbfs(room)
    else:
        with contacts_held_off(site_file):
            ask("Play steady noise at 70 dB or more, hold the meter by the sensor, press Enter.")
            with _hear(site_file, seconds=LEVEL_S) as heard:
                level_dbfs = steady_dbfs(meter(*heard, dba=dba))
            reading_db = reading_db or ask_meter_reading()
            ask(f"Switch the noise off, press Enter, and keep quiet for {ROOM_S} seconds.")
            with _hear(site_file, seconds=ROOM_S) as heard:
                quiet = np.concatenate(list(heard.blocks))
        room = meter([quiet], heard.layout, heard.rate_hz, dba=dba)
        values["baseline"] = msgspec.to_builtins(measure_baseline(quiet, sensor, heard.rate_hz))
        values["mixer"] = Mixer(import_alsaaudio(), sensor.device).gains() or None
    require_rise(level_dbfs, room)
    assert reading_db is not None
    new_db, old_db = full_scale_db_spl(reading_db, level_dbfs), sensor.full_scale_db_spl
    if old_db is not None and abs(new_db - old_db) > LARGE_CHANGE_DB:
        effect = "louder, and may alarm on claps" if new_db > old_db else "fainter, and miss shots"
        print(f"The full scale would go from {old_db:g} to {new_db:g} dB SPL.")
        print(f"If that is wrong, the box will take every sound to be {effect}.")
        if not confirm("Has the gain or the sensor changed, or was the old value a guess?", "no"):
            raise EarshotError("nothing was saved; check the meter, its weighting and its place")

    gains = values.get("mixer")
    gain = f"mixer gain {gains}" if gains else "no mixer gain was read, so leave the gain as it is"
    summary = f"full scale {new_db} dB SPL, from a reading of {reading_db:g} dB{'A' * dba}; {gain}"
    return _save(site_file, "Level", {"full_scale_db_spl": new_db} | values, summary)


@contextmanager
def _hear(site_file: Path, recording: Path | None = None, seconds: int = 0) -> Iterator[Heard]:
    sensor = load_site(site_file).sensor
    if recording:
        with Recording(recording) as file:
            blocks = (block for block in file.blocks() if not isinstance(block, Gap))
            yield Heard(blocks, Layout(sensor, file.channels), file.rate_hz)
            if file.damage:
                raise EarshotError(f"{recording}: {file.damage[0]}")
    else:
        with open_microphone(site_file) as microphone:
            blocks = (microphone.read(0.25) for _ in range(4 * seconds))
            yield Heard(blocks, Layout(sensor, microphone.channels), microphone.rate_hz)


def _claps_from_one_spot(heard: Heard) -> list[Clap]:
    claps: list[Clap] = []
    for clap in find_claps(*heard):
        print("  clipped: clap more softly" if clap.clipped else "  heard", flush=True)
        claps += [] if clap.clipped else [clap]
        alike = [earlier for earlier in claps if earlier.is_beside(clap)]
        if len(alike) == CLAPS:
            return alike
    raise EarshotError(f"no {CLAPS} claps from one spot in {CLAPS_WITHIN_S} s: see `earshot check`")


def _save(site_file: Path, step: str, values: Mapping[str, object], summary: str) -> str:
    print(*summary.split("; "), sep="\n")
    save(site_file, ("sensor",), values)
    remember(site_file, step, summary)
    return summary


def _ask_for_spots(site: Site) -> list[Point]:
    print("Choose four spots or so, 2 to 6 m from the sensor: left, right, far and close below it.")
    spots_m: list[Point] = []
    while text := ask(f"Spot {len(spots_m) + 1} as X,Y,Z in metres, or Enter if done:"):
        try:
            check_spot(spot_m := parse_spot(text), site)
            spots_m.append(spot_m)
        except EarshotError as error:
            print(error)
    return spots_m
