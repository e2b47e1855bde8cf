"""The bank-hall paper's input: 55 features of one whole sound, none of them its level."""

import numpy as np
from msgspec import Struct
from numba import njit

from edge.detect import peak_valley
from edge.recognise.cepstra import FLOOR, HIGH_HZ, LOW_HZ, cepstra_for
from edge.records import ANALYSIS_RATE_HZ, Samples, Sound
from edge.spectra import frames_of

# The paper names the families but not their sizes. "Moments" are the mean and deviation by frame.
FAMILIES = {
    "envelope": 14,  # dB share of each half octave
    "energy": 4,  # share of the power in each band
    "flatness": 5,  # geometric over arithmetic mean, in each octave
    "centroid": 2,  # moments, in octaves from 1 kHz
    "spread": 2,  # likewise
    "cepstra": 13,  # of 24 mel bands
    "zero crossings": 2,  # moments
    "periodicity": 2,  # moments of the height of the autocorrelation's peak
    "pitch": 2,  # and of its lag
    "peak-valley": 2,  # mean and maximum
    "transient": 7,  # see `_transient`
}

FRAME = 512  # 32 ms; MPEG-7 suggests 30
STEP = 80  # 5 ms, of the envelope in time
SHORTEST_LAG, LONGEST_LAG = ANALYSIS_RATE_HZ // 2000, ANALYSIS_RATE_HZ // 80
ENVELOPE_EDGES_HZ = LOW_HZ * 2 ** (np.arange(15) / 2)
ENERGY_EDGES_HZ = np.array([LOW_HZ, 500, 1500, 3500, HIGH_HZ])
FLATNESS_EDGES_HZ = 250 * 2.0 ** np.arange(6)
TAPS = 161


