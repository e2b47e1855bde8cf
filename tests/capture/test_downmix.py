import numpy as np
import pytest
from scipy import signal

from edge.capture.downmix import Downmix
from edge.capture.layouts import Layout
from edge.capture.ring import Ring
from edge.geometry import unit_vector
from edge.site.sensor import Sensor


@pytest.mark.parametrize(("step", "channels"), [(3, 4), (3, 1), (1, 6), (6, 4)])
def test_it_equals_scipys_filters_where_the_ring_wraps(step, channels):
    rng, ring = np.random.default_rng(0), Ring(2000 * step, channels)
    frames, weights = rng.random((3000 * step, channels), np.float32), rng.random(channels, "f4")
    for block in np.split(frames, 3):
        ring.write(block)
    taps = signal.firwin(16 * step, 1 / step, window=("kaiser", 6.0)) if step > 1 else [1]
    low = signal.lfilter(taps, 1, frames @ weights)[step - 1 :: step][1499:2999]
    expected = signal.lfilter([1, -1], [1, 2 * np.pi * 40 / 16_000 - 1], low - low[0])[1:]
    heard = Downmix(16_000 * step).read(ring, weights, 1500, 2999)
    assert heard == pytest.approx(expected, abs=1e-5)


def test_a_change_of_weights_makes_no_click_of_an_offset():
    ring, mono, downmix = Ring(12_000, 2), Ring(3200, 1), Downmix(48_000)
    ring.write(np.tile(np.float32([0.3, -0.2]), (9600, 1)))
    for hop in range(20):
        downmix.follow(ring, np.eye(2, dtype=np.float32)[hop % 2], mono, 160 * (hop + 1))
    assert not mono.samples.any()


@pytest.mark.parametrize("failed", [{0}, {0, 1, 2, 3}])
@pytest.mark.parametrize("bearing_deg", [(0, 0), (90, 0), (135, 0), (0, -90), (45, -55)])
def test_without_the_pressure_a_sound_is_as_loud_from_every_side(failed, bearing_deg):
    layout, ring = Layout(Sensor(layout="avs"), 4), Ring(8000, 4)
    noise = np.random.default_rng(0).standard_normal(6000)
    ring.write(np.outer(noise, [1, *unit_vector(*bearing_deg)]))
    heard = Downmix(16_000).read(ring, layout.pressure_weights(frozenset(failed)), 100, 6000)
    assert heard.std() == pytest.approx(1, abs=0.05)
