import contextlib

import numpy as np
import pytest
import soxr
from msgspec.structs import replace

from edge.errors import EarshotError
from edge.listen.loudspeaker import PLAY_RATE_HZ, compare, hiss, measure, play_hiss
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site
from edge.site.loudspeaker import Loudspeaker
from edge.site.sensor import Sensor
from tests.rigs.listener import wait_for

AMBIX = Sensor(layout="ambix", rate_hz=16_000, position_m=(10, 1, 2.9), full_scale_db_spl=120)
HALL = Hall()
SQUARE_M = [(0.033, 0.033, 0), (-0.033, 0.033, 0), (-0.033, -0.033, 0), (0.033, -0.033, 0)]
ARRAY = replace(AMBIX, layout="array", microphones_m=SQUARE_M, mounting="ceiling")


class Stage:
    """A hall with a loudspeaker 2 m from the sensor, which gives 84 dB there at full scale."""

    def __init__(self, sensor, *, gain_db=0, room_db_spl=45, drift=0.0, seed=0, hall=HALL):
        self.rate_hz, self.channels, self.played_dbfs = sensor.rate_hz, 4, []
        self._hall = SimulatedSensor(sensor, hall, seed=seed)
        self._gain_db, self._room_dbfs, self._drift = gain_db, room_db_spl - 120, drift

    @contextlib.contextmanager
    def play(self, _, level_dbfs):
        self.played_dbfs.append(level_dbfs)
        dry = soxr.resample(hiss(48_000), 48_000 * (1 + self._drift), 16_000)
        dry *= 10 ** ((level_dbfs - 30 + self._gain_db) / 20)
        sound = 0.3, dry, self._hall.place(60, -25, 2)
        self._frames = self._hall.record(2, [sound], background_dbfs=self._room_dbfs)
        yield lambda: True

    def read(self, _):
        return self._frames

    def measure(self, site):
        return measure(site, lambda: contextlib.nullcontext(self), self.play, lambda: True)


def commissioned(sensor, **stage):
    site = Site(sensor=sensor, loudspeaker=Loudspeaker(device="speaker"))
    level_db_spl, bearing = Stage(sensor, **stage).measure(site)
    speaker = Loudspeaker("speaker", "03:00", level_db_spl, bearing.azimuth_deg)
    return replace(site, loudspeaker=replace(speaker, elevation_deg=bearing.elevation_deg))


@pytest.fixture(scope="module", params=[AMBIX, ARRAY], ids=["ambix", "array"])
def site(request):
    return commissioned(request.param)


def test_it_measures_the_true_level_and_bearing(site):
    assert site.loudspeaker.level_db_spl == pytest.approx(84, abs=1.5)
    assert site.loudspeaker.azimuth_deg == pytest.approx(60, abs=4)


@pytest.mark.parametrize("night", [{"room_db_spl": 30}, {"room_db_spl": 65}, {"drift": 5e-5}])
def test_a_quieter_or_louder_room_and_a_drifting_clock_pass(site, night):
    assert "commissioned" in compare(
        Stage(site.sensor, seed=1, **night).measure(site), site.loudspeaker
    )


@pytest.mark.parametrize(
    ("gain_db", "turn_deg", "cause"),
    [(-15, 0, "cover"), (8, 0, "changed gain"), (0, 20, "moved"), (-80, 0, "did not hear")],
)
def test_a_covered_turned_or_deaf_sensor_fails_and_it_stays_faint(site, gain_db, turn_deg, cause):
    stage = Stage(replace(site.sensor, heading_deg=turn_deg), gain_db=gain_db, seed=1)
    with pytest.raises(EarshotError, match=cause):
        compare(stage.measure(site), site.loudspeaker)
    assert 84 + max(stage.played_dbfs) <= 60


@pytest.mark.slow
@pytest.mark.parametrize("sensor", [AMBIX, ARRAY], ids=["ambix", "array"])
def test_over_many_nights_it_fails_when_it_should_and_only_then(sensor, capsys):
    failures = dict.fromkeys([(0, 0), (-6, 0), (6, 0), (0, 20)], 0)
    for seed, rng in enumerate(np.random.default_rng(0).spawn(25)):
        hall = Hall(reverberation_s=rng.uniform(0.4, 2))
        site = commissioned(sensor, hall=hall, room_db_spl=rng.uniform(40, 60), seed=seed)
        for gain_db, turn_deg in [(0, 0)] * 3 + list(failures):
            night = {"room_db_spl": rng.uniform(25, 55), "seed": rng.integers(2**30), "hall": hall}
            stage = Stage(replace(sensor, heading_deg=turn_deg), gain_db=gain_db, **night)
            try:
                compare(stage.measure(site), site.loudspeaker)
            except EarshotError:
                failures[gain_db, turn_deg] += 1
    with capsys.disabled():
        print(f"\nfailures by (gain dB, turn °), of 100, 25, 25 and 25: {failures}")
    assert failures.pop((0, 0)) <= 2
    assert min(failures.values()) >= 23


def test_it_plays_the_hiss_through_alsa_at_the_level_asked_for(tmp_path, monkeypatch):
    (config := tmp_path / "asound.conf").write_text(
        f'pcm.speaker {{ type file; slave.pcm {{ type null }}; file "{tmp_path}/out.raw" }}'
    )
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(config))
    with play_hiss("speaker", -40) as ended:
        wait_for(ended)
    played = np.fromfile(tmp_path / "out.raw", "<i2")[: 2 * PLAY_RATE_HZ : 2] / 2**15
    assert played == pytest.approx(hiss(PLAY_RATE_HZ) / 100, abs=1e-4)
    missing = pytest.raises(EarshotError, match="loudspeaker absent cannot be played")
    with missing, play_hiss("absent", -40) as ended:
        wait_for(ended)
