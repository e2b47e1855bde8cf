import pytest

from edge.errors import EarshotError
from edge.recognise.model import load_model
from edge.simulate.drill import hear_drill
from edge.site import parse_site

ZONE = '[[zone]]\nname = "Door"\ncorners_m = [[10, 5], [14, 9]]\n'
L_SHAPE = (
    "[room]\nheight_m = 3.5\ncorners_m = [[5, 2], [25, 2], [25, 10], [9, 10], [9, 20], [5, 20]]\n"
)
BOX = '[sensor]\nlayout = "avs"\nposition_m = [10, 3, 2.9]\nheading_deg = 40\n'
HUB = '[mqtt]\nhost = "127.0.0.1"\n[[box]]\nname = "north"\nposition_m = [10, 3, 2.9]\n'


def drill(text, tmp_path, spot_m=None):
    return hear_drill(parse_site(text, tmp_path / "site.toml"), load_model(), spot_m, None)


@pytest.mark.parametrize("text", [BOX, BOX + "full_scale_db_spl = 135\n", HUB])
def test_the_shot_is_recognised_where_it_was_put(tmp_path, text):
    shot = drill(text + L_SHAPE + ZONE, tmp_path, (12, 7))
    assert (shot.label, shot.alarm, shot.zone) == ("gunshot", True, "Door")
    assert shot.position_m == pytest.approx((12, 7), abs=0.5)


@pytest.mark.parametrize("text", ["", BOX, BOX + L_SHAPE, L_SHAPE], ids=range(4))
def test_it_needs_no_layout_room_or_place(tmp_path, text):
    assert drill(text, tmp_path).alarm


@pytest.mark.parametrize("spot_m", [(20, 18), (float("nan"), 0)])
def test_a_place_outside_the_room_is_refused(tmp_path, spot_m):
    with pytest.raises(EarshotError, match="--at"):
        drill(BOX + L_SHAPE, tmp_path, spot_m)
