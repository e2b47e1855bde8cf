"""A burst's blurred shots, as each output tells of them."""

import numpy as np
import pytest
from msgspec.structs import replace

from edge.decide.rules import ruled
from edge.hub.recordings import merge_recordings
from edge.pipeline import Pipeline
from edge.recognise.loudness import at_level
from edge.recognise.model import load_model
from edge.simulate import sounds
from edge.simulate.holdup import HALL, holdup_site
from edge.simulate.sensor import SimulatedSensor
from edge.site.room import Zone
from edge.site.templates import fields_of
from edge.view.wording import describe
from tests.rigs.building import building, heard
from tests.rigs.journal import JournalRig
from tests.rigs.listener import MONDAY_NOON

GUNMAN_M = (16.0, 9.0, 1.5)
SITE = replace(holdup_site(), zones=[Zone(name="Vault", corners_m=[(12, 4), (20, 15)])])


@pytest.fixture(scope="module")
def blurred():
    """The last shot of a burst that has no position of its own."""
    shot = at_level(sounds.gunshot(np.random.default_rng(1)), 0)
    cues = [(2 + 0.15 * count, shot, GUNMAN_M) for count in range(8)]
    samples = SimulatedSensor(SITE.sensor, HALL).record(4, cues)
    pipeline = Pipeline(SITE, load_model(), rate_hz=48_000, channels=4)
    event = [e for e in pipeline.process(samples) if e.alarm and not e.position_m][-1]
    return replace(event, time=MONDAY_NOON)


def test_messages_name_the_gunmans_place(blurred):
    fields = fields_of(blurred, "Bank")
    assert "gunshot at Vault" in fields["summary"]
    assert (float(fields["x_m"]), float(fields["y_m"])) == pytest.approx(GUNMAN_M[:2], abs=3)


def test_pages_show_that_place_as_only_likely(blurred):
    item = describe(blurred, SITE, 0, "")
    assert item.where.startswith("Vault, Hall, probably x")
    assert (item.marker_m, item.placed) == (blurred.likely_position_m, False)


def test_a_zones_rule_raises_the_alarm_for_it_too(blurred):
    zones = [replace(SITE.zones[0], alarm_on=["gunshot"])]
    assert ruled(blurred, True, frozenset(), zones).alarm


def test_a_hub_takes_the_place_from_its_own_crossing_and_never_from_a_box():
    door_m, blur = (17.0, 3.0, 1.5), {"bearing_error_deg": 45.0, "likely_position_m": (1.0, 1.0)}
    shots = {
        box: [heard(box, 1, door_m), heard(box, 2, door_m, **blur), heard(box, 9, door_m, **blur)]
        for box in ("south", "north")
    }
    first, second, lone = merge_recordings(building(), shots)
    assert (second.best_position_m, second.zone) == (first.position_m, "by the door")
    assert (lone.best_position_m, lone.zone) == (None, None)


def test_a_search_by_zone_finds_it(blurred, tmp_path):
    box = JournalRig(tmp_path, '[[zone]]\nname = "Vault"\ncorners_m = [[12, 4], [20, 15]]')
    with box.start() as writer:
        writer.publish(replace(blurred, name="aa-1"))
    assert [event.zones for event in box.reader.events(zones=["Vault"])] == [["Vault"]]
