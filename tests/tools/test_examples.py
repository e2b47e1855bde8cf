from itertools import islice

import numpy as np
import pytest
import soundfile

from edge.errors import EarshotError
from edge.simulate import sounds
from tools.training.corpus import Clip
from tools.training.examples import HARMLESS, Studio, truth_at
from tools.training.gear import through_gear
from tools.training.sources import DrySound


def test_only_the_windows_that_start_at_a_shot_are_shots():
    powers = np.zeros(300, np.float32)
    for start in (50, 80):
        powers[start : start + 20] = np.geomspace(1, 1e-3, 20)
    truths = [truth_at("gunshot", powers, hop) for hop in (50, 45, 80, 20, 60, 110)]
    assert truths == [("gunshot", 0), ("gunshot", 5), ("gunshot", 0), None, None, (HARMLESS, 0)]


def test_gunfire_gives_its_timed_shots_and_not_its_other_bangs(tmp_path):
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 1e-3, 64_000)
    samples[16_000:28_800] += sounds.gunshot(rng)
    samples[44_000:45_600] += np.sin(np.arange(1600))
    soundfile.write(tmp_path / "a.wav", samples / 2, 16_000)
    clip = Clip(tmp_path / "a.wav", "gunshot", "a", shots_s=(1.0,))
    for example in islice(Studio([], [], 6, rng).overheard([clip]), 10):
        spectrum = np.abs(np.fft.rfft(example.sound.pressure[:3200])) ** 2
        assert (example.label, spectrum.max() < spectrum.sum() / 4) == ("gunshot", True)


@pytest.mark.parametrize("channels", [1, 2])
def test_gear_keeps_the_length_and_full_scale_and_is_often_narrowband(channels):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((channels, 2560), np.float32)
    heard = np.array([through_gear(noise, rng, 30) for _ in range(200)])
    assert heard.shape[1:] == noise.shape
    assert np.abs(heard).max() <= 1
    treble = (np.abs(np.fft.rfft(heard[:, 0]))[:, 1100:] ** 2).mean(axis=1) / heard[:, 0].var(
        axis=1
    )
    assert (treble < 25).mean() == pytest.approx(0.4 if channels == 1 else 0.04, abs=0.1)


def test_recordings_that_nothing_is_heard_in_end_the_run(monkeypatch):
    monkeypatch.setattr("tools.training.examples.MOST_UNHEARD", 3)
    monkeypatch.setattr("tools.training.examples.Detector.hear", lambda *_: [])
    studio = Studio([], [], 6, np.random.default_rng(0))
    with pytest.raises(EarshotError, match="hears nothing"):
        next(studio.played([DrySound(np.ones(999, np.float32), "other", "", 1.0)]))
