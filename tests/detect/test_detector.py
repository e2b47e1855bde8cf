import numpy as np
import pytest

from edge.capture.ring import Ring
from edge.detect.detector import Change, Detector

RATE = 16_000


class Ear:
    def __init__(self):
        self.detector, self.ring = Detector(), Ring(2 * RATE, 1)
        self._rng = np.random.default_rng(0)

    def hear(self, seconds, dbfs, tone=0.0):
        """The times at which sounds began or rose, during noise of this level."""
        marks = []
        for start in range(0, round(seconds * RATE), RATE):
            frames = min(RATE, round(seconds * RATE) - start)
            noise = 10 ** (dbfs / 20) * self._rng.standard_normal(frames, np.float32)
            self.ring.write((noise + tone * np.sin(np.arange(frames) * np.pi / 8))[:, None])
            marks += self.detector.hear(self.ring)
        return [m.at / RATE for m in marks if m.change in (Change.BEGINS, Change.RISES) and m.at]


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


def test_the_room_does_not_stir_it_but_a_sound_well_short_of_its_threshold_does():
    ear, rng, stirred = Ear(), np.random.default_rng(1), []
    ear.hear(3, -60)
    for dbfs in (-60, -60, -60, -54):
        ear.ring.write(10 ** (dbfs / 20) * rng.standard_normal((2880, 1), np.float32))
        stirred.append(ear.detector.stirs(ear.ring))
    assert stirred == [False, False, False, True]
    assert ear.detector.hear(ear.ring) == []
