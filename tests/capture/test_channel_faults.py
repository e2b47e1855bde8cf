import numpy as np
import pytest

from edge.capture.health import SensorHealth
from edge.simulate.faults import draught, fluctuating, gained, hiss
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site.sensor import Sensor
from tests.rigs.health import AMBIX, RATE_HZ, SENSORS, room, watch

every_layout = pytest.mark.parametrize("layout", SENSORS)


def failed(*parts, **options):
    return watch(*parts, **options).health.failed_channels


@every_layout
@pytest.mark.parametrize(
    ("channel", "words", "failure"),
    [
        (0, "dead", lambda sound: 0.0),
        (0, "dead", lambda sound: hiss(sound, -92)[:, 0]),
        (2, "dead", lambda sound: hiss(sound, -110)[:, 0]),
        (2, "stuck", lambda sound: -1.0),
        (2, "a copy of channel 1", lambda sound: sound[:, 1]),
    ],
)
def test_a_failed_channel_is_named_and_recovers(layout, channel, words, failure):
    steady, talk, sensor = room(5, layout), fluctuating(room(5, layout), RATE_HZ), SENSORS[layout]
    steady[:, channel], talk[:, channel] = failure(steady), failure(talk)
    assert f"channel {channel} (counting from 0) is {words}" in watch(steady, sensor=sensor)[0][0]
    assert failed(room(2, layout, seed=1), talk, sensor=sensor, quiet=False) == {channel}
    assert failed(steady, room(3, layout, seed=1), sensor=sensor) == set()


def test_a_dead_channel_stays_failed_when_the_room_sinks_to_its_hiss():
    evening = gained(room(30), np.array([0, 0, -32, -32])) * [0, 1, 1, 1]
    assert all("channel 0" in fault for fault in watch(evening + hiss(evening)).faults)


@pytest.mark.parametrize(
    ("weights", "channels"),
    [([0.01, 1, 1, 1], {0}), ([1, 0, 0, 0], {1, 2, 3}), ([0, 0, 1, 0], {0, 1, 3})],
)
def test_whichever_channels_are_left_are_kept(weights, channels):
    assert failed(room(2) * weights) == channels


def test_mono_spread_over_four_channels_is_no_sound_field():
    assert failed(room(2)[:, [0, 0, 0, 0]]) == {1, 2, 3}


@every_layout
@pytest.mark.parametrize("bearing", [(0, 0), (90, 0), (45, 0), (-135, -35.26), (45, 35.26)])
def test_a_steady_noiseless_source_on_an_axis_or_a_diagonal_fails_nothing(layout, bearing):
    simulated = SimulatedSensor(SENSORS[layout])
    sound = simulated.render(room(5, dbfs=-30)[:, 0], simulated.place(*bearing, 3))
    assert watch(sound[: 5 * RATE_HZ], sensor=SENSORS[layout]).faults == [""] * 5


@pytest.mark.parametrize("voices", [1, 6], ids=["a held note", "a choir"])
@pytest.mark.parametrize("seed", range(4))
def test_standing_waves_fail_nothing(voices, seed):
    rng, time_s = np.random.default_rng(seed), np.arange(10 * RATE_HZ) / RATE_HZ
    pitches_hz = rng.uniform(200, 870, voices)
    song = sum(np.sin(2 * np.pi * k * hz * time_s) / k**2 for hz in pitches_hz for k in (1, 2, 3))
    sensor = SimulatedSensor(Sensor(rate_hz=RATE_HZ, layout="ambix", position_m=(10, 1, 3)), Hall())
    sound = sensor.render(0.03 * song, (*rng.uniform(4, 14, 2), 1.5))[: len(time_s)]
    assert set(watch(sound + room(10)).faults) == {""}


@pytest.mark.parametrize("level_dbfs", [-60, -45, -30])
def test_a_draught_fails_nothing(level_dbfs):
    windy = draught(room(15, dbfs=-75), RATE_HZ, level_dbfs)
    assert set(watch(windy).faults + watch(room(5, seed=1), windy).faults) == {""}


def test_only_the_channels_in_use_count():
    sensor = Sensor(rate_hz=RATE_HZ, layout="ambix", channels=6, channel_map=[1, 2, 3, 4])
    sound = np.pad(room(4), [(0, 0), (1, 1)])
    assert watch(sound, sensor=sensor).faults == [""] * 4
    assert failed(sound * [1, 1, 1, 1, 0, 1], sensor=sensor) == {4}
    assert watch(room(4)[:, [0, 0]], sensor=Sensor()).faults == [""] * 4


@pytest.mark.parametrize("layout", ["ambix", "fuma"])
@pytest.mark.parametrize("turn", [1, 2, 3])
def test_rotated_channels_are_named_and_none_is_trusted(layout, turn):
    rotated = np.roll(room(6, layout), turn, axis=1)
    faults, _, health = watch(rotated, sensor=SENSORS[layout])
    assert f"pressure seems to be on channel {turn}" in faults[-1]
    assert (health.misordered, health.failed_channels) == (True, {0, 1, 2, 3})
    assert failed(rotated, room(7, layout, seed=1), sensor=SENSORS[layout]) == set()


def test_n3d_scaling_is_named_and_is_no_fault():
    faults, _, health = watch(room(6) * [1, *[3**0.5] * 3])
    assert (set(faults), "N3D" in health.notes[0]) == ({""}, True)
    assert watch(room(6)).health.notes == []


def test_a_recording_may_lack_height_but_may_not_lose_it():
    health = SensorHealth(AMBIX, rate_hz=RATE_HZ, channels=4)
    health.allow_horizontal_only()
    seconds, flat = room(6).reshape(6, RATE_HZ, 4), np.float32([1, 1, 0, 1])
    health.inspect(seconds[0] * flat, quiet=True)
    assert (health.faults, health.failed_channels, len(health.notes)) == ([], {2}, 1)
    for second in [*seconds[1:5], seconds[5] * flat]:
        health.inspect(second, quiet=True)
    assert health.faults == ["sensor channel 2 (counting from 0) is dead"]
