"""A quiet hall and a few sounds in it, rendered once, so that days of them cost little."""

import numpy as np

from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor

LEVELS_DB_SPL = {"gunshot": 125, "stamp": 75, "speech": 68}  # at 1 m, over the loudest 200 ms
BLOCKS_PER_S = 10


class Loop(list):
    """Each block comes back a little changed, or the box would rightly call its sensor stuck."""

    def __init__(self, blocks, rng):
        super().__init__(blocks)
        self._rng = rng

    def __getitem__(self, index):
        return super().__getitem__(index) * (1 + 0.02 * self._rng.random())


class HallSounds:
    """Lists of blocks: `quiet`, and three seconds for each label, which begin with its sound."""

    def __init__(self, sensor):
        hall, rng = SimulatedSensor(sensor, Hall()), np.random.default_rng(1)
        self.quiet = Loop(np.split(hall.record(7, []), 7 * BLOCKS_PER_S), rng)
        self.of = {}
        for label, level_db_spl in LEVELS_DB_SPL.items():
            dry = getattr(sounds, label)(rng)
            loudest = np.convolve(np.square(dry), np.full(3200, 1 / 3200)).max() ** 0.5
            gain = 10 ** ((level_db_spl - sensor.full_scale_db_spl) / 20) / loudest
            scene = hall.record(3, [(0, gain * dry, (8.0, 4.5, 1.5))])
            self.of[label] = np.split(scene, 3 * BLOCKS_PER_S)
