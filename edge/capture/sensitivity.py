"""Whether the sensor is as sensitive as when it was calibrated."""

import numpy as np

from edge.capture.layouts import Layout
from edge.capture.statistics import Meter
from edge.records import Samples
from edge.site.sensor import Baseline, Sensor

SHORTEST_S = 3


def measure_baseline(samples: Samples, sensor: Sensor, rate_hz: int) -> Baseline | None:
    """From the raw frames of the room's background. None if they last under `SHORTEST_S`."""
    meter = Meter(Layout(sensor, samples.shape[1]))
    whole = np.ascontiguousarray(samples[: len(samples) // rate_hz * rate_hz], np.float32)
    seconds = [meter.measure(second) for second in whole.reshape(-1, rate_hz, samples.shape[1])]
    if len(seconds) < SHORTEST_S:
        return None
    return Baseline(
        bands_dbfs=np.median([each.pressure_db for each in seconds], axis=0).round(1).tolist(),
        fluctuation_db=round(float(np.median([each.fluctuation_db for each in seconds])), 2),
    )
