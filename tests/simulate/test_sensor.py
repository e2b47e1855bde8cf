import numpy as np
import pytest

from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site.sensor import Sensor
from tests.rigs.bearings import SENSOR_M, dry

TRIANGLE_M = [(0.0, 0.0, 0.0), (0.343, 0.0, 0.0), (0.0, 0.1, 0.0)]


def test_a_source_on_the_left_is_in_the_ambix_y_channel_at_half_strength_from_2_m():
    sound = dry("speech")
    heard = SimulatedSensor(Sensor(layout="ambix", rate_hz=16_000)).render(sound, (0, 2, 0))
    assert heard[16:][: len(sound)] == pytest.approx(np.outer(sound, [0.5, 0.5, 0, 0]), abs=1e-4)


def test_an_array_hears_the_sound_first_at_the_nearest_microphone():
    sensor = SimulatedSensor(Sensor(layout="array", microphones_m=TRIANGLE_M))
    peaks = sensor.render(dry("clap"), (50, 0, 0)).argmax(axis=0)
    assert (peaks - peaks[0]).tolist() == [0, -48, 0]


def test_the_background_has_its_level_and_a_third_of_its_power_on_each_axis():
    noise = SimulatedSensor(Sensor(layout="ambix")).background(3, -40)
    assert noise.var(axis=0) == pytest.approx(1e-4 * np.array([1, 1 / 3, 1 / 3, 1 / 3]), rel=0.1)


def test_the_hall_decays_at_its_reverberation_time():
    sensor = SimulatedSensor(Sensor(layout="ambix", position_m=SENSOR_M), Hall(reverberation_s=0.6))
    pressure = sensor.response(np.array([13, 5, 1.5]))[:, 0]
    loss_db = 10 * np.log10(pressure[9600:12_000].var() / pressure[24_000:26_400].var())
    assert loss_db == pytest.approx(30, abs=1)


def test_a_tetrahedron_overloads_first_in_the_capsule_that_faces_the_sound():
    sensor = SimulatedSensor(Sensor(layout="a-format"))
    clap = 3 * dry("clap") / np.abs(dry("clap")).max()
    peaks = np.abs(sensor.record(1, [(0.2, clap, sensor.place(45, 35.26, 2))])).max(axis=0)
    assert peaks[0] == 1
    assert peaks[1:] == pytest.approx(0.5, abs=0.1)
