"""Rebuild the extra training recordings from their public repositories.

    python -m tools.gather_recordings models/recordings.csv OUT [--clones DIR]

The list names each clip's repository, commit, path and terms. Its labels are model-labelled.
"""

import argparse
import csv
import hashlib
import io
import subprocess
from pathlib import Path

import numpy as np
import soundfile
import soxr

from edge.durable import replacing, write_whole
from edge.errors import EarshotError
from edge.install.programs import call
from tools.command import run_tool

RATE_HZ = 16000
# The corpus's own codec, so that the codec tells no class. This level gives about 32 kbit/s.
OPUS = {"format": "OGG", "subtype": "OPUS", "compression_level": 0.896}
COLUMNS = ["file", "label", "subclass", "kind", "group", "split", "seconds", "terms"]
COLUMNS += ["licence", "dataset", "credit"]


def read_blob(row: dict[str, str], clones: Path) -> bytes:
    """The clip's original file. Its repository is cloned first if `clones` lacks it."""
    clone = clones / row["repository"].replace("/", "+")
    if not clone.exists():
        url = f"https://github.com/{row['repository']}.git"
        call("git", "clone", "--bare", "--filter=blob:none", "--", url, clone)
    command = ["git", "-C", str(clone), "cat-file", "blob", f"{row['commit']}:{row['path']}"]
    if (done := subprocess.run(command, stdout=subprocess.PIPE)).returncode:
        raise EarshotError(f"{row['repository']} no longer has {row['path']} at {row['commit']}")
    return done.stdout


def prepare(blob: bytes, label: str) -> np.ndarray:
    """Mono, peak-normalised, and cut to length from just before the first loud moment."""
    channels, rate_hz = soundfile.read(io.BytesIO(blob), dtype="float32", always_2d=True)
    # A spaced pair would comb-filter if summed, so keep the strongest channel.
    strongest = np.ascontiguousarray(channels[:, np.square(channels).sum(axis=0).argmax()])
    clip = soxr.resample(strongest, rate_hz, RATE_HZ)
    clip -= clip.mean()
    length = (30 if label == "background" else 4) * RATE_HZ
    if label != "background" and len(clip) > length:
        loud = int(np.argmax(np.abs(clip) >= 0.5 * np.abs(clip).max()))
        clip = clip[max(0, loud - RATE_HZ // 2) :]
    clip = clip[:length]
    return clip * (0.98 / max(float(np.abs(clip).max()), 1e-9))


def gather(recordings: Path, out: Path, clones: Path) -> int:
    """Write every listed clip and then the manifest. Returns how many clips there are."""
    with recordings.open(newline="", encoding="utf-8-sig") as listing:
        rows = list(csv.DictReader(listing))
    manifest = io.StringIO()
    writer = csv.DictWriter(manifest, COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in rows:
        source = f"{row['repository']}/{row['commit']}/{row['path']}"
        name = f"{row['label']}/{hashlib.sha256(source.encode()).hexdigest()[:12]}.opus"
        if not (out / name).exists():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            clip = prepare(read_blob(row, clones), row["label"])
            with replacing(out / name) as file:
                soundfile.write(file, clip, RATE_HZ, **OPUS)
        seconds = round(soundfile.info(out / name).duration, 2)
        writer.writerow({**row, "file": name, "split": "train", "seconds": seconds})
    write_whole(out / "manifest.csv", manifest.getvalue().encode())
    return len(rows)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", type=Path, help="the list of clips")
    parser.add_argument("out", type=Path, help="folder for the clips and manifest.csv")
    parser.add_argument("--clones", type=Path, help="folder of <owner>+<name> clones (OUT/clones)")


def run(args: argparse.Namespace) -> None:
    count = gather(args.recordings, args.out, args.clones or args.out / "clones")
    print(f"{count} clips in {args.out}")


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
