"""Builds a corpus from a list of recordings in public git repositories."""

import csv
import hashlib
import io
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
import soxr
from tqdm import tqdm

from edge.durable import replacing, write_whole
from edge.errors import EarshotError
from edge.geometry import Vector
from edge.install.programs import call
from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from tools.training.corpus import LONGEST_CLIP_S, MANIFEST

Row = dict[str, str]

ROOMS = "rooms"  # the corpus's folder of measured responses
CLIP_S = 4
CLIP_COLUMNS = ["file", "label", "subclass", "group", "held_out", "licence", "dataset", "credit"]
CLIP_COLUMNS += ["terms", "shots_s"]
ROOM_COLUMNS = ["file", "split", "azimuth_deg", "elevation_deg", "licence", "credit"]


def gather(recordings: Path, out: Path, clones: Path) -> int:
    """Write what `out` lacks, and then its manifests. Returns how many recordings there are."""
    with recordings.open(newline="", encoding="utf-8-sig") as listing:
        rows = list(csv.DictReader(listing))
    lacking = defaultdict(list)
    for row in rows:
        if not (out / _file(row)).exists():
            lacking[row["repository"], row["commit"]].append(row)
    for (repository, commit), wanted in tqdm(lacking.items(), "repositories", disable=None):
        clone = clones / repository.replace("/", "+")
        _fetch(repository, commit, [row["path"] for row in wanted], clone)
        for row in wanted:
            channels, path = _read(row, clone), out / _file(row)
            samples = _to_ambix(channels) if row["label"] == "room" else _to_clip(channels, row)
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                soundfile.write(file, samples.clip(-1, 1), RATE_HZ, "PCM_24", format="FLAC")

    clips, rooms = [], []
    for row in rows:
        if row["label"] == "room":
            path = out / _file(row)
            rooms.append({**row, "file": path.name, "split": "train", **_bearing(path)})
        else:
            clips.append({**row, "file": _file(row)})
    if rooms:
        _write_table(out / ROOMS / MANIFEST, ROOM_COLUMNS, rooms)
    _write_table(out / MANIFEST, CLIP_COLUMNS, clips)
    return len(rows)


def _file(row: Row) -> str:
    source = f"{row['repository']}/{row['commit']}/{row['path']}"
    folder = ROOMS if row["label"] == "room" else row["label"]
    return f"{folder}/{hashlib.sha256(source.encode()).hexdigest()[:12]}.flac"


def _fetch(repository: str, commit: str, paths: list[str], clone: Path) -> None:
    """These files alone, in one request. Left to itself, git makes a request for each."""
    if not clone.exists():
        url = f"https://github.com/{repository}.git"
        call("git", "clone", "--bare", "--filter=blob:none", "--", url, clone)
    git = "git", "-C", clone
    listed = call(*git, "ls-tree", commit, "--", *paths).splitlines()
    objects = call(
        *git, "rev-list", "--objects", "--no-object-names", "--missing=print", "-1", commit
    )
    absent = {name[1:] for name in objects.split() if name.startswith("?")}
    if blobs := absent & {line.split()[2] for line in listed}:
        # As when git fetches a missing file: to claim the commit is to claim its files too.
        fetch = "-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "--stdin"
        call(*git, *fetch, "origin", stdin="\n".join(blobs))


def _read(row: Row, clone: Path) -> Vector:
    """Every channel, at the analysis rate."""
    command = ["git", "-C", str(clone), "cat-file", "blob", f"{row['commit']}:{row['path']}"]
    if (done := subprocess.run(command, stdout=subprocess.PIPE)).returncode:
        raise EarshotError(f"{row['repository']} no longer has {row['path']} at {row['commit']}")
    with soundfile.SoundFile(io.BytesIO(done.stdout)) as file:
        channels = file.read(LONGEST_CLIP_S * file.samplerate, "float32", always_2d=True)
        return soxr.resample(channels, file.samplerate, RATE_HZ)


def _to_clip(channels: Vector, row: Row) -> Vector:
    """Mono at its own level. A single sound is cut from just before its first loud moment."""
    # A spaced pair would comb-filter if summed, so keep the strongest channel.
    clip = channels[:, np.square(channels).sum(axis=0).argmax()]
    clip = clip - clip.mean()
    if row["label"] == "background" or row.get("shots_s") or len(clip) <= CLIP_S * RATE_HZ:
        return clip
    loud = int(np.argmax(np.abs(clip) >= 0.5 * np.abs(clip).max()))
    return clip[max(0, loud - RATE_HZ // 2) :][: CLIP_S * RATE_HZ]


def _to_ambix(fuma: Vector) -> Vector:
    ambix = fuma[: 2 * RATE_HZ, [0, 2, 3, 1]] * [2**0.5, 1, 1, 1]
    return ambix / np.abs(ambix).max()


def _bearing(path: Path) -> Row:
    """Of the direct sound's intensity."""
    ambix = soundfile.read(path)[0]
    first = int(np.argmax(np.abs(ambix[:, 0]) > 0.2 * np.abs(ambix[:, 0]).max()))
    direct = ambix[max(first - 8, 0) : first + 24]
    y, z, x = direct[:, 0] @ direct[:, 1:]
    angles_deg = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return {"azimuth_deg": f"{angles_deg[0]:.1f}", "elevation_deg": f"{angles_deg[1]:.1f}"}


def _write_table(path: Path, columns: list[str], rows: list[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_whole(path, text.getvalue().encode())
