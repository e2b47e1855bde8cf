import pytest
from msgspec.structs import replace

from edge.locate.recent import RecentSources
from tests.rigs.building import BOXES_M, heard

DOOR_M, DESK_M = (17.0, 3.0, 1.5), (4.0, 11.0, 1.5)


def sharp(fired_s, place_m, **changes):
    placed = {"position_m": place_m[:2], "position_error_m": 1.0}
    return heard("south", fired_s, place_m, **placed | changes)


def blurred(fired_s, place_m, **changes):
    return heard("south", fired_s, place_m, bearing_error_deg=25.0, **changes)


def placed(*events):
    sources = RecentSources(1.5)
    return [sources.placed(event, BOXES_M["south"]) for event in events]


def test_a_long_bursts_blurred_shots_keep_their_measurements_and_take_its_place():
    burst = [blurred(1 + step / 2, DOOR_M) for step in range(30)]
    _, *later = placed(sharp(0, DOOR_M, zone="Door"), *burst)
    assert later == [replace(shot, likely_position_m=DOOR_M[:2], zone="Door") for shot in burst]


def test_in_crossfire_each_shot_takes_its_own_gunmans_place():
    events = placed(sharp(0, DOOR_M), sharp(1, DESK_M), blurred(2, DOOR_M), blurred(3, DESK_M))
    assert [event.best_position_m for event in events] == [DOOR_M[:2], DESK_M[:2]] * 2


@pytest.mark.parametrize(
    "later",
    [
        blurred(1, DESK_M),
        blurred(6, DOOR_M),
        blurred(-6, DOOR_M),
        blurred(0, DOOR_M),
        blurred(1, DOOR_M, label="scream"),
        blurred(1, DOOR_M, test=True),
        blurred(1, DOOR_M, room="Office"),
        sharp(1, (16.0, 2.7, 1.5), position_error_m=1.5, bearing_error_deg=5.0),
    ],
    ids=["elsewhere", "after", "before", "itself", "label", "test", "room", "as sure"],
)
def test_a_sound_takes_no_place_from_another_source(later):
    assert placed(sharp(0, DOOR_M), later)[1] == later
