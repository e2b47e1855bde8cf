import contextlib

import numpy as np
import pytest

from edge.errors import EarshotError
from edge.install.loudspeaker_calibration import calibrate_loudspeaker, run_self_test
from edge.listen.loudspeaker import hiss
from edge.site import load_site
from tests.rigs.listener import BLOCK, RATE_HZ, RELAY, Running, wait_for


@pytest.fixture
def box(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.listen.self_test.STEP_S", 0.1)
    with Running(tmp_path, f"{RELAY}[loudspeaker]\ndevice = 'speaker'") as box:
        yield box


def loudspeaker(box, gain_db):
    """It is to the sensor's left."""

    @contextlib.contextmanager
    def play(_, level_dbfs):
        pressure = hiss(RATE_HZ) * 10 ** ((level_dbfs + gain_db) / 20)
        box.sensor.queued = np.split(np.outer(pressure, [1, 1, 0, 0]), RATE_HZ // BLOCK)
        reads = iter(range(100))
        yield lambda: next(reads) > 10 and not box.sensor.queued

    return play


def test_a_cover_fails_a_test_by_hand_and_is_not_learnt_without_a_yes(box, monkeypatch):
    calibrate_loudspeaker(box.site_file, loudspeaker(box, -10))
    saved = load_site(box.site_file).loudspeaker
    assert saved.azimuth_deg == pytest.approx(90, abs=5)

    assert run_self_test(box.site_file, loudspeaker(box, -25)).failures
    wait_for(lambda: "self-test failed" in str(box.client.status().faults))
    monkeypatch.setattr("builtins.input", lambda _: "")
    with pytest.raises(EarshotError, match="cover"):
        calibrate_loudspeaker(box.site_file, loudspeaker(box, -16))
    assert load_site(box.site_file).loudspeaker == saved

    assert not run_self_test(box.site_file, loudspeaker(box, -10)).failures
    wait_for(lambda: box.high("fault"))


def test_it_will_not_sound_soon_after_an_alarm(box):
    box.sensor.play("gunshot")
    wait_for(lambda: box.high("alarm"))
    box.client.reset_alarm()
    with pytest.raises(EarshotError, match="stays silent"):
        calibrate_loudspeaker(box.site_file, play=None)
