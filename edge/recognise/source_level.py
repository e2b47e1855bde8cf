"""How loud a sound was 1 m from its source, which tells a gun from a balloon."""

import math

from edge.records import Bearing
from edge.site import Site

# What is assumed where the site file or the bearing does not say.
TYPICAL_RANGE_M = 5.0
TYPICAL_M3, TYPICAL_M2 = 630.0, 549.0  # 15 × 12 × 3.5 m
TYPICAL_ABSORPTION = 0.24  # of a furnished room's surfaces
NEAREST_M = 0.5
CHANCE_RATIO = 0.7  # of direct to reverberant sound, which a steady tone shows from any range


class SourceLevel:
    """The inverse-square law, plus Sabine's reverberant field.

    Reverberation outweighs the direct sound beyond about 3 m, so a poor range costs little there.
    Nearer, the direct sound's share of the energy gives a second range, and the nearer one counts.
    """

    def __init__(self, site: Site, full_scale_db_spl: float) -> None:
        room = site.room
        self.full_scale_db_spl = full_scale_db_spl
        self._sensor_m, self._source_height_m = site.sensor.position_m, room.source_height_m
        sabine_m2_s = 0.161 * (room.volume_m3 or TYPICAL_M3)
        absorbing_m2 = TYPICAL_ABSORPTION * (room.surface_m2 or TYPICAL_M2)
        self.reverberation_s = room.reverberation_s or sabine_m2_s / absorbing_m2
        built_up = 0.55 * self.reverberation_s**-0.35  # in 200 ms; fitted in halls of 0.4 to 4 s
        self._reverberant_power = built_up * 16 * math.pi * self.reverberation_s / sabine_m2_s

    def likely_db_spl(
        self, level_dbfs: float, bearing: Bearing, direct_share: float | None = None
    ) -> float:
        direct_ratio = max(_ratio(direct_share) - CHANCE_RATIO, 0.0)
        return self._db_spl(level_dbfs, self._range_m(bearing) or TYPICAL_RANGE_M, direct_ratio)

    def least_db_spl(
        self, level_dbfs: float, bearing: Bearing, direct_share: float | None
    ) -> float:
        """With the doubt about its range taken against it."""
        unknown_m = 1.0 if direct_share is None else TYPICAL_RANGE_M
        return self._db_spl(level_dbfs, self._range_m(bearing) or unknown_m, _ratio(direct_share))

    def _range_m(self, bearing: Bearing) -> float | None:
        if not (bearing.position_m and self._sensor_m):
            return None
        return max(math.dist((*bearing.position_m, self._source_height_m), self._sensor_m), 1.0)

    def _db_spl(self, level_dbfs: float, range_m: float, direct_ratio: float) -> float:
        """Powers are against the direct sound's at 1 m."""
        direct_power = max(range_m**-2, min(direct_ratio * self._reverberant_power, NEAREST_M**-2))
        gain_db = 10 * math.log10(direct_power + self._reverberant_power)
        return level_dbfs + self.full_scale_db_spl - gain_db


def _ratio(direct_share: float | None) -> float:
    return direct_share / max(1 - direct_share, 1e-6) if direct_share else 0.0
