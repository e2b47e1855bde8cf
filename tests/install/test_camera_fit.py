import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.act.camera.mount import Mount
from edge.act.camera.records import Aim, Position, Ranges
from edge.errors import EarshotError
from edge.geometry import angle_between_deg, unit_vector
from edge.install.camera_fit import Sighting, fit
from tests.rigs.camera_hall import CAMERA_M, hall, pan_tilt_deg, seen_from
from tests.rigs.quirky_camera import QuirkyCamera

SPOTS_M = [(0, 2, 0), (4, 2.5, 0), (8, 15, 2.5), (20, 2, 1)]


def sightings(camera, spots_m, slips_deg=None):
    for spot_m, slip_deg in zip(spots_m, slips_deg or [0] * len(spots_m), strict=True):
        camera.steer_deg(*np.add(pan_tilt_deg(spot_m), slip_deg))
        yield Sighting(spot_m, Position(*camera.position))


def worst_aim_deg(seed):
    """Over the hall, for a camera of unknown signs, scales and offsets centred to 0.15° RMS."""
    rng = np.random.default_rng(seed)
    travel_deg = rng.choice([rng.uniform(200, 355), 360])
    middle_deg = rng.uniform(-180, 180) if travel_deg == 360 else rng.uniform(-10, 10)
    camera = QuirkyCamera(
        pan_deg=rng.permutation([middle_deg - travel_deg / 2, middle_deg + travel_deg / 2]),
        tilt_deg=rng.permutation([rng.uniform(-100, -70), rng.uniform(0, 90)]),
    )
    slips_deg = list(rng.normal(0, 0.15, (4, 2)))
    found = fit(list(sightings(camera, SPOTS_M, slips_deg)), hall().cameras[0], Ranges())
    site = hall(pan_range_deg=found.pan_range_deg, tilt_range_deg=found.tilt_range_deg)
    mount, errors_deg = Mount(site.cameras[0], Ranges()), []
    for place_m in rng.uniform((0, 1.5), (20, 15), (20, 2)):
        position = mount.position(Aim(*seen_from(CAMERA_M, place_m), 20))
        camera.go(position.pan, position.tilt)
        lens, truth = unit_vector(*camera.angles_deg), unit_vector(*pan_tilt_deg(place_m))
        errors_deg.append(angle_between_deg(lens, truth))
    return max(errors_deg)


def test_calibrated_cameras_aim_within_a_degree():
    worst_deg = [worst_aim_deg(seed) for seed in range(200)]
    print(f"median {np.median(worst_deg):.2f}°, worst {max(worst_deg):.2f}°")
    assert max(worst_deg) < 1


@given(st.sampled_from(["wall", "inverted"]), st.sampled_from([(-180, 180), (200, -160)]))
def test_other_mountings_are_fitted_in_their_own_frame(mounting, pan_range_deg):
    truth = {"pan_range_deg": pan_range_deg, "tilt_range_deg": (-90, 70)}
    mount = Mount(hall(mounting=mounting, **truth).cameras[0], Ranges())
    spots_m = [*SPOTS_M, (4, 9, 3)]  # the last is on a wall camera's pan axis
    seen = [Sighting(spot, mount.position(Aim(*seen_from(CAMERA_M, spot), 9))) for spot in spots_m]
    found = fit(seen, hall(mounting=mounting).cameras[0], Ranges())
    assert found.pan_range_deg == pytest.approx(pan_range_deg, abs=0.05)
    assert found.tilt_range_deg == pytest.approx((-90, 70), abs=0.05)


@pytest.mark.parametrize(
    ("spots_m", "slips_deg", "advice"),
    [
        (SPOTS_M[:2], None, "three spots"),
        ([(4, 2, 0), (4, 8, 0), (5, 15, 3)], None, "three directions"),
        ([(0, 12, 1), (8, 15, 1), (20, 2, 1)], None, "in tilt"),
        (SPOTS_M, [0, 0, (15, 0), 0], "spots disagree"),
    ],
)
def test_spots_that_cannot_settle_it_are_refused_with_advice(spots_m, slips_deg, advice):
    with pytest.raises(EarshotError, match=advice):
        fit(list(sightings(QuirkyCamera(), spots_m, slips_deg)), hall().cameras[0], Ranges())


def test_a_camera_whose_readings_never_change_is_refused():
    with pytest.raises(EarshotError, match="same pan at every spot"):
        fit([Sighting(spot_m, Position(0, 0)) for spot_m in SPOTS_M], hall().cameras[0], Ranges())
