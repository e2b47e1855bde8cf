import numpy as np
import pytest

from edge.capture.ring import Ring
from edge.geometry import angle_between_deg, bearing_of, unit_vector
from edge.locate import Locator
from edge.locate.histogram import mirrored_into_room
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from tests.rigs.bearings import SENSOR_M, dry, error_deg, locate, record, surveyed

SITE = surveyed(bearing_method="histogram", rate_hz=16_000)
DESK, FAR_DESK = (12.0, 4.5, 1.5), (15.0, 6.0, 1.5)


def test_the_threshold_learns_a_hum_that_would_outvote_the_event():
    hum = np.sin(2 * np.pi * 500 * np.arange(24_000) / 16_000)
    cues = (0, 0.2 * hum, (6, 4, 1.5)), (1, dry("clap"), DESK)
    ring, locator = Ring(24_000, 4), Locator(SITE, rate_hz=16_000, channels=4)
    ring.write(SimulatedSensor(SITE.sensor).record(1.5, cues))
    assert error_deg(SITE, locator.locate(ring, 16_000, 19_000), DESK) > 45
    locator.learn_background(ring, 0, 16_000)
    assert error_deg(SITE, locator.locate(ring, 16_000, 19_000), DESK) < 1


@pytest.mark.parametrize(
    ("heard_m", "source_m"),
    [
        ((3, 4, 2.6), (3, 4, -1.4)),
        ((3, -4, -1.4), (3, 4, -1.4)),
        ((3, -0.5, -1.4), (3, -0.5, -1.4)),
    ],
    ids=["ceiling", "wall behind", "between sensor and wall"],
)
def test_images_are_mirrored_into_the_room(heard_m, source_m):
    (vote,) = mirrored_into_room(np.array([unit_vector(*bearing_of(heard_m))]), SITE)
    assert angle_between_deg(vote, source_m) < 0.01


def test_the_mean_bearing_of_a_talker_at_a_desk_gains_from_reflection_correction():
    talks = [(0.2, dry("speech", 0.1, seed), FAR_DESK) for seed in range(40)]
    recordings = [record(SITE, talk, hall=Hall(), seed=seed) for seed, talk in enumerate(talks)]

    def mean_error_deg(**keys):
        bearings = [
            locate(surveyed(rate_hz=16_000, **keys), take, length_s=0.5) for take in recordings
        ]
        mean = sum(unit_vector(bearing.azimuth_deg, bearing.elevation_deg) for bearing in bearings)
        return angle_between_deg(mean, np.subtract(FAR_DESK, SENSOR_M))

    uncorrected_deg = mean_error_deg(bearing_method="histogram", reflection_correction=False)
    assert mean_error_deg(bearing_method="histogram") < uncorrected_deg
    assert mean_error_deg() < 10
