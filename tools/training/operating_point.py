"""Fits how much a sound's level counts, and how sure the model must be before it alarms."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from edge.geometry import Vector
from edge.recognise.bundle import Curve, Manifest
from edge.recognise.model import Model
from edge.records import NOTABLE, THREATS, Label
from tools.training.corpus import Clip
from tools.training.held_out import CALL_S, HARMLESS, HeldOutTrials, Trials, hear_held_out

# The measures of level, of which a window has the first that is known, with their curves' knots.
KNOTS_DB = {
    "source_db_spl": np.arange(76.0, 131, 6),
    "prominence_db": np.arange(-6.0, 55, 6),
    "level_dbfs": np.arange(-65.0, -14, 10),
}
CALIBRATION_ERROR_DB = 2.5  # the standard deviation that the curves allow for
# Likewise in log-odds. Held-out shots are of few collections, and others' fool the network more.
NETWORK_ERRORS = {"gunshot": 1.5}
HARMLESS_WEIGHT = 30  # against the threats': the curves should fit where false alarms are rare
ROUGHNESS_COST, DELAY_COST = 2e-3, 2e-2
TAIL_TRIALS = 15
MOST_LOG_ODDS = 30


class Budgets(Struct, frozen=True, forbid_unknown_fields=True):
    plays: int
    per_hour: dict[Label, float]
    per_1000_calibrated: dict[Label, float]
    per_1000_uncalibrated: dict[Label, float]
    per_1000_clips: dict[Label, float]


def choose_operating_point(
    model: Model, held_out: list[Clip], measured: list[tuple[Vector, Vector]], budgets: Budgets
) -> Manifest:
    return fitted(model.manifest, hear_held_out(model, held_out, measured, budgets.plays), budgets)


def fitted(manifest: Manifest, heard: HeldOutTrials, budgets: Budgets) -> Manifest:
    """The manifest with its curves and thresholds."""
    labels = sorted(NOTABLE.intersection(manifest.labels))
    curves: dict[str, dict[Label, Curve]] = {measure: {} for measure in KNOTS_DB}
    offsets: dict[Label, Curve] = {}
    for label in labels:
        threat = label in THREATS
        curves["source_db_spl"][label], _ = _fit(manifest, label, "source_db_spl", [heard.halls])
        if threat:
            uncalibrated = [heard.rooms, heard.rooms, heard.halls, heard.places, heard.chatter]
            curves["prominence_db"][label], offsets[label] = _fit(
                manifest, label, "prominence_db", uncalibrated
            )
            curves["level_dbfs"][label], _ = _fit(manifest, label, "level_dbfs", [heard.clips])

    def threshold(trials: Trials, measure: str, label: Label, share: float | None) -> float:
        if share is None:
            return 0.0
        table = trials.of(HARMLESS, measure)
        odds = log_odds(manifest, table.rows, label, curves[measure], measure, offsets.get(label))
        return passed_by(table.best(odds), table.weights, share)

    uncalibrated_odds, calibrated_odds = {}, {}
    for label in labels:
        per_hour = budgets.per_hour.get(label)
        of_calls = per_hour and per_hour * CALL_S / 3600
        uncalibrated_odds[label] = max(
            threshold(
                heard.rooms, "prominence_db", label, budgets.per_1000_uncalibrated[label] / 1000
            ),
            threshold(heard.places, "prominence_db", label, of_calls),
        )
        calibrated_odds[label] = max(
            threshold(
                heard.halls, "source_db_spl", label, budgets.per_1000_calibrated[label] / 1000
            ),
            threshold(heard.places, "source_db_spl", label, of_calls),
        )
    for label, curve in curves["level_dbfs"].items():  # clips share the uncalibrated threshold
        own = threshold(heard.clips, "level_dbfs", label, budgets.per_1000_clips[label] / 1000)
        curves["level_dbfs"][label] = [
            (x, round(y + uncalibrated_odds[label] - own, 2)) for x, y in curve
        ]
    return replace(
        manifest,
        thresholds=_scores(uncalibrated_odds),
        calibrated_thresholds=_scores(calibrated_odds),
        source_level_evidence=curves["source_db_spl"],
        prominence_evidence=curves["prominence_db"],
        clip_level_evidence=curves["level_dbfs"],
        threshold_offsets=offsets,
    )


def log_odds(
    manifest: Manifest,
    rows: np.ndarray,
    label: Label,
    curves: dict[Label, Curve],
    measure: str,
    offsets: Curve | None,
) -> Vector:
    """Of the label in each window, with the evidence of level and less the threshold's offset."""
    logits = rows["logits"][:, : len(manifest.labels)].astype(float)
    for other, curve in curves.items():
        logits[:, manifest.labels.index(other)] += np.interp(rows[measure], *np.transpose(curve))
    column = manifest.labels.index(label)
    odds = logits[:, column] - logsumexp(np.delete(logits, column, axis=1), axis=1)
    return odds - np.interp(rows["heard_s"], *np.transpose(offsets)) if offsets else odds


