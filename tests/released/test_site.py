"""A site file that release 0.1.0 wrote with `init`, and then calibrated."""

import shutil
from pathlib import Path

from edge.site import load_site
from edge.site.edit import edit_site

SITE_FILE = Path(__file__).with_name("site") / "site.toml"


def test_it_keeps_its_calibration_and_its_relays_polarity():
    site = load_site(SITE_FILE)
    sensor = site.sensor
    assert (sensor.full_scale_db_spl, sensor.heading_deg) == (117.8, 70)
    assert (sensor.channel_map, sensor.channel_gains) == ([0, 2, 1, 3], [1, 1, 1.396, -1])
    assert site.relay.active_low
    assert "rewire" in site.relay.warnings()[0]


def test_a_new_calibration_changes_only_its_own_line(tmp_path):
    copy = Path(shutil.copy(SITE_FILE, tmp_path))
    edit_site(copy, ("sensor",), {"full_scale_db_spl": 119.5})
    assert copy.read_text() == SITE_FILE.read_text().replace("117.8", "119.5")
