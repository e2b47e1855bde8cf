import numpy as np
import pytest

from edge.capture.ring import Ring
from edge.detect.detector import Detector, Onset, OnsetKind

RATE = 16_000


class Ear:
    def __init__(self):
        self.detector, self.ring = Detector(), Ring(2 * RATE, 1)
        self._rng = np.random.default_rng(0)

    def hear(self, seconds, dbfs, tone=0.0):
        """The times at which sounds began or rose, during noise of this level."""
        found = []
        for start in range(0, round(seconds * RATE), RATE):
            frames = min(RATE, round(seconds * RATE) - start)
            noise = 10 ** (dbfs / 20) * self._rng.standard_normal(frames, np.float32)
            self.ring.write((noise + tone * np.sin(np.arange(frames) * np.pi / 8))[:, None])
            found += self.detector.hear(self.ring)
        onsets = [o for o in found if isinstance(o, Onset) and o.kind is not OnsetKind.SUSTAINED]
        return [onset.at / RATE for onset in onsets if onset.at]


def test_the_threshold_is_ten_decibels_over_the_room():
    ear = Ear()
    assert ear.hear(5, -60) + ear.hear(0.1, -54) + ear.hear(1, -60) == []
    assert ear.detector.threshold_dbfs == pytest.approx(-50, abs=1)
    assert ear.hear(0.1, -47) == [6.1]


def test_the_threshold_adapts_over_ten_minutes():
    ear = Ear()
    ear.hear(600, -60)
    before = ear.detector.threshold_dbfs
    ear.hear(600, -55)
    assert ear.detector.threshold_dbfs - before == pytest.approx(5 * (1 - 1 / np.e), abs=0.1)


@pytest.mark.parametrize("quiet_before_s", [0, 60])
def test_a_very_loud_noise_does_not_deafen_it(quiet_before_s):
    ear = Ear()
    ear.hear(quiet_before_s, -60)
    ear.hear(60, -5)
    ear.hear(10, -60)
    assert ear.hear(0.1, -40) == [quiet_before_s + 70]


def test_a_box_that_has_just_started_hears_a_bang():
    ear = Ear()
    ear.hear(0.2, -60)
    assert ear.hear(0.1, -40) == [0.2]


def test_a_tone_too_weak_to_lift_the_level_is_found_by_its_peak():
    ear = Ear()
    ear.hear(5, -60)
    assert ear.hear(1, -60, tone=1e-3) == [pytest.approx(5, abs=0.1)]


def test_a_bang_during_another_sound_has_an_onset_of_its_own():
    ear = Ear()
    ear.hear(2, -70)
    assert ear.hear(1, -40) + ear.hear(0.05, -25) == [2, 3]


def test_each_shot_of_a_burst_has_an_onset_though_the_room_falls_only_8_db_between():
    ear = Ear()
    ear.hear(2, -70)
    onsets_s = [at_s for hop in range(50) for at_s in ear.hear(0.01, -10 - 0.8 * (hop % 10))]
    assert onsets_s == pytest.approx([2 + 0.1 * shot for shot in range(5)], abs=0.021)
