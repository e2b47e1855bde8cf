from pathlib import Path

import pytest

from edge.errors import EarshotError
from edge.site import parse_site
from edge.site.room import Zone

ELL = [(0, 0), (6, 0), (6, 2), (2, 2), (2, 6), (0, 6)]


@pytest.mark.parametrize("clockwise", [False, True])
def test_a_concave_zone_holds_its_inside_and_its_edges_either_way_round(clockwise):
    zone = Zone(name="ell", corners_m=ELL[::-1] if clockwise else ELL)
    for x in range(-1, 8):
        for y in range(-1, 8):
            assert zone.holds((x, y)) == (0 <= min(x, y) <= 2 and max(x, y) <= 6)


def test_two_corners_make_a_rectangle():
    zone = Zone(name="door", corners_m=[(4, 1), (2, 3)])
    assert (zone.holds((2.1, 1.1)), zone.holds((4.1, 2))) == (True, False)


@pytest.mark.parametrize(
    "corners", ["[[1, 1], [1, 5]]", "[[0, 0], [4, 0], [0, 2], [4, 2]]", "[[1, 1]]"]
)
def test_corners_that_enclose_nothing_or_cross_are_refused(corners):
    with pytest.raises(EarshotError, match="corners_m"):
        parse_site(f'[[zone]]\nname = "door"\ncorners_m = {corners}', Path("site.toml"))
