"""Cameras that count, move or report otherwise than they should."""

import math

import pytest

from tests.rigs.camera_hall import AHEAD, LEFT, RIGHT, pan_tilt_deg

DEGREES = "SphericalPositionSpaceDegrees"
PRESETS = {"Door": (-0.2, -0.2, 0), "Counter": (0.3, -0.1, 0.1)}
PLACES = {"presets_m": {"door": (1.0, 5.0), "counter": (11.0, 4.0)}}
DOME_IN_DEGREES = {
    "space": DEGREES,
    "pan_units": (-180, 180),
    "tilt_units": (-90, 0),
    "tilt_deg": (-90, 0),
}
REVERSED = {"pan_deg": (170, -170), "tilt_deg": (10, -90)}


@pytest.mark.parametrize(
    ("quirks", "keys"),
    [
        ({}, {}),
        (DOME_IN_DEGREES, {}),
        ({"pan_units": (0, 360), "pan_deg": (0, 360), "tilt_units": (0, 180)}, {}),
        (REVERSED, {"pan_range_deg": (170, -170), "tilt_range_deg": (10, -90)}),
        ({"advertises_absolute": False}, {}),
        ({"refuses": ["GetNodes"]}, {}),
        ({"has_zoom": False}, {}),
        ({"profile_t": True, "login": "digest"}, {}),
        ({"other_heads": ["yard"]}, {}),
        ({"advertises_speed": True, "takes_speed": False}, {}),
    ],
    ids=str,
)
def test_it_faces_the_source(bench_with, quirks, keys):
    bench = bench_with(keys, **quirks)
    for place_m in (LEFT, RIGHT):
        bench.hear("gunshot", place_m)
        bench.wait(6)
        assert bench.faces(place_m)
    assert (bench.status.connected, bench.status.problem) == (True, None)


@pytest.mark.parametrize(
    "quirks", [{"reports_position": False}, {"refuses": ["GetStatus"]}], ids=str
)
def test_one_that_reports_no_position_is_still_turned_and_says_so(bench_with, quirks):
    bench = bench_with(**quirks)
    bench.hear("gunshot", LEFT)
    bench.wait(6)
    assert (bench.faces(LEFT), bench.status.connected) == (True, True)
    assert "does not report its position" in bench.status.problem


@pytest.mark.parametrize("refuses", [[], ["AbsoluteMove"]], ids=["to an aim", "to a preset"])
def test_it_turns_at_full_speed_whatever_its_default(bench_with, refuses):
    keys = PLACES if refuses else {}
    bench = bench_with(keys, presets=PRESETS, advertises_speed=True, refuses=refuses)
    bench.hear("gunshot", LEFT)
    assert bench.camera.speed == 1


def test_endless_pan_in_degrees_is_sent_as_degrees(bench_with):
    bench = bench_with(space=DEGREES, pan_units=(-math.inf, math.inf), tilt_units=(-180, 180))
    bench.hear("gunshot", LEFT)
    assert bench.camera.position[:2] == pytest.approx(pan_tilt_deg(LEFT), abs=0.01)


def test_limits_set_in_the_camera_are_kept(bench_with):
    bench = bench_with(tilt_limits=(-0.1, 0))
    bench.hear("gunshot", LEFT)
    assert bench.camera.angles_deg == pytest.approx((pan_tilt_deg(LEFT)[0], -9), abs=0.1)


@pytest.mark.parametrize(
    "quirks",
    [
        {"obeys_absolute": False},
        {"refuses": ["AbsoluteMove"]},
        {"obeys_absolute": False, "reports_position": False},
    ],
    ids=str,
)
def test_where_absolute_move_fails_even_the_first_shot_gets_its_preset_at_once(bench_with, quirks):
    bench = bench_with(PLACES, presets=PRESETS, **quirks)
    for place_m, name in ((RIGHT, "Counter"), (LEFT, "Door")):
        bench.hear("gunshot", place_m)
        assert bench.camera.position == PRESETS[name]
        bench.wait(6)
        assert bench.status.activity == "holding"


