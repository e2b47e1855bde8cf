from datetime import timedelta

import pytest

from edge.errors import EarshotError
from tests.rigs.listener import MONDAY_NOON, FakeTime

DAY_S = 86_400


def start(box, name, duration_s):
    box.listener.arming.tests.set(name, duration_s)
    return box.run(0.1)


def modes(box):
    return [mode.name for mode in box.run(0.1).status().modes]


@pytest.mark.parametrize("name", ["walk test", "calibration", "trial"])
def test_a_mode_holds_the_contacts_off_across_a_restart(bench, name):
    start(bench(), name, 600)
    box = bench(time=FakeTime(MONDAY_NOON + timedelta(minutes=1)))
    event = box.hear("gunshot", "gunshot")
    assert (event.alarm, event.test, modes(box)) == (True, True, [name])
    assert (box.pulses("alarm"), box.pulses("confirmed"), box.high("fault")) == (0, 0, False)
    assert box.status().outcomes[0].action == f"would have signalled; held off ({name})"


@pytest.mark.parametrize("step_s", [0, -3600, -400 * DAY_S])
def test_a_walk_test_ends_in_time_whatever_the_clock_does(bench, step_s):
    box = start(bench(), "walk test", 1800)
    box.time.start_s += step_s
    box.time.sleep(1790)
    assert modes(box) == ["walk test"]
    assert modes(box.run(10)) == []


def test_a_walk_test_cannot_be_longer_than_half_an_hour(bench):
    with pytest.raises(EarshotError, match="30 minutes at most"):
        start(bench(), "walk test", 1801)


def test_a_restart_with_the_clock_gone_back_ends_a_walk_test_but_not_a_trial(bench):
    start(start(bench(), "walk test", 600), "trial", 7 * DAY_S)
    assert modes(bench(time=FakeTime(MONDAY_NOON - timedelta(days=30)))) == ["trial"]


def test_an_ended_trial_does_not_come_back_under_a_wrong_clock(bench):
    box = start(bench(), "trial", DAY_S)
    box.time.sleep(DAY_S)
    box.listener.arming.tests.forget_ended()
    assert modes(bench()) == []


def test_a_shot_in_a_test_does_not_confirm_one_after_it(bench):
    box = start(bench(), "walk test", 600)
    box.hear("gunshot")
    start(box, "walk test", 0).hear("gunshot")
    assert (box.high("alarm"), box.high("confirmed")) == (True, False)


def test_a_mode_that_cannot_be_saved_does_not_start(bench, tmp_path):
    (tmp_path / "site.state").touch()
    box = bench()
    with pytest.raises(EarshotError, match="cannot save"):
        start(box, "trial", DAY_S)
    assert modes(box) == []


def test_a_damaged_file_leaves_the_box_armed(bench, tmp_path, caplog):
    (tmp_path / "site.state").mkdir()
    (tmp_path / "site.state/modes.json").write_text('{"format": 1, "spa')
    assert modes(bench()) == []
    assert "modes.json cannot be read" in caplog.text
