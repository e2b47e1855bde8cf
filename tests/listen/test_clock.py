import time
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.listen.clock import RTC, battery_advice, clock_is_set
from tests.rigs.listener import MONDAY_NOON, FakeTime


@given(st.lists(st.floats(-8000, 8000), max_size=10), st.booleans())
def test_times_stay_in_order_through_any_steps(steps_s, is_set):
    fake = FakeTime()
    fake.is_set = is_set
    clock = fake.clock()
    for step_s in steps_s:
        before = clock.now()
        fake.start_s += step_s
        fake.sleep(1)
        assert clock.now() > before


@pytest.mark.parametrize("step_s", [-300, 300])
def test_a_step_is_marked_until_the_time_is_right_again(step_s):
    fake = FakeTime()
    clock = fake.clock()
    fake.start_s += step_s
    clock.now()
    assert clock.state == "stepped"
    fake.sleep(610)
    assert (clock.now(), clock.state) == (MONDAY_NOON + timedelta(seconds=610 + step_s), "set")


def test_a_clock_at_1970_counts_on_from_the_last_time_on_record():
    fake = FakeTime(MONDAY_NOON.replace(year=1970))
    clock = fake.clock(floor=MONDAY_NOON)
    fake.sleep(5)
    assert (clock.now(), clock.state) == (MONDAY_NOON + timedelta(seconds=5), "unset")


def test_a_set_clock_wins_over_a_record_from_the_far_future():
    assert FakeTime().clock(floor=MONDAY_NOON.replace(year=2099)).now() == MONDAY_NOON


@pytest.mark.parametrize(
    ("file", "ahead_s", "is_set"),
    [
        ("sys/class/rtc/rtc0/since_epoch", 0, True),
        ("sys/class/rtc/rtc0/since_epoch", -86_400, False),
        ("run/systemd/timesync/synchronized", 0, True),
        ("etc/fake-hwclock.data", 0, False),
    ],
)
def test_only_a_battery_clock_or_the_network_vouches(tmp_path, file, ahead_s, is_set):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{time.time() + ahead_s:.0f}\n")
    assert clock_is_set(tmp_path) is is_set


@pytest.mark.parametrize(
    ("battery_uv", "charging_uv", "is_set", "advised"),
    [(0, 0, False, True), (2_900_000, 0, True, True), (2_900_000, 3_000_000, True, False)],
)
def test_a_pi_5s_clock_needs_a_battery_that_is_charged(
    tmp_path, battery_uv, charging_uv, is_set, advised
):
    (tmp_path / RTC).mkdir(parents=True)
    values = {"battery_voltage": battery_uv, "charging_voltage": charging_uv}
    for name, value in (values | {"since_epoch": round(time.time())}).items():
        (tmp_path / RTC / name).write_text(f"{value}\n")
    assert (clock_is_set(tmp_path), bool(battery_advice(tmp_path))) == (is_set, advised)


def test_the_first_event_behind_the_last_is_marked_however_late_it_comes():
    fake = FakeTime()
    clock = fake.clock()
    clock.stamp()
    fake.start_s -= 400 * 86_400
    clock.now()
    fake.sleep(3600)
    assert [clock.stamp()[1] for _ in range(2)] == ["stepped", "set"]
