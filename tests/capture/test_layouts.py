import numpy as np
import pytest

from edge.capture.layouts import Layout
from edge.errors import EarshotError
from edge.site.sensor import Sensor

FIELD = [1.0, 0.48, 0.6, -0.64]  # pressure, then x, y and z toward the source


@pytest.mark.parametrize(
    ("layout", "frame"),
    [
        ("avs", [1.0, -0.48, -0.6, 0.64]),
        ("ambix", [1.0, 0.6, -0.64, 0.48]),
        ("fuma", [0.5**0.5, 0.48, 0.6, -0.64]),
        ("a-format", 0.5 + np.array([0.44, 0.52, 0.76, -1.72]) / 12**0.5),
    ],
)
def test_every_layout_becomes_one_form(layout, frame):
    assert frame @ Layout(Sensor(layout=layout), 4).mix == pytest.approx(FIELD)


def test_the_map_and_gains_undo_the_wiring():
    sensor = Sensor(layout="ambix", channel_map=[1, 4, 3, 2], channel_gains=[1, -1, 2, 1])
    assert [9, 1.0, 0.48, -0.32, -0.6, 9] @ Layout(sensor, 6).mix == pytest.approx(FIELD)


@pytest.mark.parametrize(
    ("keys", "channels"),
    [({}, 3), ({}, 6), ({"channels": 6}, 4), ({"channel_map": [1, 2, 3, 4]}, 4)],
)
def test_a_wrong_channel_count_is_named(keys, channels):
    with pytest.raises(EarshotError, match=f'^{channels} channels, but layout "ambix"'):
        Layout(Sensor(layout="ambix", **keys), channels)


@pytest.mark.parametrize("frame", [[1], [1, 1], [1, 0], [0, 1], [1, -1]])
def test_mono_and_stereo_are_heard_whatever_the_site_file_says(frame):
    layout = Layout(Sensor(layout="fuma", channel_gains=[3, 1, 1, 1]), len(frame))
    assert layout.name is None
    assert 0.33 < frame @ layout.pressure_weights() < 1.01


def test_the_pressure_falls_back_to_a_channel_that_works():
    layout = Layout(Sensor(), 4)
    assert layout.pressure_weights().tolist() == [1, 0, 0, 0]
    assert layout.pressure_weights(frozenset({0, 1})).tolist() == [0, 0, 1, 0]
    assert np.any(layout.pressure_weights(frozenset(range(4))))


@pytest.mark.parametrize("failed", [{0}, {3}, {1, 2}])
def test_the_capsules_that_are_left_hear_from_every_side(failed):
    layout = Layout(Sensor(layout="a-format"), 4)
    directions = np.random.default_rng(0).normal(size=(500, 3))
    waves = np.insert(directions / np.linalg.norm(directions, axis=1)[:, None], 0, 1, axis=1)
    weights = layout.pressure_weights(frozenset(failed))
    assert not weights[list(failed)].any()
    assert np.abs(waves @ np.linalg.inv(layout.mix) @ weights - 1).max() < 0.6


@pytest.mark.parametrize(
    ("keys", "spare"),
    [
        ({"layout": "ambix"}, [2]),
        ({"layout": "fuma", "mounting": "ceiling", "tilt_deg": 4}, [3]),
        ({"layout": "avs", "tilt_deg": -90}, [1]),
        ({"layout": "ambix", "tilt_deg": -30}, []),
        ({"layout": "a-format"}, []),
    ],
)
def test_only_a_vertical_channel_can_fail_and_leave_the_azimuth(keys, spare):
    layout = Layout(Sensor(**keys), 4)
    assert [channel for channel in range(4) if layout.keeps_azimuth(frozenset({channel}))] == spare
