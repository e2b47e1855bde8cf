import numpy as np
import pytest

from edge.recognise.bundle import read_bundle
from edge.records import LABELS
from tools.training.held_out import HeldOutTrials, Trials
from tools.training.operating_point import fitted, passed_by
from tools.training.recipe import SHIPPED_RECIPE, read_recipe
from tools.training.trials import WINDOW


@pytest.mark.parametrize(("trials", "tolerance"), [(20_000, 0.3), (500, 1.0)])
def test_a_threshold_spends_its_budget_even_where_trials_are_too_few_to_show_it(trials, tolerance):
    odds = np.random.default_rng(0).logistic(-5, 1, trials)
    assert passed_by(odds, np.ones(trials), 0.001) == pytest.approx(np.log(999) - 5, abs=tolerance)


def test_level_counts_only_for_the_label_that_it_tells():
    rng, trials = np.random.default_rng(0), Trials()
    for label, level_db, count in [("other", 90, 900), ("gunshot", 115, 200), ("scream", 90, 200)]:
        for _ in range(count):
            window = np.zeros(1, WINDOW)
            window["logits"][0] = rng.normal(0, 1, len(LABELS))
            window["logits"][0, LABELS.index(label)] += 2
            window["heard_s"], window["source_db_spl"] = 0.9, rng.normal(level_db, 6)
            trials.add(label, window)
    heard = HeldOutTrials(trials, Trials(), Trials(), Trials(), Trials())
    manifest = fitted(read_bundle().manifest, heard, read_recipe(SHIPPED_RECIPE).budgets)
    rises = {
        label: np.diff(np.interp([88, 112], *np.transpose(curve)))[0]
        for label, curve in manifest.source_level_evidence.items()
    }
    assert rises["gunshot"] > 4 > 1 > rises["scream"]


def test_a_threshold_can_be_reached_however_sure_the_network_is_of_harmless_sounds():
    trials = Trials()
    for label, logit in [("other", 15), ("gunshot", 25)] * 50:
        window = np.zeros(1, WINDOW)
        window["logits"][0, LABELS.index("gunshot")] = logit
        window["heard_s"], window["source_db_spl"] = 0.9, 100
        trials.add(label, window)
    heard = HeldOutTrials(Trials(), Trials(), trials, Trials(), Trials())
    manifest = fitted(read_bundle().manifest, heard, read_recipe(SHIPPED_RECIPE).budgets)
    assert 0.99999 < manifest.calibrated_thresholds["gunshot"] < 1
