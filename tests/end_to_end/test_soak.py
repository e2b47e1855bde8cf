"""Seven days of four channels at 48 kHz, with the real model, camera server and broker."""

import json
import subprocess
import sys
from statistics import median

import pytest

from edge.journal.reader import Reader
from edge.site import load_site
from tests.rigs.broker import Mosquitto
from tests.rigs.camera import independent_camera
from tests.rigs.listener import MONDAY_NOON
from tests.rigs.process import RATE_HZ, SITE
from tests.rigs.soak import FIRST_SHOT_S, HOUR_S, SHOTS_APART_S

HOURS = 7 * 24
JOURNAL = '[journal]\npath = "events.db"\nkeep_incident_audio = true\naudio_expiry_days = 1\n'

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    site_file = (folder := tmp_path_factory.mktemp("soak")) / "site.toml"
    with independent_camera(folder) as camera, Mosquitto(folder) as broker:
        site_file.write_text(SITE + camera.section + broker.section + JOURNAL)
        with (folder / "hours.jsonl").open("w+") as log:
            command = [sys.executable, "-m", "tests.rigs.soak", site_file, str(HOURS)]
            subprocess.run(command, stdout=log, check=True)
            log.seek(0)
            hours = [json.loads(line) for line in log]
    assert len(hours) == HOURS
    return hours, Reader(load_site(site_file))


def test_memory_stays_within_2_mib_once_the_first_alarm_has_been_handled(week):
    resident_mib = [hour["resident_mib"] for hour in week[0]]
    print(f"resident MiB: first {resident_mib[0]:.2f}, most {max(resident_mib):.2f}")
    print(f"CPU: {week[0][-1]['cpu_s']:.0f} s")
    assert resident_mib[1] - resident_mib[0] <= 5  # the recorder's and the camera's first use
    assert max(resident_mib) - resident_mib[1] <= 2


@pytest.mark.parametrize("what", ["threads", "descriptors"])
def test_threads_and_descriptors_are_flat(week, what):
    counts = [hour[what] for hour in week[0]]
    print(f"{what}: {min(counts)} to {max(counts)}")
    # A sample may catch another thread with a file open for a moment.
    assert median(counts[-24:]) == median(counts[:24]) >= max(counts) - 2


def test_there_is_no_fault_and_nothing_is_dropped(week):
    hours, journal = week
    print(f"events: {sum(1 for _ in journal.events())}")
    assert [note.text for note in journal.notes() if note.kind == "fault"] == []
    assert (hours[-1]["dropped"], len(journal.minutes())) == (0, 60 * HOURS)


def test_event_times_are_exact_past_2_to_the_32_samples(week):
    alarms = list(week[1].events(alarms_only=True))
    fired_s = range(FIRST_SHOT_S, HOURS * HOUR_S, SHOTS_APART_S)
    late = [round((a.start_s - at_s) * RATE_HZ, 3) for a, at_s in zip(alarms, fired_s, strict=True)]
    print(f"{len(alarms)} shots, to sample {fired_s[-1] * RATE_HZ}; late by {set(late)} samples")
    assert fired_s[-1] * RATE_HZ > 2**32
    assert late == [late[0]] * len(late)
    assert abs(late[0]) < 0.005 * RATE_HZ
    for alarm in alarms:
        assert (alarm.time - MONDAY_NOON).total_seconds() == pytest.approx(alarm.start_s, abs=1e-5)


def test_each_incident_was_kept_whole_and_then_expired(week):
    clips, notes = week[1].clips(), week[1].notes()
    assert sum("expired" in note.text for note in notes) == 12
    assert [90 < clip.end_s - clip.start_s < 95 for clip in clips] == [True, True]
