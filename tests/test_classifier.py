from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from msgspec.structs import replace

from edge.pipeline import Pipeline
from edge.recognise.model import predict, probe_sound
from edge.recognise.verifier import CLASSES, Verifier
from edge.records import Prediction
from edge.simulate import sounds
from edge.site import Site
from edge.site.alarm import Rules
from edge.update.verifier_file import load_verifier
from tests.test_contacts_called import scene, site_with
from tests.test_pipeline import DOOR, MODEL, RATE, SITE
from tools.training.trials import LoggedModel, windows_in


def hearing(label=None):
    """A stand-in for YAMNet that is sure of one threat, or else of music."""
    return Verifier(lambda samples: np.eye(521)[CLASSES[label].agreeing[0] if label else 132])


@dataclass
class Fixed:
    """Gives every sound this score as a shot, where 0.8 is needed."""

    score: float
    name, windows_s = "fixed", (0.5,)

    def classify(self, sound):
        scores = {"gunshot": self.score, "other": 1 - self.score}
        label = max(scores, key=scores.get)
        return Prediction(label, scores, 0.8 if label == "gunshot" else 0.5, {"gunshot": 0.8})


def first_event(model, verifier, db_spl, gain_db=0, make=sounds.gunshot, sensitivity=0):
    site = site_with(full_scale_db_spl=SITE.sensor.full_scale_db_spl - gain_db)
    site.rules = Rules(sensitivity={"gunshot": sensitivity})
    samples = (scene((4, make, db_spl, DOOR)) * 10 ** (gain_db / 20)).clip(-1, 1)
    pipeline = Pipeline(site, model, rate_hz=RATE, channels=4, verifier=verifier)
    events = [e for e in pipeline.process(samples) + pipeline.finish() if e.start_s > 3.9]
    return next((event for event in events if event.alarm), events[0])


@pytest.mark.parametrize(
    ("score", "heard", "alarm"),
    [(0.85, None, False), (0.85, "gunshot", True), (0.4, "gunshot", True), (0.4, "scream", False),
     (0.001, "gunshot", False)],
)  # fmt: skip
def test_it_vetoes_and_rescues_only_what_is_near_the_threshold(score, heard, alarm):
    event = first_event(Fixed(score), hearing(heard), 100)
    assert (event.alarm, event.verifier) == (alarm, "yamnet 1")


@pytest.mark.parametrize(("db_spl", "gain_db"), [(125, -35), (105, 25)])
def test_it_vetoes_no_shot_that_is_beyond_doubt_or_overloads_the_sensor(db_spl, gain_db):
    event = first_event(Fixed(0.85), hearing(None), db_spl, gain_db)
    assert (event.alarm, event.clipped, event.beyond_doubt) == (True, gain_db > 0, gain_db < 0)


def test_where_it_may_not_veto_it_does_not_lower_a_shot_by_raising_a_scream():
    scores = {"gunshot": 0.9, "scream": 0.05, "other": 0.05}
    shot = Prediction("gunshot", scores, 0.8, {"gunshot": 0.8, "scream": 0.7})
    assert hearing("scream").review(probe_sound(), shot, may_veto=False).sure_threat


def clip(start_s, peak, background):
    """A mono file that holds one shot."""
    rng = np.random.default_rng(0)
    samples, shot = background * rng.standard_normal(6 * RATE), peak * sounds.gunshot(rng)
    samples[int(start_s * RATE) :][: len(shot)] += shot
    return samples.clip(-1, 1).astype(np.float32)[:, None]


@pytest.mark.parametrize(("peak", "alarm"), [(1.01, False), (30, True)])
def test_a_file_that_only_touches_full_scale_is_not_overloaded(peak, alarm):
    pipeline = Pipeline(Site(), Fixed(0.85), rate_hz=RATE, channels=1, verifier=hearing(None))
    first = (pipeline.process(clip(4, peak, 1e-3)) + pipeline.finish())[0]
    assert (first.clipped, first.alarm) == (True, alarm)


@pytest.mark.parametrize(
    ("start_s", "background", "in_a_room"), [(1, 1e-4, False), (1, 0.01, True), (4, 1e-4, True)]
)
def test_only_a_quiet_start_is_taken_for_an_edited_clip(start_s, background, in_a_room):
    samples = clip(start_s, 0.5, background)[:, 0]
    windows = windows_in(LoggedModel(MODEL, patient=False), samples, None)
    assert np.isfinite(windows["prominence_db"][windows["level_dbfs"].argmax()]) == in_a_room


def test_what_it_rescues_is_not_beyond_doubt():
    event = first_event(Fixed(0.4), hearing("gunshot"), 130)
    assert (event.alarm, event.beyond_doubt) == (True, False)


@pytest.mark.parametrize(
    ("score", "sensitivity", "db_spl", "alarm"),
    [(0.7, 0, 100, False), (0.7, 1, 100, True), (0.85, -1, 100, False), (0.85, -2, 128, True)],
)
def test_a_sites_sensitivity_moves_the_threshold_but_hides_no_gun(
    score, sensitivity, db_spl, alarm
):
    assert first_event(Fixed(score), None, db_spl, sensitivity=sensitivity).alarm is alarm


@pytest.mark.parametrize(("steps", "label"), [(0, "other"), (1, "other"), (2, "glass")])
def test_a_sites_sensitivity_brings_back_doubtful_glass(steps, label):
    manifest = replace(
        MODEL.manifest,
        labels=["glass", "other"],
        thresholds={"glass": 0.9},
        calibrated_thresholds={"glass": 0.9},
        threshold_offsets={},
        source_level_evidence={},
    )
    model = Fixed(0)
    model.classify = partial(predict, manifest, np.log([0.75, 0.25]))
    site = replace(SITE, rules=Rules(sensitivity={"glass": steps}))
    pipeline = Pipeline(site, model, rate_hz=RATE, channels=4)
    pipeline.alarm_on(frozenset({"glass"}))
    event = pipeline.process(scene((4, sounds.gunshot, 95, DOOR)))[-1]
    assert (event.label, event.alarm) == (label, label == "glass")


def test_the_built_in_model_carries_on_when_it_fails():
    verifier = Verifier(lambda samples: 1 / 0)
    event = first_event(Fixed(0.85), verifier, 100)
    assert (event.alarm, event.verifier) == (True, None)
    assert "division by zero" in verifier.failure


def test_the_real_one_leaves_a_shot_beyond_doubt_as_it_was(yamnet):
    alone, verified = (first_event(MODEL, v, 128) for v in (None, load_verifier(yamnet)))
    assert replace(verified, verifier=None) == alone


def test_the_real_one_vetoes_a_siren(yamnet):
    assert not first_event(Fixed(0.85), load_verifier(yamnet), 95, make=sounds.siren).alarm
