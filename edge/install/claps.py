"""Claps in raw sound, and how each first reached the channels, however those are wired."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.capture.layouts import Layout
from edge.geometry import SOUND_SPEED_M_S, Vector, angle_between_deg
from edge.records import CLIPPED, Samples

MARGIN_MS = 150  # kept on each side of an onset
RISE_MS = 4
RISE_RATIO = 10.0  # of power, over the loudest millisecond just before
DECAY_RATIO = 10.0
ONSET_RATIO = 0.2  # of the peak
LEAD_S, DIRECT_S = 0.0002, 0.0007  # the ceiling's echo comes about a millisecond late
FINE_RATE_HZ = 768_000
SAME_SPOT_DEG = 8.0


class Clap(NamedTuple):
    time_s: float
    frames: Samples  # raw, with the onset in the middle
    clipped: bool
    strengths: Vector  # of the direct sound in each of the layout's channels, signed
    leads: Vector  # how early it reached each, in `array_radius_m`; empty for a vector sensor

    def is_beside(self, other: "Clap") -> bool:
        if len(self.leads):
            return math.degrees(math.dist(self.leads, other.leads)) < SAME_SPOT_DEG
        angle_deg = angle_between_deg(self.strengths, other.strengths)
        return min(angle_deg, 180 - angle_deg) < SAME_SPOT_DEG


def array_radius_m(layout: Layout) -> float:
    """The unit in which a clap's leads change by about one for each radian that it moves."""
    return math.sqrt(layout.microphones_m.var(axis=0).sum() * len(layout.microphones_m) / 2)


def find_claps(blocks: Iterable[Samples], layout: Layout, rate_hz: int) -> Iterator[Clap]:
    """Sounds that rise within milliseconds and die away at once."""
    per_ms = rate_hz // 1000
    held, start_ms, next_ms = np.empty((0, len(layout.mix)), np.float32), 0, MARGIN_MS
    for block in blocks:
        held = np.concatenate([held, block])
        whole_ms = len(held) // per_ms
        if whole_ms <= 2 * MARGIN_MS:
            continue
        signals = held[: whole_ms * per_ms].take(layout.used, axis=1)
        slopes = np.diff(signals, axis=0, prepend=signals[:1]).reshape(whole_ms, -1)
        powers = np.vecdot(slopes, slopes)
        rises = 2 + np.flatnonzero(powers[2:-MARGIN_MS] > RISE_RATIO * powers[: -MARGIN_MS - 2])
        for at in rises.tolist():
            if start_ms + at >= next_ms and _is_clap(powers, at):
                span = slice((at - MARGIN_MS) * per_ms, (at + MARGIN_MS) * per_ms)
                frames, clipped = held[span].copy(), bool(np.abs(signals[span]).max() >= CLIPPED)
                arrival = _first_arrival(frames, layout, rate_hz)
                yield Clap((start_ms + at) / 1000, frames, clipped, *arrival)
                next_ms = start_ms + at + MARGIN_MS
        spent_ms = whole_ms - 2 * MARGIN_MS
        held, start_ms = held[spent_ms * per_ms :], start_ms + spent_ms
        next_ms = max(next_ms, start_ms + MARGIN_MS)


def _is_clap(powers: Samples, at: int) -> bool:
    before = powers[at - 40 : at - 1].max()
    peak, after = powers[at : at + RISE_MS].max(), powers[at + 100 : at + MARGIN_MS].mean()
    sharp = powers[at] > max(RISE_RATIO * before, peak / 100)
    return bool(sharp and peak > max(DECAY_RATIO * after, powers[at : at + 100].max() / 4))


def _first_arrival(frames: Samples, layout: Layout, rate_hz: int) -> tuple[Vector, Vector]:
    signals = _upsampled(frames, layout, rate_hz)
    sizes, middle = np.abs(signals), len(signals) // 2
    start, stop = middle - FINE_RATE_HZ // 1000, middle + RISE_MS * FINE_RATE_HZ // 1000
    near = sizes[start:stop]
    lead, length = round(LEAD_S * FINE_RATE_HZ), round((LEAD_S + DIRECT_S) * FINE_RATE_HZ)
    strongest = int(near.max(axis=0).argmax())
    begin = start + int((near[:, strongest] > ONSET_RATIO * near.max()).argmax()) - lead
    window = signals[begin : begin + length]
    template = window[:, strongest]
    if layout.name != "array":
        return template @ window / (template @ template), np.empty(0)

    aperture_m = np.linalg.norm(np.ptp(layout.microphones_m, axis=0))
    reach = round(1.2 * aperture_m / SOUND_SPEED_M_S * FINE_RATE_HZ)
    shifted = sliding_window_view(signals[begin - reach : begin + reach + length], length, axis=0)
    products = shifted @ template
    delays = (products**2 / (np.vecdot(shifted, shifted) + 1e-30)).argmax(axis=0)
    strengths = products[delays, np.arange(len(delays))] / (template @ template)
    leads_m = (delays.mean() - delays) * SOUND_SPEED_M_S / FINE_RATE_HZ
    return strengths, leads_m / array_radius_m(layout)


def _upsampled(frames: Samples, layout: Layout, rate_hz: int) -> Vector:
    """The middle 32 ms of the layout's channels, equalised, without rumble, and interpolated."""
    half = 16 * rate_hz // 1000
    middle = frames[len(frames) // 2 - half - 1 : len(frames) // 2 + half, layout.used]
    spectra = np.fft.rfft(np.diff(middle, axis=0) * np.hanning(2 * half)[:, None], axis=0)
    frequencies_hz = np.fft.rfftfreq(2 * half, 1 / rate_hz)
    spectra[:, 1:] /= layout.velocity_response(frequencies_hz)[:, None]
    spectra /= (1 + 1j * frequencies_hz[:, None] / 2000) ** 3  # real capsules part in the treble
    return np.fft.irfft(spectra, 32 * FINE_RATE_HZ // 1000, axis=0)
