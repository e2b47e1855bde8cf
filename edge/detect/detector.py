"""The impulse and peak-valley detectors, against thresholds that follow the room."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numba import njit

from edge.capture.ring import Ring
from edge.detect.peak_valley import FRAME, measure_frames
from edge.records import ANALYSIS_RATE_HZ, Samples

HOP = 160  # 10 ms
HOPS_PER_S = ANALYSIS_RATE_HZ // HOP
HOPS_PER_FRAME = FRAME // HOP

ADAPTATION_S = 600
LEVEL_MARGIN_DB = 10.0
PEAK_VALLEY_MARGIN_DB = 3.0  # twice the typical value
STIR_MARGIN_DB = 6.0  # steady noise seldom reaches it
SILENCE_DBFS = -110.0

# The level is watched over the whole spectrum and in three bands, because a sound that the
# whole hides can stand out in one: glass over babble, or a shot's thump under a scream.
BANDS_HZ = ((60, 7500), (200, 700), (900, 2500), (3000, 7000))
_BANDS = len(BANDS_HZ)

RISE_DB = 8.0  # over the recent peak, for a new sound during another
SWELL_DB = 3.0  # the same, for one that comes back to within as much of the spell's loudest
PEAK_DECAY_DB_PER_HOP = 0.8  # a reverberation time of 0.75 s
RISE_HOPS = 3
APART_HOPS = 10  # rises closer than this are one sound
SUSTAIN_HOPS = 80  # a sound that goes on is examined afresh this often
QUIET_HOPS = 15
STEADY_HOPS = 500  # a sound that lasts this long starts to count as background
WARM_UP_HOPS = 100
SPLICE_HOPS = 5


class Change(IntEnum):
    BEGINS = 0  # out of the background
    RISES = 1  # sharply, during another sound
    SWELLS = 2  # too little to be sure of by level, as a shot does in the roar of the one before
    GOES_ON = 3
    ENDS = 4


class Mark(NamedTuple):
    change: Change
    at: int  # samples at the analysis rate
    known_at: int
    background_dbfs: float

    @property
    def opens_stream(self) -> bool:
        """Then the background was guessed from the sound itself, and so is its end."""
        return self.at <= SPLICE_HOPS * HOP


_STATE = np.dtype(
    [
        ("inputs", "f8", 2),
        ("outputs", "f8", (_BANDS, 2)),
        ("hops_measured", "i8"),
        ("levels_db", "f8", (HOPS_PER_S, _BANDS)),  # kept until they are judged
        ("recent_db", "f8", (RISE_HOPS, _BANDS)),
        ("peak_db", "f8", _BANDS),
        ("loudest_db", "f8", _BANDS),
        ("smooth_db", "f8", _BANDS),
        ("background_db", "f8", _BANDS),
        ("typical_peak_valley_db", "f8", 2),
        ("hops_learnt", "i8"),
        ("frames_learnt", "i8"),
        ("tonal_frames", "i8"),
        ("open", "?"),
        ("began_hop", "i8"),
        ("onset_hop", "i8"),
        ("swell_hop", "i8"),
        ("marked_hop", "i8"),
        ("loud_hop", "i8"),
    ],
    align=True,
)


def _band_pass(low_hz: float, high_hz: float) -> tuple[float, float, float]:
    """Gain and feedback terms of a second-order Butterworth band-pass."""
    low, high = np.tan(np.pi * np.array([low_hz, high_hz]) / ANALYSIS_RATE_HZ)
    width, centre = high - low, low * high
    scale = 1 + width + centre
    return width / scale, 2 * (centre - 1) / scale, (1 - width + centre) / scale


_FILTERS = np.array([_band_pass(*band_hz) for band_hz in BANDS_HZ])
_Memory = tuple[float, float, float]  # a filter's last two outputs, and their energy so far


class Detector:
    """Marks the changes in a stream of pressure. The marks do not depend on the block size."""

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)
        self._splice_hop = -SPLICE_HOPS
        self.heard = 0

    @property
    def threshold_dbfs(self) -> float:
        return float(self._state["background_db"][0, 0]) + LEVEL_MARGIN_DB

    @property
    def peak_valley_threshold_db(self) -> float:
        return float(self._state["typical_peak_valley_db"][0, 0]) + PEAK_VALLEY_MARGIN_DB

    def splice(self) -> None:
        """Samples were lost just ahead: the click where the ends meet is no sound."""
        self._splice_hop = int(self._state["hops_measured"][0])

    def stirs(self, pressure: Ring) -> bool:
        """Whether to `hear` at once. If not that can wait, until the next whole second at most.

        Only a sound that is found by its tone alone, and lifts no band's level, goes unnoticed.
        """
        return _stirs(pressure.samples, pressure.written // HOP, self._splice_hop, self._state)

    def hear(self, pressure: Ring) -> list[Mark]:
        """Catch up with the whole hops in the ring. If it wraps, its length is of whole frames."""
        first_hop, self.heard = self.heard // HOP, pressure.written
        marks = _watch(
            pressure.samples, first_hop, self.heard // HOP, self._splice_hop, self._state
        )
        return [Mark(Change(mark[0]), *mark[1:]) for mark in marks] if marks else []


@njit(cache=True, nogil=True)
def _stirs(ring: Samples, stop_hop: int, splice_hop: int, states: np.ndarray) -> bool:
    state = states[0]
    stirs = state.open or state.hops_learnt < WARM_UP_HOPS
    while state.hops_measured < stop_hop:
        levels_db = state.levels_db[state.hops_measured % HOPS_PER_S]
        _measure_next(ring.reshape(-1), splice_hop, state)
        for band in range(_BANDS):
            stirs |= levels_db[band] > state.background_db[band] + STIR_MARGIN_DB
    return stirs


@njit(cache=True, nogil=True)
def _watch(
    ring: Samples, first_hop: int, stop_hop: int, splice_hop: int, states: np.ndarray
) -> list[tuple[int, int, int, float]]:
    state, samples, marks = states[0], ring.reshape(-1), []
    # numba's cache watches only this file: change it, too, after changing `measure_frames`.
    frames = measure_frames(samples, first_hop // HOPS_PER_FRAME, stop_hop // HOPS_PER_FRAME)
    for hop in range(first_hop, stop_hop):
        if hop == state.hops_measured:
            _measure_next(samples, splice_hop, state)
        levels_db = state.levels_db[hop % HOPS_PER_S]
        if np.isnan(levels_db[0]):
            continue
        background_dbfs = state.background_db[0]
        loud, rising, swelling = _judge_levels(levels_db, hop, state)
        if (hop + 1) % HOPS_PER_FRAME == 0:
            _judge_frame(frames[hop // HOPS_PER_FRAME - first_hop // HOPS_PER_FRAME], hop, state)
        tonal = state.tonal_frames >= 2
        if loud or tonal:
            state.loud_hop = hop

        at = hop
        if not state.open:
            if not (loud or tonal):
                continue
            if not loud:
                at = max(hop + 1 - 2 * HOPS_PER_FRAME, state.marked_hop)
            change = Change.BEGINS
            state.open = True
            state.began_hop = state.onset_hop = at
        elif rising and hop - state.onset_hop >= APART_HOPS:
            change = Change.RISES
            state.onset_hop = hop
        elif swelling and hop - max(state.onset_hop, state.swell_hop) >= APART_HOPS:
            change = Change.SWELLS
            state.swell_hop = hop
        elif hop - state.loud_hop >= QUIET_HOPS:
            change, at = Change.ENDS, state.loud_hop + 1
            state.open = False
        elif state.loud_hop == hop and hop - state.marked_hop >= SUSTAIN_HOPS:
            change = Change.GOES_ON
        else:
            continue
        if change != Change.SWELLS:
            state.marked_hop = at
        marks.append((change.value, at * HOP, (hop + 1) * HOP, background_dbfs))
    return marks


@njit(cache=True, nogil=True, fastmath={"contract"})
def _measure_next(ring: Samples, splice_hop: int, state: np.record) -> None:
    """Each band's level over one hop, or NaN at a splice.

    The four are written out so that they stay in registers.
    """
    hop, state.hops_measured = state.hops_measured, state.hops_measured + 1
    samples, levels_db = ring[hop * HOP % len(ring) :], state.levels_db[hop % HOPS_PER_S]
    last, earlier = state.inputs[0], state.inputs[1]
    outputs = state.outputs
    a, b = (outputs[0, 0], outputs[0, 1], 0.0), (outputs[1, 0], outputs[1, 1], 0.0)
    c, d = (outputs[2, 0], outputs[2, 1], 0.0), (outputs[3, 0], outputs[3, 1], 0.0)
    for index in range(HOP):
        sample = np.float64(samples[index])
        drive = sample - earlier + 1e-15  # the offset keeps denormals out
        last, earlier = sample, last
        a, b = _resonate(0, drive, a), _resonate(1, drive, b)
        c, d = _resonate(2, drive, c), _resonate(3, drive, d)
    state.inputs[0], state.inputs[1] = last, earlier
    for band, (output, previous, energy) in enumerate((a, b, c, d)):
        outputs[band, 0], outputs[band, 1] = output, previous
        power = _FILTERS[band, 0] ** 2 * energy / HOP
        levels_db[band] = 10 / np.log(10) * np.log(power + 10 ** (SILENCE_DBFS / 10))
        if hop < splice_hop + SPLICE_HOPS:
            levels_db[band] = np.nan


@njit(inline="always")
def _resonate(band: int, drive: float, memory: _Memory) -> _Memory:
    last, earlier, energy = memory
    output = drive - _FILTERS[band, 2] * earlier - _FILTERS[band, 1] * last
    return output, last, energy + output * output


@njit(cache=True, nogil=True)
def _judge_levels(levels_db: np.ndarray, hop: int, state: np.record) -> tuple[bool, bool, bool]:
    """Whether any band is over its threshold, and whether one rises or swells; then adapt."""
    # With no background known yet, the very first sound may be the shot.
    loud = state.hops_learnt == 0 and levels_db[0] > SILENCE_DBFS + LEVEL_MARGIN_DB
    rising = swelling = False
    for band in range(_BANDS):
        level_db = levels_db[band]
        if state.hops_learnt == 0:
            state.background_db[band] = state.smooth_db[band] = state.peak_db[band] = level_db
            state.recent_db[:, band] = level_db
        earlier_db = state.recent_db[hop % RISE_HOPS, band]
        state.recent_db[hop % RISE_HOPS, band] = level_db
        state.peak_db[band] = max(state.peak_db[band] - PEAK_DECAY_DB_PER_HOP, earlier_db)
        loudest_db = max(state.loudest_db[band], earlier_db) if state.open else level_db
        state.loudest_db[band] = loudest_db
        if level_db > state.background_db[band] + LEVEL_MARGIN_DB:
            loud = True
            rising |= level_db > state.peak_db[band] + RISE_DB
            swelling |= level_db > max(state.peak_db[band] + SWELL_DB, loudest_db - SWELL_DB)

    if levels_db[0] < SILENCE_DBFS + 1 and state.hops_learnt >= WARM_UP_HOPS:
        return loud, rising, swelling  # a dead sensor says nothing of the room
    learning = state.hops_learnt == 0 or not loud or _is_steady(hop, state)
    state.hops_learnt += learning
    for band in range(_BANDS):
        level_db, background_db = levels_db[band], state.background_db[band]
        if learning:
            # The plain mean until there are ten minutes of it, so a new box adapts at once.
            rate = 1 / min(state.hops_learnt, ADAPTATION_S * HOPS_PER_S)
            if state.hops_learnt < WARM_UP_HOPS and level_db < background_db - 3:
                rate = max(rate, 0.2)
            background_db += rate * (level_db - background_db)
        # When a long noise stops, the threshold comes down in seconds rather than minutes.
        state.smooth_db[band] += (level_db - state.smooth_db[band]) / HOPS_PER_S
        state.background_db[band] = min(background_db, state.smooth_db[band] + 6)
    return loud, rising, swelling


@njit(cache=True, nogil=True)
def _judge_frame(measures_db: np.ndarray, hop: int, state: np.record) -> None:
    """Count frames that are both stronger and more tonal than the room's; then adapt."""
    typical_db = state.typical_peak_valley_db
    tonal = hop >= WARM_UP_HOPS
    for which in range(2):
        tonal &= measures_db[which] > typical_db[which] + PEAK_VALLEY_MARGIN_DB
    state.tonal_frames = state.tonal_frames + 1 if tonal else 0
    if hop < WARM_UP_HOPS or not state.open or _is_steady(hop, state):
        state.frames_learnt += 1
        # A mean of decibels stands in for the median: one huge frame barely moves it.
        rate = 1 / min(state.frames_learnt, ADAPTATION_S * HOPS_PER_S // HOPS_PER_FRAME)
        for which in range(2):
            typical_db[which] += rate * (measures_db[which] - typical_db[which])


@njit(cache=True, nogil=True)
def _is_steady(hop: int, state: np.record) -> bool:
    return state.open and hop - state.began_hop > STEADY_HOPS