def passed_by(odds: Vector, weights: Vector, share: float) -> float:
    """The log-odds that this share of the trials passes, but no less than even odds.

    An exponential fitted to the highest is steadier than the one trial at that rank, and reaches
    rates too low for so few trials to show.
    """
    if not len(odds):
        return 0.0
    tail_share = min(max(4 * share, TAIL_TRIALS / len(odds)), 0.5)
    start = np.quantile(odds, 1 - tail_share, weights=weights, method="inverted_cdf")
    tail = (odds >= start) & (odds > -50)
    excess = np.average(odds[tail] - start, weights=weights[tail]) if tail.any() else 0
    return max(float(start + excess * np.log(tail_share / share)), 0.0)


def _fit(manifest: Manifest, label: Label, measure: str, sets: list[Trials]) -> tuple[Curve, Curve]:
    """The label's evidence by level, and its threshold's offset by the seconds heard.

    It is a logistic regression on each trial's best window. A threat's evidence never falls with
    its level, and its offset never rises with time.
    """
    knots, windows_s = KNOTS_DB[measure], sorted(manifest.windows_s)
    rivals = HARMLESS | (NOTABLE - THREATS if label in THREATS else NOTABLE) - {label}
    rng, parts = np.random.default_rng(0), []
    for sign, labels, weight in [(1, frozenset({label}), 1), (-1, rivals, HARMLESS_WEIGHT)]:
        tables = [table for trials in sets if len((table := trials.of(labels, measure)).rows)]
        for table in tables * (4 if measure == "source_db_spl" else 1):
            error_db, error = rng.standard_normal((2, len(table.weights)))[:, table.trials]
            design = np.column_stack(
                [
                    log_odds(manifest, table.rows, label, {}, measure, None)
                    + NETWORK_ERRORS.get(label, 0) * error,
                    np.ones(len(table.rows)),
                    _ramps(table.rows[measure] + CALIBRATION_ERROR_DB * error_db, knots),
                    _ramps(table.rows["heard_s"], windows_s) - 1,
                ]
            )
            parts.append((sign, weight * table.weights / len(tables), table, design))
    steps, delays = slice(2, len(knots) + 1), slice(len(knots) + 1, None)

    def cost(theta: Vector) -> tuple[float, Vector]:
        bends = np.diff(theta[steps])
        total = ROUGHNESS_COST * (bends @ bends + 0.1 * theta[steps] @ theta[steps])
        total += DELAY_COST * theta[delays] @ theta[delays]
        slope = np.zeros_like(theta)
        slope[steps] = (
            2 * ROUGHNESS_COST * (0.1 * theta[steps] - np.diff(bends, prepend=0, append=0))
        )
        slope[delays] = 2 * DELAY_COST * theta[delays]
        for sign, weights, table, design in parts:
            scores = design @ theta
            best = table.best(scores)
            is_best = scores == best[table.trials]
            margins, weights = sign * scores[is_best], weights[table.trials[is_best]]
            total += weights @ np.logaddexp(0, -margins)
            slope -= sign * (weights * expit(-margins)) @ design[is_best]
        return float(total), slope

    least_step = 0 if label in THREATS else None
    bounds = [(0.4, 2), (None, None), *[(least_step, None)] * (len(knots) - 1)]
    bounds += [(0, None)] * (len(windows_s) - 1)
    theta = minimize(cost, np.eye(len(bounds))[0], jac=True, bounds=bounds).x
    theta[1] += np.log(HARMLESS_WEIGHT) * (len({part[0] for part in parts}) == 2)
    theta /= theta[0]  # in the network's own units
    evidence = theta[1] + np.cumsum([0, *theta[steps]])
    offsets = theta[delays].sum() - np.cumsum([0, *theta[delays]])
    return _curve(knots, evidence), _curve(windows_s, offsets)


def _ramps(values: Vector, knots: Vector | list[float]) -> Vector:
    """A column for each span between knots, which rises from zero to one across it."""
    return ((values[:, None] - np.array(knots[:-1])) / np.diff(knots)).clip(0, 1)


def _scores(odds: dict[Label, float]) -> dict[Label, float]:
    """Never rounded, since a threshold of one is never reached."""
    return {label: float(expit(min(x, MOST_LOG_ODDS))) for label, x in odds.items()}


def _curve(measures: Vector | list[float], odds: Vector) -> Curve:
    return [
        (float(x), round(float(y), 2) + 0.0)
        for x, y in zip(measures, odds.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS), strict=True)
    ]
