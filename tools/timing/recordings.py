"""The recordings that are timed: everyday sounds and threats in a calibrated hall."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
import tomlkit

from edge.records import ANALYSIS_RATE_HZ, Samples
from tools.timing.peer import RATE_HZ
from tools.training.corpus import Clip
from tools.training.programme import programme
from tools.training.scenes import SLOT, Scene, Setting

SLOT_S = SLOT // ANALYSIS_RATE_HZ


def write_day(path: Path, clips: list[Clip], seconds: int, apart_s: int, *, crowd: bool) -> None:
    """Four channels of 24 bits at 48 kHz, and beside them their site file.

    A crowd's voices are events in their own right; without one the background is a steady hum.
    """
    rng = np.random.default_rng(0)
    scene = Scene(Setting(calibrated=True), clips if crowd else [], rng)
    sounds = iter(programme(clips, 2 * seconds // apart_s + 50, rng))

    def slots() -> Iterator[Samples]:
        for start_s in range(0, seconds, SLOT_S):
            due = (start_s + SLOT_S) // apart_s > start_s // apart_s
            yield scene.play(next(sounds))[0] if due else scene.quiet()

    resampler = soxr.ResampleStream(ANALYSIS_RATE_HZ, RATE_HZ, 4)
    with soundfile.SoundFile(path, "w", RATE_HZ, 4, "PCM_24", format="RF64") as file:
        for slot in slots():
            file.write(resampler.resample_chunk(slot).clip(-1, 1))
    sensor = scene.site.sensor
    keys = {key: getattr(sensor, key) for key in ("layout", "full_scale_db_spl", "position_m")}
    site = {"sensor": keys, "room": {"size_m": scene.site.room.size_m}}
    path.with_suffix(".toml").write_text(tomlkit.dumps(site))
