"""A second opinion on possible threats from YAMNet, Google's model of AudioSet's 521 classes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge.recognise.bundle import DEFAULT_THRESHOLD
from edge.recognise.model import heard_s
from edge.records import NOTABLE, Label, Prediction, Samples, Sound, eased

NAME = "yamnet 1"
SAMPLES = 15_600
SHORTEST_S = 0.45  # it takes less of any sound for an explosion
WAIT_LOG_ODDS = -1.5  # until then, a threat that is only just sure waits to be verified
MOST_LOG_ODDS = 4.0
CANDIDATE_STEPS = MOST_LOG_ODDS / math.log(2)  # from further under its threshold, none is rescued


class Classes(NamedTuple):
    """Weights are log-odds for each tenfold rise in score, as did best on held-out sounds."""

    agreeing: list[int]
    agreeing_weight: float
    rivals: list[int]
    rival_weight: float
    unopposed_log_odds: float  # when it hears neither


_GUNFIRE = [420, 421, 422, 423, 424, 425]
# What it also hears in true shots: doors, fireworks, blows, breakage, silence, places and talk.
_BANGS = [348, 352, 353, 413, *range(426, 432), 452, 455, *range(460, 465), 466, 478]
_PLACES = [0, 494, 498, 500, 501, 504]
_NO_SHOT = sorted({*range(521)} - {*_GUNFIRE, *_BANGS, *_PLACES})
_SCREAMS = [9, 11]  # yell and screaming; it hears more shouting in playgrounds than in screams
# A baby, whistling, cheers, applause, a crowd, play, dogs, music, vehicles, squeaks, alarms, tools.
_NO_SCREAM = [20, 35, 61, 62, 64, 66, 69, 132, 294, 316, 355, 382, 390, 396, 412]
CLASSES: dict[Label, Classes] = {
    "gunshot": Classes(_GUNFIRE, 0.8, _NO_SHOT, 2.2, unopposed_log_odds=0.7),
    "scream": Classes(_SCREAMS, 1.2, _NO_SCREAM, 1.2, unopposed_log_odds=0.0),
}
# In noise it misses most threats, so its veto counts in full only far over the background.
SNRS_DB, VETO_SHARES = [20.0, 40.0], [0.1, 1.0]


class Verifier:
    """`network` gives the classes' scores for SAMPLES.

    If it fails, `failure` says why, and it changes no prediction from then on.
    """

    def __init__(self, network: Callable[[Samples], Samples] | None, failure: str = "") -> None:
        self._network, self.failure = network, failure

    @property
    def name(self) -> str | None:
        return None if self.failure else NAME

    def review(self, sound: Sound, prediction: Prediction, *, may_veto: bool) -> Prediction:
        """The prediction with the verifier's evidence on each threat that is near its threshold."""
        if prediction.sure_threat and not may_veto:
            return prediction  # even raising the other threat would lower this one
        odds, thresholds = dict(prediction.scores), prediction.threat_thresholds
        candidates = [t for t in thresholds if odds[t] >= eased(thresholds[t], CANDIDATE_STEPS)]
        if not candidates or not (evidence := self._evidence(sound)):
            return prediction
        for threat in candidates:
            odds[threat] *= math.exp(evidence[threat] if may_veto else max(evidence[threat], 0.0))
        scores = {label: each / sum(odds.values()) for label, each in odds.items()}
        # The model may have ruled out a doubtful shout or glass, which must stay so.
        allowed = [
            k for k in scores if k in thresholds or k not in NOTABLE or k == prediction.label
        ]
        label = max(allowed, key=scores.__getitem__)
        known = thresholds | {prediction.label: prediction.threshold}
        return Prediction(label, scores, known.get(label, DEFAULT_THRESHOLD), thresholds)

    def _evidence(self, sound: Sound) -> dict[Label, float]:
        if self.failure or not self._network:
            return {}
        if heard_s(sound) < SHORTEST_S:
            return dict.fromkeys(CLASSES, WAIT_LOG_ODDS)
        samples = np.zeros(SAMPLES, np.float32)
        samples[: len(sound.beam)] = sound.beam[-SAMPLES:]
        try:
            scores = self._network(samples / (np.abs(samples).max() + 1e-9))
            return {label: _log_odds(classes, scores, sound) for label, classes in CLASSES.items()}
        except Exception as error:  # whatever went wrong, the sound must still be classified
            self.failure = f"it failed to run ({error})"
            return {}


def _log_odds(classes: Classes, scores: Samples, sound: Sound) -> float:
    log_odds = classes.unopposed_log_odds
    log_odds += classes.agreeing_weight * math.log10(1 + 100 * scores[classes.agreeing].sum())
    log_odds -= classes.rival_weight * math.log10(1 + 100 * scores[classes.rivals].max())
    if log_odds < 0 and sound.background_dbfs is not None:
        snr_db = sound.level_dbfs - sound.background_dbfs
        log_odds *= np.interp(snr_db, SNRS_DB, VETO_SHARES)
    return float(np.clip(log_odds, -MOST_LOG_ODDS, MOST_LOG_ODDS))