class Descriptors(Struct, frozen=True, tag="descriptors", forbid_unknown_fields=True):
    """Frames count in proportion to their amplitude, so that the pauses in a sound count little."""

    def features(self, sound: Sound) -> Samples:
        samples = _band_limited(sound.pressure)
        lead, event = samples[: sound.onset], samples[sound.onset :]
        event = np.pad(event, (0, max(peak_valley.FRAME - len(event), 0)))
        analysis = cepstra_for(FRAME)
        powers = analysis.powers(event)
        weights = np.sqrt(powers.sum(axis=1))
        weights /= weights.sum()

        octaves = np.log2(analysis.bins_hz / 1000)
        centroid, spread = analysis.centroid_and_spread(powers, octaves)
        crossings, periodicity, pitch = _waveform(np.array(frames_of(event, FRAME, FRAME // 2)))
        # Eq. 2 grows with the level; over the mean valley, it does not.
        tonality_db = peak_valley.peak_valley_db(event)[:, 1]
        parts: list[np.ndarray | list[float]] = [
            _bands(weights @ powers, analysis.bins_hz),
            _mean_and_deviation(centroid, weights),
            _mean_and_deviation(spread, weights),
            weights @ analysis.cepstra(powers, FAMILIES["cepstra"]),
            _mean_and_deviation(crossings, weights),
            _mean_and_deviation(periodicity, weights),
            _mean_and_deviation(pitch, weights * (periodicity**2 + 1e-3)),
            [tonality_db.mean(), tonality_db.max()],
            _transient(lead, event),
        ]
        return np.concatenate(parts, dtype=np.float32)


def _band_limited(samples: Samples) -> Samples:
    """Without its offset or anything over 7.5 kHz, and at a peak of one."""
    offsets = np.arange(TAPS) - TAPS // 2
    taps = np.sinc(offsets * 2 * (HIGH_HZ + 200) / ANALYSIS_RATE_HZ) * np.blackman(TAPS)
    kept = np.convolve(samples - samples.mean(), taps.astype(np.float32), "same")
    return np.divide(kept, np.abs(kept).max() + FLOOR, dtype=np.float32)


def _mean_and_deviation(values: np.ndarray, weights: np.ndarray) -> list[float]:
    mean = values @ weights / weights.sum()
    return [mean, np.sqrt((values - mean) ** 2 @ weights / weights.sum())]


@njit(cache=True, nogil=True)
def _bands(spectrum: Samples, bins_hz: Samples) -> np.ndarray:
    """Each band's share of the power in dB (envelope) and as it is (energy); then flatness."""
    envelope, energy, flatness, total = np.empty(14), np.empty(4), np.empty(5), spectrum.sum()
    for band in range(len(envelope)):
        share = _within(spectrum, bins_hz, ENVELOPE_EDGES_HZ, band).sum() / total
        envelope[band] = 10 * np.log10(share + 1e-6)
    for band in range(len(energy)):
        energy[band] = _within(spectrum, bins_hz, ENERGY_EDGES_HZ, band).sum() / total
    for band in range(len(flatness)):
        powers = _within(spectrum, bins_hz, FLATNESS_EDGES_HZ, band)
        flatness[band] = np.exp(np.log(powers).mean()) / powers.mean()
    return np.concatenate((envelope, energy, flatness))


@njit(cache=True, nogil=True)
def _within(spectrum: Samples, bins_hz: Samples, edges_hz: np.ndarray, band: int) -> Samples:
    return spectrum[(bins_hz < edges_hz[band]).sum() : (bins_hz < edges_hz[band + 1]).sum()]


@njit(cache=True, nogil=True, fastmath=True)
def _waveform(frames: Samples) -> np.ndarray:
    """For each frame: zero crossings a sample, periodicity, and pitch in octaves from 1 kHz."""
    measures, products = np.zeros((3, len(frames))), np.empty(LONGEST_LAG + 2)
    for index in range(len(frames)):
        frame = frames[index]
        for at in range(1, FRAME):
            measures[0, index] += ((frame[at] < 0) != (frame[at - 1] < 0)) / FRAME
        for lag in range(len(products)):
            products[lag] = _product(frame[lag:], frame)
        best, period, dipped = 0.0, float(LONGEST_LAG), False
        for lag in range(1, LONGEST_LAG + 1):
            before, here, after = products[lag - 1], products[lag], products[lag + 1]
            dipped |= here < 0  # until then, any dull sound resembles itself
            if dipped and lag >= SHORTEST_LAG and before < here >= after:
                # A scream's period is a few samples, so its peak must be sought between them.
                shift = (after - before) / (2 * (2 * here - before - after))
                height = here + shift * (after - before) / 4
                if height > 1.1 * best:  # or else it is a multiple of the period
                    best, period = height, lag + shift
        measures[1, index] = best / (products[0] + FLOOR) * FRAME / (FRAME - period)
        measures[2, index] = np.log2(ANALYSIS_RATE_HZ / period / 1000)
    return measures


@njit(cache=True, nogil=True, fastmath=True)
def _product(shorter: Samples, longer: Samples) -> float:
    total = np.float32(0)
    for at in range(len(shorter)):
        total += shorter[at] * longer[at]
    return float(total)


@njit(cache=True, nogil=True)
def _transient(lead: Samples, event: Samples) -> np.ndarray:
    """The shape of the envelope. Times are in steps, on a log scale."""
    powers = np.empty(len(event) // STEP)
    for step in range(len(powers)):
        powers[step] = _product(event[step * STEP : (step + 1) * STEP], event[step * STEP :]) / STEP
    powers += 1e-6  # 60 dB under the peak
    peak, steps = powers.argmax(), np.arange(len(powers))
    loud = np.flatnonzero(powers > powers[peak] / 10)
    centroid = (steps * powers).sum() / powers.sum()
    before = _product(lead, lead) / (len(lead) + 1) + 1e-6
    ratios = (
        1.0 + peak - loud[0],  # attack
        1.0 + loud[-1] - peak,  # decay
        1.0 + centroid,
        1.0 + np.sqrt(((steps - centroid) ** 2 * powers).sum() / powers.sum()),
        powers[peak] / powers.mean(),  # crest
        powers[peak] / before,  # rise
        powers[peak] / powers[3 * len(powers) // 4 :].mean(),  # fall
    )
    return np.log10(np.array(ratios))
