"""Trials as rates, tables and curves."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy.stats import beta

from edge.records import LABELS, THREATS
from tools.training.programme import EVERYDAY
from tools.training.trials import Trial

SCORED = ("gunshot", "scream", "shout", "glass")
SNR_BANDS_DB = ((-np.inf, 15), (15, 25), (25, 40), (40, np.inf))
RESAMPLES = 400
WORST = 8


def is_named(trial: Trial) -> bool:
    return trial.answer is not None and trial.answer.label == trial.clip.label


def is_alarmed(trial: Trial) -> bool:
    return trial.answer is not None and trial.answer.alarm


def is_missed(trial: Trial) -> bool:
    """A threat needs its label and the alarm; anything else only its label."""
    return not (is_named(trial) and (is_alarmed(trial) or trial.clip.label not in THREATS))


def upper_bound(failures: int, total: int) -> float:
    """The rate that the true one is under with 95% confidence (Clopper and Pearson)."""
    return float(beta.ppf(0.95, failures + 1, total - failures)) if failures < total else 1.0


def resampled(trials: list[Trial]) -> np.ndarray:
    """Bootstrap weights (resamples, trials). Plays of one voice or recording go together."""
    groups, which = np.unique([trial.clip.group for trial in trials], return_inverse=True)
    shares = np.full(len(groups), 1 / len(groups))
    weights = np.random.default_rng(0).multinomial(len(groups), shares, RESAMPLES)[:, which]
    return weights / weights.sum(axis=1, keepdims=True)


def rate(trials: list[Trial], test: Callable[[Trial], bool], per: int = 100) -> str:
    """With a 90% interval. Where nothing failed a bootstrap sees no doubt, so it is a bound."""
    if not trials:
        return "-"
    hits = np.array([test(trial) for trial in trials])
    low, high = np.percentile(resampled(trials) @ hits, [5, 95])
    high = high or upper_bound(0, len({trial.clip.group for trial in trials}))
    return f"{per * hits.mean():.1f} ({per * low:.1f} to {per * high:.1f})"


def report(trials: list[Trial]) -> str:
    of: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        of[trial.clip.label].append(trial)
    everyday = [trial for trial in trials if trial.clip.label in EVERYDAY]
    rates = [
        [
            label,
            len(of[label]),
            *(rate(of[label], test) for test in (is_missed, is_named, is_alarmed)),
        ]
        for label in (*SCORED, "speech")
    ]
    answers: Counter[tuple[str, str]] = Counter(
        (t.clip.label, t.answer.label if t.answer else "unheard") for t in trials
    )
    columns = [*LABELS, "unheard"]
    sections = [
        f"False alarms per 1,000 of {len(everyday)} everyday sounds: "
        + rate(everyday, is_alarmed, 1000),
        _table(["truth", "sounds", "missed %", "named %", "alarmed %"], rates),
        _table(["truth", *columns], ([row, *(answers[row, c] for c in columns)] for row in LABELS)),
        _table(["dB over background", "shots missed %", "screams missed %"], _by_snr(of)),
        _table(["worst mistakes", "taken for", "threat score"], _worst(trials)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def draw_curves(trials: list[Trial], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    everyday = [trial for trial in trials if trial.clip.label in EVERYDAY]
    per_1000 = np.geomspace(1, 200, 40)
    for label, line in zip(sorted(THREATS), ("-", "--"), strict=True):
        threats = [trial for trial in trials if trial.clip.label == label]
        if not (threats and everyday):
            continue
        harmless, scores = (np.array([t.best_score(label) for t in s]) for s in (everyday, threats))
        curves = []
        for of_harmless, of_threats in zip(resampled(everyday), resampled(threats), strict=True):
            kept = 1 - per_1000 / 1000
            limits = np.quantile(harmless, kept, weights=of_harmless, method="inverted_cdf")
            curves.append(100 * of_threats @ (scores[:, None] <= limits))
        low, middle, high = np.percentile(curves, [5, 50, 95], axis=0)
        axes.plot(per_1000, middle, line, label=label)
        axes.fill_between(per_1000, low, high, alpha=0.2)
        axes.legend(title="with 90% intervals")
    axes.set(xscale="log", xlabel="false alarms per 1,000 sounds", ylabel="missed %", ylim=(0, 100))
    figure.savefig(path)


def _by_snr(of: dict[str, list[Trial]]) -> Iterable[list[object]]:
    for low_db, high_db in SNR_BANDS_DB:
        bands = [[t for t in of[name] if low_db <= t.snr_db < high_db] for name in sorted(THREATS)]
        if any(bands):
            yield [f"{low_db} to {high_db}", *(rate(band, is_missed) for band in bands)]


def _worst(trials: list[Trial]) -> Iterable[list[object]]:
    """The surest false alarms, then the least suspected threats."""
    false = [t for t in trials if t.clip.label in EVERYDAY and is_alarmed(t)]
    missed = [t for t in trials if t.clip.label in THREATS and is_missed(t)]
    for mistakes, surest_first in ((false, True), (missed, False)):
        scored = {t.clip.path: (max(map(t.best_score, THREATS)), t.answer) for t in mistakes}
        for path in sorted(scored, key=lambda p: scored[p][0], reverse=surest_first)[:WORST]:
            score, answer = scored[path]
            yield [path, answer.label if answer else "nothing", f"{score:.3f}"]


def _table(headings: list[str], rows: Iterable[list[object]]) -> str:
    lines = [headings, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return text if len(lines) > 1 else ""
