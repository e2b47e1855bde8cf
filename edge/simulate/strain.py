"""Scenes that keep the pipeline as busy as it can be, and what each second of one costs."""

import time

import numpy as np

from edge.pipeline import Pipeline
from edge.records import ANALYSIS_RATE_HZ, Recogniser, Samples
from edge.simulate import sounds
from edge.simulate.holdup import CUES, HALL
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site

LENGTH_S = 8
# The sounds that take turns in each, the seconds between them, and their peak at 1 m.
STRAINS = {
    "screaming": ((sounds.scream,), 0.4, 0.5),
    "gunfire": ((sounds.gunshot,), 0.11, 10.0),
    "loud music": ((sounds.stamp, sounds.clatter, sounds.clap, sounds.beep), 0.125, 0.5),
}


def record_strain(name: str, site: Site) -> Samples:
    makers, apart_s, peak = STRAINS[name]
    rng = np.random.default_rng(0)
    dry = np.zeros((LENGTH_S + 2) * ANALYSIS_RATE_HZ, np.float32)
    for turn, start_s in enumerate(np.arange(2, LENGTH_S, apart_s)):
        sound = makers[turn % len(makers)](rng)
        dry[round(start_s * ANALYSIS_RATE_HZ) :][: len(sound)] += peak * sound
    return SimulatedSensor(site.sensor, HALL).record(LENGTH_S, [(0, dry, CUES[0].source_m)])


def cost_by_second(samples: Samples, site: Site, model: Recogniser) -> list[float]:
    """CPU seconds for each second of audio, fed as the listener feeds it."""
    rate_hz = site.sensor.rate_hz
    pipeline = Pipeline(site, model, rate_hz=rate_hz, channels=samples.shape[1])
    costs_s = []
    for second in samples.reshape(-1, rate_hz, samples.shape[1]):
        began_s = time.thread_time()
        while len(second):
            frames = pipeline.frames_wanted()
            pipeline.process(second[:frames])
            second = second[frames:]
        costs_s.append(time.thread_time() - began_s)
    return costs_s
