"""False alarms in simulated working days."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from edge.pipeline import Pipeline
from edge.recognise.model import Model
from edge.recognise.verifier import Verifier
from edge.records import ANALYSIS_RATE_HZ, Event
from tools.evaluation.scoring import upper_bound
from tools.training.corpus import Clip
from tools.training.programme import everyday
from tools.training.scenes import SLOT, Scene, Setting, in_turn

# What the bank-hall paper counted in 13 hours.
DAY = {"stamp": 547, "other": 368, "speech": 84, "chair": 23, "beep": 4}
DAY_SLOTS = 13 * 3600 * ANALYSIS_RATE_HZ // SLOT


def print_week(
    model: Model, verifier: Verifier | None, clips: list[Clip], days: int, seed: int
) -> None:
    rng = np.random.default_rng(seed)
    turns = {
        label: in_turn([c for c in everyday(clips) if c.label == label], n * days, rng)
        for label, n in DAY.items()
    }
    played: Counter[str] = Counter()
    culprits: list[str] = []
    for day in range(1, days + 1):
        sounds = [
            c for label, n in DAY.items() for _, c in zip(range(n), turns[label], strict=False)
        ]
        played.update(clip.group for clip in sounds)
        events = list(_day(model, verifier, sounds, clips, rng))
        alarms = [(event, clip) for event, clip in events if event.alarm]
        print(f"day {day}: {len(sounds)} sounds, {len(events)} events, {len(alarms)} false alarms")
        for event, clip in alarms:
            print(f"  {event.label} at {event.source_db_spl} dB, from {clip and clip.path}")
            culprits.append(clip.group if clip else "background")
    bound = upper_bound(len(set(culprits)), len(played))
    print(
        f"{len(culprits)} false alarms in {played.total()} sounds from {len(played)} distinct"
        f" recordings. With 95% confidence, under {bound:.2%} of such recordings ever alarm."
    )


def _day(
    model: Model,
    verifier: Verifier | None,
    sounds: list[Clip],
    surroundings: list[Clip],
    rng: np.random.Generator,
) -> Iterator[tuple[Event, Clip | None]]:
    """Each event of 13 hours in one calibrated hall, with the clip that was playing."""
    scene = Scene(Setting(calibrated=True, racket_share=0), surroundings, rng)
    pipeline = Pipeline(scene.site, model, rate_hz=ANALYSIS_RATE_HZ, channels=4, verifier=verifier)
    slots = rng.choice(DAY_SLOTS - 1, len(sounds), replace=False).tolist()
    timetable = dict(zip(slots, sounds, strict=True))
    for slot in tqdm(range(DAY_SLOTS), disable=None, leave=False):
        samples = scene.play(timetable[slot])[0] if slot in timetable else scene.quiet()
        for event in pipeline.process(samples):
            if event.end_s is not None:
                yield event, timetable.get(int(event.start_s * ANALYSIS_RATE_HZ) // SLOT)