def test_once_absolute_move_is_proved_presets_rest_until_it_fails(bench_with):
    bench = bench_with(PLACES, presets=PRESETS)
    for place_m in (RIGHT, AHEAD):
        bench.hear("gunshot", place_m)
        bench.wait(3)
        assert bench.faces(place_m)
    assert bench.camera.requests.count("GotoPreset") == 1
    bench.camera.obeys_absolute = False
    bench.hear("gunshot", LEFT)
    bench.wait(1.3)
    assert bench.camera.position == PRESETS["Door"]
    assert bench.actions[-1].endswith("sent to preset door")


def test_a_deleted_preset_gives_way_to_the_next_nearest(bench_with):
    bench = bench_with(PLACES, presets={"Door": PRESETS["Door"]}, refuses=["AbsoluteMove"])
    bench.hear("gunshot", RIGHT)
    assert bench.actions == ["sent to preset door"]


@pytest.mark.parametrize(
    "quirks", [{"obeys_absolute": False}, {"refuses": ["AbsoluteMove"]}], ids=str
)
def test_a_camera_that_cannot_be_turned_says_so(bench_with, quirks):
    bench = bench_with(**quirks)
    bench.hear("gunshot", RIGHT)
    bench.wait(6)
    assert "AbsoluteMove" in bench.status.problem
    assert "AbsoluteMove" in bench.actions[-1]


@pytest.mark.parametrize("late", [False, True])
def test_a_slow_camera_that_always_says_idle_is_not_taken_for_an_operator(bench_with, late):
    bench = bench_with({"home_after_s": 8}, units_per_s=0.1, reports_only_at_rest=late)
    bench.hear("gunshot", RIGHT)
    bench.wait(7)
    assert (bench.faces(RIGHT), bench.status.activity) == (True, "holding")
    bench.wait(10)
    assert (bench.status.activity, bench.status.problem) == ("idle", None)


def test_a_hidden_end_stop_is_reported_and_is_no_operator(bench_with):
    bench = bench_with(hidden_pan_stop=0.2)
    for place_m in (LEFT, RIGHT):
        bench.hear("gunshot", place_m)
        bench.wait(3)
    assert bench.status.problem == "AbsoluteMove left it 23° from its aim"
    assert bench.status.activity == "holding"


def test_an_operator_who_takes_it_in_mid_turn_keeps_it(bench_with):
    bench = bench_with(units_per_s=0.5)
    bench.hear("gunshot", LEFT)
    bench.wait(3)
    bench.hear("gunshot", RIGHT)
    bench.wait(0.3)
    bench.camera.go(-0.5, -0.5)
    bench.wait(3)
    assert bench.status.activity == "operator"


@pytest.mark.parametrize(
    ("keys", "home"), [({"home_preset": "Door"}, PRESETS["Door"]), ({}, (0.1, -0.1, 0))]
)
def test_home_is_a_named_preset_or_failing_all_else_where_it_was(bench_with, keys, home):
    bench = bench_with(keys | {"home_after_s": 5}, presets=PRESETS, refuses=["GotoHomePosition"])
    bench.camera.go(0.1, -0.1)
    bench.wait(35)
    bench.hear("gunshot", RIGHT)
    bench.wait(6)
    assert bench.camera.position == home


def test_status_gives_the_aim_in_the_rooms_frame(bench_with):
    bench = bench_with()
    bench.camera.steer_deg(30, -20)
    bench.wait(5)
    aim = bench.status.aim
    assert (aim.azimuth_deg, aim.elevation_deg, aim.field_of_view_deg) == pytest.approx(
        (60, -20, 55)
    )


@pytest.mark.parametrize("profile_t", [False, True])
@pytest.mark.parametrize("profile", ["yard", "yard view"])
def test_the_site_file_chooses_among_heads(bench_with, profile, profile_t):
    bench = bench_with({"profile": profile}, other_heads=["dock", "yard"], profile_t=profile_t)
    bench.hear("gunshot", LEFT)
    assert (bench.camera.other_moves, bench.camera.position) == (["yard"], (0, 0, 0))


def test_an_unknown_head_moves_no_other(bench_with):
    bench = bench_with({"profile": "roof"}, other_heads=["yard"])
    assert bench.status.problem == "it has no `profile` 'roof'; choose from 'main', 'yard'"
