"""The self-test by hand: its reference at commissioning, and a test that does not wait."""

import math
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from edge.errors import EarshotError
from edge.install.microphone import contacts_held_off, open_microphone
from edge.install.questions import confirm
from edge.install.saving import note, remember, save
from edge.listen.client import Client
from edge.listen.loudspeaker import (
    UNCALIBRATED,
    Interrupted,
    Play,
    Reading,
    compare,
    measure,
    play_hiss,
)
from edge.listen.self_test import AFTER_ALARM_S, FAILURES_FOR_FAULT, SelfTestResult, save_result
from edge.site import Site, load_site
from edge.site.paths import state_folder


def calibrate_loudspeaker(site_file: Path, play: Play = play_hiss) -> str:
    """Save the level and bearing with which each self-test is compared, and return a summary."""
    site = load_site(site_file)
    unknown = site.loudspeaker and replace(site.loudspeaker, level_db_spl=None)
    level_db_spl, bearing = _hear_loudspeaker(site_file, replace(site, loudspeaker=unknown), play)
    if site.loudspeaker and site.loudspeaker.level_db_spl is not None:
        try:
            compare(Reading(level_db_spl, bearing), site.loudspeaker)
        except EarshotError as error:
            if not confirm(f"Against the old values, {error}. Save the new ones?", "no"):
                raise
    values = {
        "level_db_spl": level_db_spl,
        "azimuth_deg": bearing.azimuth_deg,
        "elevation_deg": bearing.elevation_deg,
    }
    summary = ", ".join(f"{key} {value}" for key, value in values.items() if value is not None)
    save_result(
        state_folder(site_file),
        SelfTestResult(datetime.now(timezone.utc), "the loudspeaker was calibrated"),
    )
    print(summary)
    save(site_file, ("loudspeaker",), values)
    remember(site_file, "Loudspeaker", summary)
    return summary


def run_self_test(site_file: Path, play: Play = play_hiss) -> SelfTestResult:
    """Test now, at any hour. A listener takes up the result."""
    site, now = load_site(site_file), datetime.now(timezone.utc)
    if not (speaker := site.loudspeaker) or speaker.level_db_spl is None:
        raise EarshotError(UNCALIBRATED)
    try:
        result = SelfTestResult(now, compare(_hear_loudspeaker(site_file, site, play), speaker))
    except Interrupted:
        raise
    except EarshotError as error:
        result = SelfTestResult(now, str(error), FAILURES_FOR_FAULT)
    save_result(state_folder(site_file), result)
    note(site, "self-test", str(result))
    return result


def _hear_loudspeaker(site_file: Path, site: Site, play: Play) -> Reading:
    client, began = Client(site_file), datetime.now(timezone.utc)

    def no_recent_alarm() -> bool:
        """The installer's own claps, before this began, are no alarm."""
        if not client.running():
            return True
        status = client.status()
        ages_s = [
            status.elapsed_s - event.start_s
            for event in status.events
            if event.alarm and not (event.test and event.time and event.time < began)
        ]
        latched = status.contacts.get("alarm") or status.contacts.get("confirmed")
        return not latched and min(ages_s, default=math.inf) > AFTER_ALARM_S

    if not no_recent_alarm():  # before the hold, which would disarm the box
        raise Interrupted
    with contacts_held_off(site_file):
        return measure(site, partial(open_microphone, site_file), play, no_recent_alarm)
