from pathlib import Path

import pytest

from edge.errors import EarshotError
from edge.site import parse_site


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[sensor]\nheading = 90", "unknown key `heading` at `sensor`"),
        ('[sensor]\n"a\\nb" = 1', "unknown key `a b`"),
        ("[sensor]\nheading_deg = nan", "at `sensor.heading_deg`"),
        ('[sensor]\nfull_scale_db_spl = "120"', "a number, got text in quotes at `sensor.full_"),
        ("[sensor]\nheading_deg = 90,5\n", "in `heading_deg`"),
        ("[sensor]\nlayout = ambix", "in `layout`; text goes in straight quotes"),
        ("[sensor]\nlayout = “ambix”", "curly quotes"),
        ('[sensor]\nlayout = "avs"\nlayout = "fuma"', "in `layout`"),
        ('[camera]\nhost = "a"', "written [[so]] at `camera`"),
        ('[journal]\npath = ""', "a path in quotes at `journal.path`"),
        ('[rules]\nholidays = ["2027-12-25"]', "a date without quotes"),
        ("[room]\nsize_m = [9, 9, 3]\nsource_height_m = 150", "`source_height_m` is above"),
        ("room.size_m = [800, 600, 300]", "height in `size_m` is 300; give 1.8 to 30, in metres"),
        ("room.size_m = [800, 600, 3]", "a side in `size_m` is 800"),
        ("room.source_height_m = 5", "`source_height_m` is 5"),
        ("room = {size_m = [9, 9, 3], reverberation_s = 8}", "`reverberation_s` is 8, but"),
        ("room = {size_m = [40, 30, 9], reverberation_s = 0.2}", "`reverberation_s` is 0.2, but"),
        ("sensor.position_m = [400, 50, 290]", "`sensor.position_m` is above any ceiling"),
        ("sensor.full_scale_db_spl = 194", "at `sensor.full_scale_db_spl`"),
        (
            'room.size_m = [9, 9, 3]\n[[zone]]\nname = "door"\ncorners_m = [[0, 0], [300, 200]]',
            "`corners_m` of zone door is far outside",
        ),
        ("[relay]\nlatch = True", "in `latch`; write true or false"),
        ('[journal]\npath = "C:\\data"', "in `path`; write a path with /"),
        ('[mqtt]\npassword = "hunter2"', "name that in `password_file`"),
        (
            'room.size_m = [9, 9, 3]\n[[camera]]\nhost = "a"\nposition_m = [400, 50, 300]',
            "`position_m` of camera 1 is far outside",
        ),
        ("[mqtt]\npassword = hunter2", "in `password`"),
    ],
)
def test_a_mistake_gets_one_line_that_names_its_key(text, words):
    with pytest.raises(EarshotError) as caught:
        parse_site(text, Path("site.toml"))
    assert words in str(caught.value)
    assert not any(part in str(caught.value) for part in ("\n", "hunter2"))
