"""The listener, the peer and a bare reader, side by side, hearing the same simulated ALSA card."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from edge.errors import EarshotError
from tests.rigs.alsa import CardSensor
from tools.timing.latency import first_frame_s, working
from tools.timing.peer import RATE_HZ

ROUND_S = 90  # two sounds
SETTLE_S = 40  # until the ring has been round once


def live_costs(day: Path, rounds: int, yamnet: Path, folder: Path) -> tuple[np.ndarray, float]:
    """The three's CPU for each second of each round, and the listener's peak memory in MiB."""
    frames = (SETTLE_S + (rounds + 1) * ROUND_S) * RATE_HZ
    card = CardSensor(folder, soundfile.blocks(day, RATE_HZ, frames=frames))
    reader = [*card.wrapper, sys.executable, "-m", "tools.timing.peer", "avs"]
    with ExitStack() as running:
        systemd = running.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(card.env.setdefault("NOTIFY_SOCKET", str(folder / "notify")))
        box = running.enter_context(working(folder, card))
        first_frame_s(box, card)
        processes = [box.process]
        for command in ([*reader, yamnet], reader):
            processes.append(running.enter_context(subprocess.Popen(command)))
            running.callback(processes[-1].kill)
        spent_s = []
        for pause_s in [SETTLE_S] + [ROUND_S] * rounds:
            time.sleep(pause_s)
            spent_s.append([_cpu_s(process.pid) for process in processes])
        if box.client.status().gaps or any(each.poll() is not None for each in processes):
            raise EarshotError("not all of the audio was heard")
        return np.diff(spent_s, axis=0) / ROUND_S, box.peak_mib()


def _cpu_s(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9
