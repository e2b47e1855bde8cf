import numpy as np
import pytest

from edge.recognise.loudness import at_level, limited_s
from edge.simulate.artefacts import limited

TIME_S = np.arange(2880) / 16_000
NOISE = np.random.default_rng(0).standard_normal(len(TIME_S))


@pytest.mark.parametrize(
    ("sound", "is_held"),
    [(NOISE, True), (np.convolve(NOISE, np.hanning(90), "same"), True)]
    + [(np.sin(2 * np.pi * hz * TIME_S), False) for hz in (60, 440)],
    ids=["crack", "boom", "hum", "beep"],
)
def test_level_peaks_show_a_limiter_unless_the_sound_is_a_tone(sound, is_held):
    frames = limited(30 * sound[:, None], 16_000, -12, 400)
    assert (limited_s(frames, 18) > 0.1) == is_held


def test_a_sound_shorter_than_a_hop_is_brought_to_a_level_as_if_spread_over_200_ms():
    click = at_level(np.ones(32, np.float32), -40)  # 2 ms, a hundredth of the span
    assert click == pytest.approx(0.1, rel=1e-3)
