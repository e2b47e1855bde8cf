from pathlib import Path

import pytest

from edge.errors import EarshotError
from edge.site import parse_site
from edge.site.room import Room

ELL = [(0, 0), (20, 0), (20, 6), (8, 6), (8, 16), (0, 16)]
HALL = '[[floor.room]]\nname = "Hall"\ncorners_m = [[0, 0], [20, 15]]\nheight_m = 3.5\n'
BOX = '[[box]]\nname = "north"\nposition_m = [10, 14, 2.9]\n'


@pytest.mark.parametrize("corners_m", [ELL, ELL[::-1]])
def test_an_l_shaped_room_knows_its_size_and_its_walls(corners_m):
    room = Room(corners_m=corners_m, height_m=3.0)
    assert (room.volume_m3, room.surface_m2) == (600, 2 * 200 + 72 * 3)
    assert [room.reach_m((4, 3), a) for a in (0, 90, 180)] == pytest.approx([16, 13, 4])
    assert [room.reach_m((14, 6), a) for a in (90, -90)] == pytest.approx([0, 6])
    assert [room.holds(at) for at in [(8, 10), (9, 10), (4, 3, 3.5)]] == [True, False, False]


def test_size_m_is_a_rectangle_at_the_origin():
    room = Room(size_m=(20, 15, 3.5))
    assert (room.outline_m, room.volume_m3) == ([(0, 0), (20, 0), (20, 15), (0, 15)], 1050)


def test_a_box_is_in_the_smallest_room_round_it_on_its_own_floor():
    office = '[[floor.room]]\nname = "Office"\ncorners_m = [[8, 12], [12, 15]]\nheight_m = 3\n'
    floors = f'[[floor]]\nname = "Ground"\n{HALL}{office}[[floor]]\nname = "First"\n{HALL}'
    site = parse_site(f'{floors}{BOX}{BOX.replace("north", "up")}floor = "First"', Path("s.toml"))
    assert [site.room_of(box).name for box in site.boxes] == ["Office", "Hall"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[room]\ncorners_m = [[0, 0], [9, 0], [0, 5], [7, 5]]\nheight_m = 3", "`corners_m` cross"),
        ("[room]\ncorners_m = [[0, 0], [900, 600]]\nheight_m = 3", "a side in `corners_m`"),
        ("[room]\ncorners_m = [[0, 0], [9, 6]]", "`height_m` go together"),
        ("[room]\nsize_m = [9, 6, 3]\nheight_m = 3", "not both"),
        (f"[[floor]]\n{HALL}", "is for a hub"),
        (f"[room]\nsize_m = [9, 6, 3]\n{BOX}", "box north is in no room"),
        (f'{BOX}floor = "Attic"', "'Attic'; no floor"),
        (BOX + BOX, "a `name` of its own"),
        ('[[floor]]\npicture = "plan.png"', "`picture_corners_m` go together"),
    ],
)
def test_an_impossible_building_is_refused_by_key(text, complaint):
    with pytest.raises(EarshotError, match=complaint):
        parse_site(text, Path("site.toml"))
