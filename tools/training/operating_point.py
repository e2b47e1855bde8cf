"""How much a sound's level counts, and how sure the model must be before it alarms."""

from collections import Counter

import numpy as np
from msgspec.structs import replace
from scipy.special import expit, logit

from edge.geometry import Vector
from edge.recognise.bundle import Bundle, Curve
from edge.recognise.model import Model
from edge.records import Label
from tools.training.corpus import Clip
from tools.training.scenes import Setting
from tools.training.trials import Trial, Watched, everyday, in_rooms

# Log-odds against an everyday sound, by dB SPL at 1 m. They follow the ranges in `scenes`, with
# shoulders wide enough that a calibration several decibels out shifts the odds and no more.
# A scream's rises half as far as those ranges imply: on held-out groups that misses fewer.
SOURCE_LEVEL_EVIDENCE: dict[Label, Curve] = {
    "gunshot": [(92, -7), (104, -2.5), (109, 0), (115, 3.5), (125, 8)],
    "scream": [(76, -7), (86, -3), (90, -0.3), (97, 0), (103, 1.5), (112, 2), (120, 4)],
    "shout": [(72, -5), (85, 0.3), (100, 0.5), (108, -2)],
    "glass": [(70, -4), (85, 0.3), (105, 1), (115, -1)],
    "speech": [(80, 1), (86, -1), (100, -3)],
}
# Without calibration a far shot in a loud hall is no more prominent than a stamp in a quiet one,
# so only a level that little else reaches counts, and a low one never counts against a threat.
PROMINENCE_EVIDENCE: dict[Label, Curve] = {"gunshot": [(50, 0), (70, 3)]}

# The network does not hear level, and may take the rustle in a clip's pauses for a far shot.
CLIP_LEVEL_EVIDENCE: dict[Label, Curve] = {"gunshot": [(-62, -5), (-52, 0)]}
# Sneezes and barks start as screams do, and rain and drills as shots do. What follows tells.
CAUTION: dict[Label, Curve] = {
    "scream": [(0.18, 3), (0.34, 1), (0.5, 0)],
    "gunshot": [(0.18, 1), (0.34, 0.5), (0.5, 0)],
}

# False alarms, or for shouts and glass false names, allowed for each thousand everyday sounds.
# Uncalibrated alarms get 6 where 10 would do: the rate rests on a dozen recordings, and may double.
UNCALIBRATED_BUDGET: dict[Label, float] = {"gunshot": 3, "scream": 3, "shout": 8, "glass": 8}
CALIBRATED_BUDGET: dict[Label, float] = {"gunshot": 0.8, "scream": 1.2, "shout": 5, "glass": 10}
# The sounds that they are spent on: this many are sharp bangs, and of those and of the rest,
# this many are as loud as a scream.
BANG_SHARE = 0.3
RACKET_SHARES = {True: 0.1, False: 0.02}
TAIL_BUDGETS = 4


def choose_operating_point(
    bundle: Bundle, held_out: list[Clip], measured: list[tuple[Vector, Vector]], count: int
) -> Bundle:
    """Spend the budgets on `count` plays, in each setting, of sounds not trained on."""
    sounds = _harmless(held_out, count)
    manifest = replace(
        bundle.manifest,
        source_level_evidence=SOURCE_LEVEL_EVIDENCE,
        prominence_evidence=PROMINENCE_EVIDENCE,
        clip_level_evidence=CLIP_LEVEL_EVIDENCE,
        caution=CAUTION,
    )
    model = Watched(Model(Bundle(manifest, bundle.weights)), patient=True)

    trials = list(in_rooms(model, sounds, held_out, Setting(False, measured=measured), seed=1))
    thresholds = _spent(UNCALIBRATED_BUDGET, trials, np.ones(len(trials)))
    # Rackets are rare and cause most false alarms, so half of the plays are, at a low weight.
    trials, weights = [], []
    for loud in (0, 1):
        half = sounds[loud::2]
        trials += in_rooms(model, half, held_out, Setting(True, racket_share=loud), seed=2 + loud)
        shares = (RACKET_SHARES[clip.is_bang] for clip in half)
        weights += [share if loud else 1 - share for share in shares]
    calibrated = _spent(CALIBRATED_BUDGET, trials, np.array(weights))
    manifest = replace(manifest, thresholds=thresholds, calibrated_thresholds=calibrated)
    return Bundle(manifest, bundle.weights)


def _harmless(clips: list[Clip], count: int) -> list[Clip]:
    """Drawn so that no kind of sound dominates because many recordings of it were to be had."""
    clips = everyday(clips)
    kinds = Counter((clip.label, clip.subclass) for clip in clips)
    weights = np.array([max(kinds[clip.label, clip.subclass], 8) ** -0.7 for clip in clips])
    bangs = np.array([clip.is_bang for clip in clips])
    for members, share in [(bangs, BANG_SHARE), (~bangs, 1 - BANG_SHARE)]:
        weights[members] *= share / weights[members].sum().clip(1e-9)
    # Even steps through the weights give each clip its due, without the noise of a lottery.
    drawn = np.searchsorted(weights.cumsum() / weights.sum(), (np.arange(count) + 0.5) / count)
    return [clips[index] for index in np.random.default_rng(0).permutation(drawn)]


def _spent(budget: dict[Label, float], trials: list[Trial], weights: Vector) -> dict[Label, float]:
    """For each label, the score that its budget of trials passes.

    An exponential fitted to the highest log-odds is steadier than the one trial at that rank.
    """
    thresholds = {}
    for label, per_1000 in budget.items():
        odds = logit(np.clip([trial.best_score(label) for trial in trials], 1e-9, 1 - 1e-9))
        kept = 1 - TAIL_BUDGETS * per_1000 / 1000
        start = np.quantile(odds, kept, weights=weights, method="inverted_cdf")
        excess = np.average(odds[odds >= start] - start, weights=weights[odds >= start])
        thresholds[label] = round(float(expit(max(start + excess * np.log(TAIL_BUDGETS), 0))), 4)
    return thresholds
