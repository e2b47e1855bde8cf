import itertools

import pytest

from tests.rigs.camera_hall import AHEAD, LEFT, RIGHT


@pytest.fixture
def bench(bench_with):
    return bench_with()


@pytest.mark.parametrize(
    ("greater", "lesser"), list(itertools.pairwise(["gunshot", "scream", "shout", "glass"]))
)
def test_the_greater_sound_takes_the_camera_at_once_and_keeps_it(bench, greater, lesser):
    bench.hear(lesser, LEFT)
    bench.hear(greater, RIGHT)
    assert bench.faces(RIGHT)
    bench.wait(10)
    bench.hear(lesser, LEFT)
    bench.wait(3)
    assert bench.faces(RIGHT)
    assert bench.actions[-1] == f"held on the {greater}"


def test_an_alarming_sound_outranks_one_that_is_not(bench):
    bench.hear("gunshot", LEFT, alarm=False)
    bench.hear("glass", RIGHT, alarm=True)
    assert bench.faces(RIGHT)


def test_the_hold_ends(bench):
    bench.hear("gunshot", LEFT)
    bench.wait(61)
    bench.hear("scream", RIGHT)
    assert bench.faces(RIGHT)


def test_crossfire_turns_it_every_two_seconds_and_ends_on_the_last_shot(bench):
    for place_m in [LEFT, RIGHT] * 20 + [AHEAD]:
        bench.hear("gunshot", place_m)
        bench.wait(0.15)
    bench.wait(2)
    assert bench.faces(AHEAD)
    assert bench.camera.requests.count("AbsoluteMove") <= 5
    assert len(bench.actions) == 41  # every shot is accounted for


def test_another_shot_in_the_picture_renews_the_hold_without_a_move(bench):
    bench.hear("gunshot", RIGHT)
    bench.wait(50)
    bench.hear("gunshot", (10.1, 4.1))
    bench.wait(50)
    bench.hear("scream", LEFT)
    assert bench.actions[1:] == ["already in view", "held on the gunshot"]


BLURRED = {"position_m": None, "bearing_error_deg": 25.0, "likely_position_m": (15.0, 3.0)}


def test_the_blurred_shots_of_a_burst_leave_it_zoomed_in_on_the_gunman(bench):
    bench.hear("gunshot", BLURRED["likely_position_m"])
    for _ in range(10):
        bench.wait(0.4)
        bench.hear("gunshot", (16.0, 5.0), **BLURRED)
    assert set(bench.actions[1:]) == {"already in view"}


def test_a_blurred_shot_in_crossfire_takes_it_back_to_that_gunman(bench):
    bench.hear("gunshot", LEFT)
    bench.wait(2.1)
    bench.hear("gunshot", (16.0, 5.0), **BLURRED)
    assert bench.faces(BLURRED["likely_position_m"])


def test_each_clap_of_a_walk_test_turns_it_at_once(bench):
    for place_m in (LEFT, RIGHT, (10.1, 4.1)):
        bench.hear("other", place_m, test=True)
        assert bench.faces(place_m)


def test_it_goes_home_after_a_quiet_spell_which_screams_put_off(bench):
    bench.hear("gunshot", LEFT)
    bench.wait(50)
    bench.hear("scream", RIGHT)
    bench.wait(119)
    assert bench.faces(LEFT)
    bench.wait(5)
    assert (bench.camera.position, bench.status.activity) == ((0, 0, 0), "idle")


def test_an_operator_is_not_fought_until_they_let_go(bench):
    bench.camera.go(0.5, -0.2)
    bench.wait(5)
    bench.hear("gunshot", LEFT)
    assert (bench.actions, bench.status.activity) == (["left to the operator"], "operator")
    bench.wait(31)
    assert bench.camera.position == (0.5, -0.2, 0)
    bench.hear("gunshot", LEFT)
    assert bench.faces(LEFT)


@pytest.mark.parametrize("after_s", [0.3, 0.6, 10])
def test_it_is_not_sent_home_from_where_an_operator_took_it(bench, after_s):
    bench.hear("gunshot", LEFT)
    bench.wait(after_s)
    bench.camera.go(0.5, -0.2)
    bench.wait(130)
    assert bench.camera.position == (0.5, -0.2, 0)


def test_an_operator_who_only_zooms_in_on_the_shooter_keeps_the_camera(bench):
    bench.hear("gunshot", LEFT)
    bench.wait(3)
    bench.camera.go(*bench.camera.position[:2], 0.4)
    bench.wait(1)
    bench.hear("gunshot", RIGHT)
    assert bench.faces(LEFT)


def test_a_camera_that_tours_for_ever_is_a_warning_until_it_stops(bench):
    for step in range(32):
        assert bench.status.problem is None or step > 29
        bench.camera.go(step % 2 / 2 + 0.1, 0)
        bench.wait(20)
    assert "tours" in bench.status.problem
    bench.wait(31)
    assert bench.status.problem is None


def test_jitter_in_the_readings_is_no_operator(bench):
    for step in range(6):
        bench.camera.go(0.001 * (-1) ** step, 0)
        bench.wait(5)
    assert bench.status.activity == "idle"


def test_a_sound_with_no_bearing_moves_nothing_and_holds_nothing(bench):
    bench.hear("gunshot", LEFT, azimuth_deg=None, position_m=None)
    bench.hear("shout", RIGHT)
    assert bench.actions[0] == "not turned: the sound has no bearing"
    assert bench.faces(RIGHT)


def test_a_drill_never_keeps_the_camera_from_a_real_sound(bench):
    bench.hear("gunshot", LEFT, drill=True, test=True)
    bench.hear("scream", RIGHT)
    assert bench.faces(RIGHT)
    bench.hear("gunshot", LEFT, drill=True, test=True)
    bench.wait(3)
    assert bench.faces(RIGHT)
