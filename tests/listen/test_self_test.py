import contextlib
from datetime import datetime, timezone

import numpy as np
import pytest

from edge.listen.loudspeaker import hiss
from edge.listen.self_test import SelfTest, SelfTestResult, save_result
from edge.site.paths import state_folder
from tests.rigs.listener import BLOCK, MONDAY_NOON, RATE_HZ, RELAY, Bench, FakeTime, tone

SITE = f"""{RELAY}
[rules]
time_zone = "UTC"
opening_hours = ["Mon-Fri 09:00-17:30", "Tue 02:00-06:00"]
closed = {{ other = "alarm", speech = "alarm", glass = "alarm" }}
[loudspeaker]
device = "speaker"
level_db_spl = 85.0
azimuth_deg = 0.0
elevation_deg = 0.0
"""


class Night(Bench):
    """A box started at 02:00, whose loudspeaker is straight ahead. It tests at 03:00."""

    def __init__(self, folder, day=4):
        super().__init__(
            folder, SITE, time=FakeTime(datetime(2027, 1, day, 2, tzinfo=timezone.utc))
        )
        [self.self_test] = [o for o in self.listener.outputs.all if isinstance(o, SelfTest)]
        self.plays, self.gain_db, self.meanwhile = 0, 0, None
        self.run(3)

    def at(self, hours):
        """Let the self-test act at this hour, and give how often it played."""
        self.time.elapsed_s, self.plays = (hours - 2) * 3600, 0
        self.run(0.2).self_test.step(self._play)
        self.run(1.5)
        return self.plays

    @contextlib.contextmanager
    def _play(self, _, level_dbfs):
        self.plays += 1
        pressure = hiss(RATE_HZ) * 10 ** ((level_dbfs - 25 + self.gain_db) / 20)
        sound = np.outer(pressure, [1, 0, 0, 1])
        if self.meanwhile:
            sound[3 * BLOCK : 5 * BLOCK] += tone(self.meanwhile)
        self.sensor.queued = np.split(sound, RATE_HZ // BLOCK)
        yield lambda: (not self.sensor.queued and self.run(0.8)) or not self.run(0.1)
        self.sensor.queued = []


@pytest.fixture(autouse=True)
def unthreaded(monkeypatch):
    monkeypatch.setattr(SelfTest, "start", lambda _: None)  # the tests call `step`


def test_it_tests_once_at_its_hour_and_neither_alarms_nor_faults(tmp_path, caplog):
    caplog.set_level("INFO")
    box = Night(tmp_path)
    assert [box.at(hours) > 0 for hours in (2.9, 3.01, 3.5, 20, 51.01)] == [0, 1, 0, 0, 1]
    assert caplog.text.count("self-test: passed") == 2
    assert (box.pulses("alarm"), box.status().faults) == (0, [])


def test_it_is_silent_while_the_site_is_open_and_says_when_it_is_overdue(tmp_path):
    save_result(tmp_path / "site.state", SelfTestResult(MONDAY_NOON.replace(2026), "heard"))
    box = Night(tmp_path, day=5)
    assert not box.at(3.01)
    assert "no self-test has run since 2026-01-04" in " ".join(box.status().warnings)


def test_a_second_failure_is_a_fault_that_outlasts_a_restart_until_a_test_passes(tmp_path):
    box = Night(tmp_path)
    box.gain_db = -15
    assert box.at(3.01)
    assert box.high("fault")
    assert box.at(3.2)
    assert not box.high("fault")
    box = Night(tmp_path)
    assert "cover" in box.status().faults[0]
    assert box.at(3.4)
    assert box.high("fault")


def test_a_pass_by_hand_clears_the_fault(tmp_path):
    save_result(tmp_path / "site.state", SelfTestResult(MONDAY_NOON, "unheard", 2))
    box = Night(tmp_path)
    assert not box.high("fault")
    save_result(state_folder(box.site_file), SelfTestResult(MONDAY_NOON, "heard"))
    box.at(2.1)
    assert box.high("fault")


def test_it_waits_half_an_hour_after_an_alarm(tmp_path):
    box = Night(tmp_path)
    box.at(2.9)
    box.hear("gunshot")
    assert [box.at(hours) > 0 for hours in (3.01, 3.3, 3.45)] == [False, False, True]


def test_a_shot_during_the_signal_alarms_and_silences_it(tmp_path, caplog):
    caplog.set_level("INFO")
    box = Night(tmp_path)
    box.meanwhile = "gunshot"
    assert box.at(3.01) == 1
    assert box.high("alarm")
    assert "self-test: interrupted" in caplog.text


def test_a_loudspeaker_turned_far_up_is_heard_but_does_not_alarm(tmp_path):
    box = Night(tmp_path)
    box.gain_db = 36
    assert box.at(3.01) == 1
    assert box.status().events[0].reason == "the self-test"
    assert box.pulses("alarm") == 0
