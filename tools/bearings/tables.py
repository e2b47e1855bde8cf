"""The tables that `tools.compare_bearings` prints. Each docstring is its caption."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyroomacoustics as pra
import soxr

from edge.capture.layouts import Layout
from edge.geometry import angle_between_deg, bearing_of, unit_vector
from edge.recognise.model import load_model
from edge.records import ANALYSIS_RATE_HZ, Bearing, Label
from edge.simulate import sounds
from edge.simulate.sensor import SimulatedSensor
from tools.bearings.sensors import HARDWARE, answers
from tools.bearings.trials import (
    BACKGROUND_DBFS,
    DECIDED_S,
    HALL,
    ONSET_S,
    SENSOR_M,
    BearingTrial,
    PyroomSensor,
    TrialMaker,
    accuracy,
    all_heard,
    bearing_in,
    finder,
    hall_site,
    square_site,
    timed,
)

Rows = Iterator[Sequence[object]]

SIMULATORS = {"own": SimulatedSensor, "pyroomacoustics": PyroomSensor}
METHODS = {
    "first arrival": hall_site(),
    "first arrival, no correction": hall_site(reflection_correction=False),
    "histogram": hall_site(bearing_method="histogram"),
    "histogram, no correction": hall_site(bearing_method="histogram", reflection_correction=False),
}
DESKS_M = ((7.0, 4.0, 1.5), (12.0, 4.5, 1.5), (15.0, 6.0, 1.5))
PEERS = {
    "NormMUSIC, azimuth": (pra.doa.NormMUSIC, {"n_grid": 360}),
    "SRP, azimuth": (pra.doa.SRP, {"n_grid": 360}),
    "NormMUSIC, sphere": (pra.doa.NormMUSIC, {"dim": 3, "n_grid": 1600}),  # 5° apart
}
PEER_FRAME, PEER_BAND_HZ = 256, [300, 3500]


def methods(maker: TrialMaker) -> Rows:
    """Error on the sphere, median / 90th percentile, and the share that the radius held"""
    yield "Hall", "Method", *DECIDED_S
    halls = {name: make(hall_site().sensor, HALL) for name, make in SIMULATORS.items()}
    for hall, sensor in {"free field": SimulatedSensor(hall_site().sensor), **halls}.items():
        trials = [list(maker.trials(sensor, label)) for label in DECIDED_S]
        for method, site in METHODS.items():
            yield hall, method, *(accuracy(all_heard(each, site)) for each in trials)


def desks(maker: TrialMaker) -> Rows:
    """Talkers at desks: error of the mean bearing, then its azimuth and elevation parts"""
    yield "Desk", *METHODS
    sensor = SimulatedSensor(hall_site().sensor, HALL)
    for desk_m in DESKS_M:
        # People shift in their seats, and each place has its own reverberation.
        seats_m = maker.rng.normal(desk_m, 0.05, (maker.count, 3))
        trials = [maker.trial(sensor, "speech", seat_m) for seat_m in seats_m]
        yield (
            f"at {desk_m[:2]}",
            *(_mean_error(all_heard(trials, site)) for site in METHODS.values()),
        )


def heights(maker: TrialMaker) -> Rows:
    """Median error of the floor position within 6 m, when the site file says 1.5 m"""
    yield "True height", *DECIDED_S
    sensor = SimulatedSensor(hall_site().sensor, HALL)
    for height_m in 1.2, 1.4, 1.5, 1.6, 1.8:
        cells = []
        for label in DECIDED_S:
            heard = all_heard(
                maker.trials(sensor, label, farthest_m=6, height_m=height_m), hall_site()
            )
            median_m = np.median([trial.position_error_m(bearing) for trial, bearing in heard])
            cells.append(f"{median_m:.2f} m" if np.isfinite(median_m) else "half have none")
        yield f"{height_m} m", *cells


def square(maker: TrialMaker) -> Rows:
    """A 46 mm square at 16 kHz, from the true onset: azimuth error, and CPU time a sound"""
    site = square_site()
    finders: dict[str, Callable[[BearingTrial], Bearing]] = {"first arrival": finder(site)}
    microphones_m = np.array(site.sensor.microphones_m) @ Layout(site.sensor, 4).to_room.T
    for name, (algorithm, search) in PEERS.items():
        peer = algorithm(microphones_m.T, ANALYSIS_RATE_HZ, PEER_FRAME, num_src=1, **search)
        finders[name] = partial(_peer_bearing, peer)
    yield "Hall", "Sound", *finders, "first arrival, on the sphere"
    for hall, make in SIMULATORS.items():
        for label in DECIDED_S:
            trials = list(maker.trials(make(site.sensor, HALL), label))
            cells = [
                timed(find, trials, BearingTrial.azimuth_error_deg) for find in finders.values()
            ]
            yield hall, label, *cells, accuracy(all_heard(trials, site))


def gentle(maker: TrialMaker) -> Rows:
    """Screams that are faded in, which lets their echoes keep up"""
    yield "Fade", *SIMULATORS
    for fade_s in 0.05, 0.15:
        sensors = (make(hall_site().sensor, HALL) for make in SIMULATORS.values())
        trials = (maker.trials(sensor, "scream", fade_s=fade_s) for sensor in sensors)
        yield (
            f"{1000 * fade_s:.0f} ms",
            *(accuracy(all_heard(each, hall_site())) for each in trials),
        )


def overlaps(maker: TrialMaker) -> Rows:
    """A shot over a sound from elsewhere whose peak at 1 m is as stated, from the true onset"""
    yield "Under the shot", "Clipping at 120 dB", "Clipped before the shot", "Clipping at 160 dB"
    sensor, find = SimulatedSensor(hall_site().sensor, HALL), finder(hall_site())
    cases: dict[str, tuple[Label, float, float | None]] = {
        "a scream, 15 dB quieter": ("scream", 0.4, -15),
        "talk, 15 dB quieter": ("speech", 0.5, -15),
        "an equal shot, 150 ms before": ("gunshot", 0.15, 0),
        "a scream at its own level": ("scream", 0.4, None),
    }
    for name, (label, ahead_s, level_db) in cases.items():
        roomy = []
        for _ in range(maker.count):
            shot, other, source_m = maker.dry("gunshot"), maker.dry(label), maker.place()
            if level_db is not None:
                other *= 10 ** (level_db / 20) * np.abs(shot).max() / np.abs(other).max()
            cues = (ONSET_S - ahead_s, other / 100, maker.place()), (ONSET_S, shot / 100, source_m)
            samples = sensor.record(ONSET_S + 0.2, cues, background_dbfs=BACKGROUND_DBFS - 40)
            roomy.append(BearingTrial("gunshot", source_m, samples))
        usual = [replace(trial, samples=(100 * trial.samples).clip(-1, 1)) for trial in roomy]
        onset = round(ONSET_S * hall_site().sensor.rate_hz)
        full = np.mean([np.abs(trial.samples[onset - 480 : onset]).max() == 1 for trial in usual])
        first, last = (accuracy([(each, find(each)) for each in kind]) for kind in (usual, roomy))
        yield name, first, f"{full:.0%}", last


def clipping(maker: TrialMaker) -> Rows:
    """Modelled blasts, whose edge is one sample long at 16 kHz, from the true onset"""
    yield "Peak over full scale", "48 kHz", "16 kHz", "16 kHz, clipped ahead of the filter"
    fast, slow = hall_site(), hall_site(rate_hz=ANALYSIS_RATE_HZ)
    for over_db in 10, 20, 30:
        columns: list[list[tuple[BearingTrial, Bearing]]] = [[], [], []]
        for seed in range(maker.count):
            source_m = maker.place()
            peak = 10 ** (over_db / 20) * math.dist(source_m, SENSOR_M)
            cues = [(ONSET_S, peak * sounds.gunshot(maker.rng), source_m)]
            recordings = [
                SimulatedSensor(site.sensor, HALL, seed=seed).record(ONSET_S + 0.2, cues)
                for site in (fast, slow)
            ]
            recordings.append(soxr.resample(recordings[0], 3, 1).clip(-1, 1))
            for column, site, samples in zip(columns, (fast, slow, slow), recordings, strict=True):
                trial = BearingTrial("gunshot", source_m, samples)
                column.append((trial, finder(site)(trial)))
        yield f"{over_db} dB", *map(accuracy, columns)


def cost(maker: TrialMaker) -> Rows:
    """A vector sensor at 48 kHz, from the true onset: error, and CPU time a sound"""
    yield "Sound", "first arrival", "histogram"
    finders = finder(METHODS["first arrival"]), finder(METHODS["histogram"])
    for label in DECIDED_S:
        trials = list(maker.trials(SimulatedSensor(hall_site().sensor, HALL), label))
        yield label, *(timed(find, trials, BearingTrial.error_deg) for find in finders)


def sensors(maker: TrialMaker) -> Rows:
    """The default model through each sensor: alarms missed or false, then bearings as above"""
    kinds: dict[str, Label] = {
        "shots": "gunshot",
        "modelled blasts": "gunshot",
        "screams": "scream",
        "everyday": "other",
    }
    yield "Sensor", *kinds
    played = [
        [
            (maker.dry(label, synthetic="modelled" in kind), maker.place())
            for _ in range(maker.count)
        ]
        for kind, label in kinds.items()
    ]
    model = load_model()
    for name, hardware in HARDWARE.items():
        cells = []
        for label, cues in zip(kinds.values(), played, strict=True):
            events = list(answers(hardware, model, cues, maker.rng))
            if label == "other":
                cells.append(f"{sum(bool(event and event.alarm) for event in events)} false")
                continue
            caught = [
                (BearingTrial(label, source_m, dry), bearing_in(event))
                for (dry, source_m), event in zip(cues, events, strict=True)
                if event and event.alarm and event.label == label
            ]
            cells.append(f"{len(cues) - len(caught)} missed; {accuracy(caught) if caught else '-'}")
        yield name, *cells


def _peer_bearing(peer: pra.doa.DOA, trial: BearingTrial) -> Bearing:
    span = trial.samples[round(ONSET_S * ANALYSIS_RATE_HZ) :]
    span = span[: round(DECIDED_S[trial.label] * ANALYSIS_RATE_HZ)]
    spectra = pra.transform.stft.analysis(span, PEER_FRAME, PEER_FRAME // 2, pra.hann(PEER_FRAME))
    peer.locate_sources(spectra.T, freq_range=PEER_BAND_HZ)
    return Bearing(float(np.degrees(peer.azimuth_recon[0])))


def _mean_error(heard: list[tuple[BearingTrial, Bearing]]) -> str:
    found = [(bearing.azimuth_deg, bearing.elevation_deg) for _, bearing in heard]
    mean = np.sum([unit_vector(a, e) for a, e in found if a is not None and e is not None], axis=0)
    true = np.mean([trial.offset_m for trial, _ in heard], axis=0)
    azimuth_deg, elevation_deg = np.subtract(bearing_of(mean), bearing_of(true))
    return f"{angle_between_deg(mean, true):.1f}° ({azimuth_deg:+.0f}°, {elevation_deg:+.0f}°)"


TABLES = {
    table.__name__: table
    for table in (methods, gentle, desks, heights, square, overlaps, clipping, cost, sensors)
}
