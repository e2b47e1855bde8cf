"""Time `earshot run` from audio to relay, with working outputs and with all of them failing.

Run it from a checkout as `python -m tools.alarm_latency`, with the test packages installed.
Synthetic shots in a simulated hall enter through a simulated ALSA card in real time. The pins are
gpiozero's mocks.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np

from tests.rigs.alsa import CardSensor
from tools.command import at_least, run_tool
from tools.timing.latency import APART_S, LEAD_S, failing, hold_up, measure, working


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shots", type=at_least(1), default=200, help="in each condition, 2 s apart"
    )
    parser.add_argument(
        "--step-ms", type=float, default=1, help="how much the card hands over at a time"
    )


def run(arguments: argparse.Namespace) -> None:
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs")
    # Unevenly, so that shots fall anywhere in a read.
    apart_s = APART_S + np.random.default_rng(0).integers(0, 200, arguments.shots - 1) / 1000
    onsets_s = np.cumsum([LEAD_S, *apart_s])
    for condition in (working, failing):
        with tempfile.TemporaryDirectory() as folder:
            card = CardSensor(folder, hold_up(onsets_s), step_s=arguments.step_ms / 1000)
            print(f"outputs {condition.__name__}:", flush=True)
            with condition(Path(folder), card) as box:
                measure(box, card, onsets_s)


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
