"""A second opinion on possible threats from YAMNet, Google's model of AudioSet's 521 classes."""

import math
from collections.abc import Callable

import numpy as np

from edge.records import LABELS, NOTABLE, Label, Prediction, Samples, Sound, eased

NAME = "yamnet 1"
SAMPLES = 15_600
CANDIDATE_STEPS = 6  # halvings of the odds that a threat needs; from further off none is rescued
LABELS_OF_A_VETO = [label for label in LABELS if label not in NOTABLE]
AGREEING: dict[Label, list[int]] = {
    "gunshot": [420, 421, 422, 423, 424, 425],  # explosion, and kinds of gunfire
    "scream": [6, 7, 9, 10, 11],  # shout, bellow, yell, children shouting, screaming
}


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
        """The prediction with the verifier's evidence, if any threat is near its threshold."""
        scores, thresholds = prediction.scores, prediction.threat_thresholds
        candidates = [
            label
            for label, threshold in thresholds.items()
            if scores[label] >= eased(threshold, CANDIDATE_STEPS)
        ]
        if not candidates or (heard := self._hear(sound)) is None:
            return prediction
        odds = dict(scores)
        for label in candidates:
            log_odds = evidence(label, heard)
            odds[label] *= math.exp(log_odds if may_veto else max(log_odds, 0.0))
        scores = {label: each / sum(odds.values()) for label, each in odds.items()}
        # Only a threat may win or lose by it: the model has its own reasons for other labels.
        rest = [prediction.label] if prediction.label not in thresholds else LABELS_OF_A_VETO
        label = max([*thresholds, *rest], key=lambda label: scores.get(label, 0.0))
        threshold = prediction.threshold if label == prediction.label else 0.5
        return Prediction(label, scores, thresholds.get(label, threshold), thresholds)

    def _hear(self, sound: Sound) -> Samples | None:
        if self.failure or not self._network:
            return None
        samples = np.zeros(SAMPLES, np.float32)
        samples[: len(sound.beam)] = sound.beam[-SAMPLES:]
        try:
            return self._network(samples / (np.abs(samples).max() + 1e-9))
        except Exception as error:  # whatever went wrong, the sound must still be classified
            self.failure = f"it failed to run ({error})"
            return None


def evidence(label: Label, heard: Samples) -> float:
    return float(
        np.interp(np.log10(heard[AGREEING[label]].sum() + 1e-3), [-3, -1.5, 0], [-2, 0, 3])
    )
