"""Time Earshot beside its peer, in one run: python -m tools.benchmark CORPUS --peer YAMNET

It needs GNU time, and for the live part the packages that `make test` installs.
"""

import argparse
import os
import tempfile
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads


from edge.recognise.model import load_model
from edge.update.verifier_file import fetch, load_verifier
from tools.command import at_least, run_tool
from tools.timing.command import analysis_cost
from tools.timing.compare import ROUNDS, compare, compare_on, scenes_in
from tools.timing.peer import Peer
from tools.timing.recordings import write_day
from tools.training.corpus import read_corpus

CLIP_S = 6


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peer", type=Path, required=True, metavar="YAMNET", help="its .tflite")
    parser.add_argument("--split", default="test", help="of the corpus")
    parser.add_argument(
        "--scenes",
        type=Path,
        metavar="FOLDER",
        help="of NAME.wav beside NAME.toml, to time in place of our own sound every 4 s",
    )
    parser.add_argument(
        "--minutes", type=at_least(1), default=60, help="of bank day; 35 MB each on disk"
    )
    parser.add_argument("--hours", type=float, default=13, help="of it looped; 0 leaves that out")
    parser.add_argument(
        "--live-rounds", type=at_least(0), default=3, help="of 90 s; 0 leaves them out"
    )


def run(arguments: argparse.Namespace) -> None:
    scenes = arguments.scenes and scenes_in(arguments.scenes)
    clips, day_s = read_corpus([arguments.corpus], arguments.split), 60 * arguments.minutes
    model, peer = load_model(), Peer(arguments.peer)
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs; model {model.name}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_DATA_HOME"] = scratch  # the peer's file is our verifier, in commands too
        verifier = load_verifier(str(fetch(str(arguments.peer))))
        clip, day, busy = (Path(scratch, name) for name in ("clip.wav", "day.wav", "busy.wav"))
        write_day(clip, clips, CLIP_S, apart_s=4, crowd=False)
        start = min(analysis_cost(clip) for _ in range(ROUNDS))
        print(f"a {CLIP_S} s clip, start to exit: {start.wall_s:.2f} s, {start.peak_mib:.0f} MiB")

        write_day(day, clips, day_s, apart_s=45, crowd=False)
        compare_on("a sound every 45 s", [day], model, verifier, peer)
        write_day(busy, clips, day_s // 4, apart_s=45, crowd=True)
        compare_on("the same over a crowd", [busy], model, verifier, peer)
        if not scenes:
            write_day(busy, clips, day_s // 4, apart_s=4, crowd=False)
        compare_on(
            str(arguments.scenes or "a sound every 4 s"), scenes or [busy], model, verifier, peer
        )

        for hours in filter(None, (arguments.hours / 10, arguments.hours)):
            cost = analysis_cost(day, looped_s=round(3600 * hours))
            print(
                f"{hours:g} hours through a pipe: {cost.cpu_s - start.cpu_s:.1f} s of CPU after"
                f" start-up, {cost.peak_mib:.1f} MiB, {cost.events} events",
                flush=True,
            )
        if arguments.live_rounds:
            from tools.timing.live import live_costs  # needs the test packages

            costs_s, peak_mib = live_costs(day, arguments.live_rounds, arguments.peer, day.parent)
            compare(f"live, all outputs on, in {peak_mib:.0f} MiB", costs_s)


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
