import numpy as np
import pytest
from msgspec.structs import replace

from edge.simulate.faults import gained, hiss, looped, shaped
from tests.rigs.health import AMBIX, RATE_HZ, SENSORS, room, watch

every_layout = pytest.mark.parametrize("layout", SENSORS)


def hum(sound, dbfs):
    time_s = np.arange(len(sound))[:, None] / RATE_HZ
    return sum(10 ** (dbfs / 20) * np.sin(2 * np.pi * 50 * k * time_s) / k for k in range(1, 8))


@pytest.mark.parametrize(
    ("word", "failure"),
    [
        ("silent", lambda sound: 0 * sound),
        ("silent", lambda sound: sound / 1000),
        ("stuck", lambda sound: 0 * sound + 1),
    ],
)
def test_a_hard_failure_shows_within_four_seconds_and_clears_by_itself(word, failure):
    faults = watch(room(2.5), failure(room(6.5)), room(6, seed=1)).faults
    assert faults[:3] == ["", "", ""]
    assert all(word in fault for fault in faults[5:9])
    assert faults[-1] == ""


@pytest.mark.parametrize("loop_s", [0.0641, 0.5, 1, 1.365, 2, 5.46])
@pytest.mark.parametrize("channels", [1, 4])
def test_a_looping_driver_is_a_fault_for_as_long_as_it_loops(loop_s, channels):
    stuck = looped(room(40, seed=1), round(loop_s * RATE_HZ))
    faults = watch(np.concatenate([room(3), stuck, room(6, seed=2)])[:, :channels]).faults
    assert all("stuck" in fault for fault in faults[int(loop_s) + 10 : 43])
    assert faults[2] == faults[-1] == ""


@every_layout
@pytest.mark.parametrize("hum_dbfs", [-200, -80])
def test_hiss_in_place_of_a_room_is_a_fault_with_or_without_a_history(layout, hum_dbfs):
    unplugged = hiss(room(12), -95) + hum(room(12), hum_dbfs)
    assert "only hiss" in watch(unplugged, sensor=SENSORS[layout]).faults[8]
    faults = watch(room(5, layout), unplugged, room(3, layout, seed=1), sensor=SENSORS[layout])[0]
    assert all("only hiss" in fault for fault in faults[13:17])
    assert faults[4] == faults[-1] == ""


@pytest.mark.parametrize("layout", ["ambix", "a-format", "array"])
@pytest.mark.parametrize("rise_db", [{20: 12, 300: 0}, {20: 26, 8000: 0}], ids=["flicker", "pink"])
def test_hiss_that_rises_in_the_bass_is_a_fault_and_a_room_as_faint_is_not(layout, rise_db):
    unplugged = shaped(hiss(room(30)), RATE_HZ, rise_db) + hum(room(30), -85)
    faults = watch(room(5, layout), unplugged, sensor=SENSORS[layout]).faults
    assert all("only hiss" in fault for fault in faults[20:])
    pink_room = shaped(room(30, layout, dbfs=-95), RATE_HZ, {20: 0, 400: -13, 3000: -4})
    assert set(watch(pink_room, sensor=SENSORS[layout]).faults) == {""}


def test_an_unplugged_lead_that_crackles_is_a_fault_all_the_same():
    unplugged = hiss(room(25))
    unplugged[RATE_HZ // 2 :: 4 * RATE_HZ] = 0.3
    assert all("only hiss" in fault for fault in watch(room(5), unplugged).faults[16:])


def test_a_constant_in_a_spare_channel_hides_no_loop():
    sensor = replace(AMBIX, channels=5)
    stuck = np.pad(looped(room(12), 21_841), [(0, 0), (0, 1)], constant_values=0.5)
    assert "stuck" in watch(stuck, sensor=sensor).faults[-1]


def test_an_unplugged_mono_microphone_is_a_fault():
    assert "only hiss" in watch(hiss(room(9)[:, :1])).faults[-1]


def test_endless_clipping_is_a_fault_and_a_long_burst_of_it_is_not():
    faults = watch(room(2), np.clip(room(17, dbfs=10), -1, 1), room(2, seed=1)).faults
    assert set(faults[:14]) == {""} == {faults[-1]}
    assert "clipping" in faults[18]
    assert "clipping" in watch(np.clip(room(8, dbfs=10), -1, 1)).faults[-1]


@every_layout
@pytest.mark.parametrize(
    "night",
    [
        lambda sound: gained(sound, -30) + hiss(sound),
        lambda sound: shaped(sound, RATE_HZ, {60: -15, 500: -45}) + hiss(sound, -92),
        lambda sound: np.round(gained(sound, -28) * 32768) / 32768,
    ],
    ids=["faint", "rumbling", "16 bits"],
)
def test_a_quiet_night_is_no_fault(layout, night):
    parts = room(20, layout), night(room(60, layout, seed=1)), room(5, layout)
    assert set(watch(*parts, sensor=SENSORS[layout]).faults) == {""}
