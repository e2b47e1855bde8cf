"""A sensor's raw channels, whatever their order, sign and scale, in one internal form."""

import math

import numpy as np
from numpy.typing import NDArray

from edge.errors import EarshotError
from edge.geometry import Vector, orientation
from edge.records import Samples
from edge.site.sensor import Sensor

# Where a tetrahedron's cardioids point: front left up, front right down, back left down, back
# right up. Each hears half of the pressure plus half of the velocity along its axis.
CAPSULE_AXES = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / math.sqrt(3)
CAPSULES = 0.5 * np.insert(CAPSULE_AXES, 0, 1.0, axis=1).T  # from pressure, x, y and z
# Rows are the layout's channels. Columns are pressure, then x, y and z toward the source.
VECTOR_LAYOUTS = {
    "avs": np.diag([1.0, -1.0, -1.0, -1.0]),
    "ambix": np.eye(4)[[0, 2, 3, 1]],
    "fuma": np.diag([math.sqrt(2), 1.0, 1.0, 1.0]),
    "a-format": np.linalg.inv(CAPSULES),
}
UPRIGHT = math.cos(math.radians(10))
STEREO_WEIGHTS = (2 / 3, 1 / 3)  # unequal, so that a pair wired in antiphase does not cancel


class Layout:
    """`frames @ mix` gives the internal signals, in the sensor's own frame.

    For a vector sensor they are the pressure, then x, y and z toward the source, each as strong
    as the pressure for a source on its axis. For an array they are its microphones. When `name`
    is None there is no bearing: no layout is stated, or the sound is mono or stereo.
    """

    def __init__(self, sensor: Sensor, channels: int) -> None:
        self.name = sensor.layout if channels > 2 else None
        self.to_room = orientation(sensor.heading_deg, sensor.tilt_deg, sensor.total_roll_deg)
        self.microphones_m: Vector = np.array(sensor.microphones_m if self.name == "array" else [])
        self._response = np.array(sensor.velocity_response)

        wanted = sensor.capture_channels
        spare = channels > wanted and sensor.channel_map and not sensor.channels
        if self.name and channels != wanted and not spare:
            raise EarshotError(
                f'{channels} channels, but layout "{self.name}" is set up for {wanted}; '
                "check `layout`, `channels` and `channel_map`"
            )
        described = channels == wanted or spare
        # The raw channel that carries each of the layout's, in the layout's order.
        self.used = list(range(channels))
        if described:
            self.used = sensor.channel_map or self.used[: sensor.layout_channels]
        mix = np.eye(channels)[:, self.used]
        if described and sensor.channel_gains:
            mix *= sensor.channel_gains
        if self.name in VECTOR_LAYOUTS:
            mix = mix @ VECTOR_LAYOUTS[self.name]
        self.mix: Samples = mix.astype(np.float32)
        self.room_mix = self.mix.copy()  # the same, with x, y and z along the room's axes
        self.vertical_channel: int | None = None  # the raw one that hears only up and down
        if self.name in VECTOR_LAYOUTS:
            self.room_mix[:, 1:] = mix[:, 1:] @ self.to_room.T
            upward = np.abs(self.room_mix[:, 3]) > UPRIGHT * np.linalg.norm(self.room_mix, axis=1)
            self.vertical_channel = int(upward.argmax()) if upward.any() else None

    def pressure_weights(self, failed: frozenset[int] = frozenset()) -> Samples:
        """Weights for `Downmix` that give the pressure, or a stand-in that hears from every side.

        If every channel has failed, their order is not trusted.
        """
        if self.name == "a-format":  # the mean of two or three cardioids has no null either
            working = [channel for channel in self.used if channel not in failed] or self.used
            weights = np.zeros(len(self.mix), np.float32)
            weights[working] = self.mix[working, 0] * len(self.used) / len(working)
            return weights
        live = self.mix.T[~self.mix[list(failed)].any(axis=0)]
        if self.name in VECTOR_LAYOUTS and self.used[0] in failed:
            # Any sum of figures of eight has a null. Staggered in time, their powers add instead.
            return live if len(live) else self.mix.T / np.float32(math.sqrt(2))
        if self.mix.shape == live.shape == (2, 2):
            return self.mix @ np.array(STEREO_WEIGHTS, np.float32)
        # One microphone rather than an array's mean, which would notch the spectrum.
        return (live if len(live) else self.mix.T)[0].copy()

    def keeps_azimuth(self, failed: frozenset[int]) -> bool:
        """Whether none of the layout's channels has failed, or only the vertical one."""
        return failed.intersection(self.used) <= {self.vertical_channel}

    def velocity_response(self, frequencies_hz: NDArray[np.floating]) -> NDArray[np.complex128]:
        """What a probe's velocity channels put out, over what ideal ones would."""
        if not len(self._response):
            return np.ones(len(frequencies_hz), complex)
        listed_hz, gains_db, phases_deg = self._response.T
        at, listed = np.log(np.maximum(frequencies_hz, 1)), np.log(listed_hz)
        phases = np.interp(at, listed, np.unwrap(np.radians(phases_deg)))
        return 10 ** (np.interp(at, listed, gains_db) / 20) * np.exp(1j * phases)
