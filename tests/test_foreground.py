"""What an uncalibrated box measures a sound's level against."""

import numpy as np
import pytest

from edge.capture.ring import Ring
from edge.classifier.foreground import Foreground
from edge.records import Bearing
from tests.rigs.detections import RATE, detection


def after(*stretches):
    """Having heard 20 s of -60 dBFS, but for these (start_s, end_s, dbfs)."""
    samples = np.full((20 * RATE, 1), 0.001, np.float32)
    for start_s, end_s, dbfs in stretches:
        samples[round(start_s * RATE) : round(end_s * RATE)] = 10 ** (dbfs / 20)
    ring = Ring(len(samples), 1)
    ring.write(samples)
    return Foreground(ring)


def dbfs(foreground, at_s, azimuth=None, room_heard=True):
    level = foreground.dbfs(at_s * RATE, Bearing(azimuth), room_heard=room_heard)
    return pytest.approx(level, abs=0.1)


@pytest.mark.parametrize(("lasts_s", "level"), [(1, -30), (0.1, -60)])
def test_music_just_before_a_sound_counts_and_one_knock_does_not(lasts_s, level):
    assert dbfs(after((8.5, 8.5 + lasts_s, -30)), 10) == level


@pytest.mark.parametrize(
    ("label", "at_s", "level"), [("speech", 9, -25), ("speech", 13, -60), ("other", 9, -60)]
)
def test_talk_is_remembered_through_a_pause(label, at_s, level):
    foreground = after()
    foreground.note(detection(label, 5, dbfs=-25))
    assert dbfs(foreground, at_s) == level


@pytest.mark.parametrize(("azimuth", "level"), [(10, -25), (90, -60)])
def test_a_talker_by_the_sensor_does_not_hide_a_scream_from_elsewhere(azimuth, level):
    foreground = after()
    foreground.note(detection("speech", 5, dbfs=-25, azimuth=0))
    assert dbfs(foreground, 9, azimuth) == level


@pytest.mark.parametrize("label", ["gunshot", "scream"])
def test_one_threat_does_not_hide_the_next(label):
    foreground = after((8, 10, -10))
    foreground.note(detection(label, 8))
    assert dbfs(foreground, 10) == -np.inf


def test_a_recordings_own_start_is_no_foreground():
    assert dbfs(after((0, 2, -10)), 2, room_heard=False) == -np.inf
