"""The shot-detection paper's two experiments, as tables and a figure."""

from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

from tools.papers.protocol import SNRS_DB, Protocol, Rates
from tools.papers.shot_detector import WeaponTree
from tools.training.corpus import Clip

TRAINING_DB = {"clean": None, **{f"{snr_db} dB": snr_db for snr_db in SNRS_DB}}
# The paper does not say which its second experiment trained on; its rates suggest the first.
SECOND_TRAINING = ("clean", "20 dB")
PUBLISHED = {
    "clean": "too many missed in noise",
    "20 dB": "under 11 / under 15",
    "5 dB": "43 false at 5 dB",
    "clean, one class": "18 / under 5",
    "clean, subclasses": "10 / under 5",
}

Results = dict[str, dict[int, Rates]]  # by training, then by the SNR of the test


def run_experiments(clips: list[Clip], shots: int, seed: int, output: Path) -> None:
    output.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    protocol = Protocol(clips, shots, rng)
    tree, weapons = protocol.tree, Counter(shot.weapon for shot in protocol.shots)
    print("Shots:", ", ".join(f"{count} {weapon}" for weapon, count in weapons.most_common()))
    print("Subclasses:", "; ".join(" + ".join(merged) for merged in tree.subclasses))

    first = {name: protocol.rates(db, [tree.weapons]) for name, db in TRAINING_DB.items()}
    print_table("Experiment 1, noise in the training shots", first)
    second = {}
    for name in SECOND_TRAINING:
        second[f"{name}, one class"] = first[name]
        second[f"{name}, subclasses"] = protocol.rates(TRAINING_DB[name], tree.subclasses)
    print_table("Experiment 2, weapon subclasses", second)

    figure = Figure((14, 5), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    draw_noise(left, first)
    draw_tree(middle, tree)
    draw_subclasses(right, second)
    figure.savefig(output, dpi=72)
    print(f"\nWrote {output}")


def print_table(title: str, results: Results) -> None:
    print(f"\n{title}: % of shots missed / % of windows falsely detected\n")
    print("| Training |", *(f"Test at {snr_db} dB |" for snr_db in SNRS_DB), "The paper |")
    print("|---" * (len(SNRS_DB) + 2) + "|")
    for name, rates in results.items():
        cells = [f"{100 * r.rejected:.1f} / {100 * r.false:.1f}" for r in rates.values()]
        print("|", " | ".join([name, *cells, PUBLISHED.get(name, "")]), "|")


def draw_noise(axes: Axes, results: Results) -> None:
    for snr_db in SNRS_DB:
        line = [rates[snr_db] for rates in results.values()]
        axes.plot(*_percent(line), "o-", label=f"test at {snr_db} dB")
    for name, rates in results.items():
        worst = rates[SNRS_DB[-1]]
        axes.text(100 * worst.false + 0.3, 100 * worst.rejected + 1, name)
    axes.fill_between([0, 15], 11, color="0.9", zorder=0, label="the paper, trained at 20 dB")
    _label_rates(axes, "Experiment 1: points are training SNRs")


def draw_tree(axes: Axes, tree: WeaponTree) -> None:
    if len(tree.links):
        hierarchy.dendrogram(tree.links, labels=tree.weapons, orientation="right", ax=axes)
    axes.set(title="Weapons", xlabel="1 − r")


def draw_subclasses(axes: Axes, results: Results) -> None:
    for name, rates in results.items():
        axes.plot(*_percent(list(rates.values())), "o-", label=name)
    axes.hlines([18, 10], 0, 5, "0.5", "dotted", label="the paper, without and with")
    _label_rates(axes, "Experiment 2: points are test SNRs")


def _percent(line: list[Rates]) -> tuple[list[float], list[float]]:
    return [100 * rates.false for rates in line], [100 * rates.rejected for rates in line]


def _label_rates(axes: Axes, title: str) -> None:
    axes.set(title=title, xlabel="false detections, % of windows", ylabel="shots missed, %")
    axes.margins(0.1)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, frameon=False)
