"""The `[room]` section."""

from typing import Annotated

from msgspec import Meta

from edge.site.section import Length, Section

# A room that is larger than the real one, or less reverberant, makes every sound read too loud.
SIDE_M = (1.0, 300.0)
CEILING_M = (1.8, 30.0)
SOURCE_HEIGHT_M = (0.1, 2.5)
ABSORPTION = (0.025, 1.5)  # by Sabine's formula: barer than a tiled pool, deader than a studio


class Room(Section):
    size_m: tuple[Length, Length, Length] | None = None
    source_height_m: Length = 1.5
    reverberation_s: Annotated[float, Meta(ge=0.1, le=10)] | None = None

    def __post_init__(self) -> None:
        if self.size_m:
            self._check_size(*self.size_m)
        _check_length("`source_height_m`", self.source_height_m, SOURCE_HEIGHT_M)

    def _check_size(self, x_m: float, y_m: float, z_m: float) -> None:
        _check_length("the height in `size_m`", z_m, CEILING_M)
        for side_m in (x_m, y_m):
            _check_length("a side in `size_m`", side_m, SIDE_M)
        if self.source_height_m > z_m:
            raise ValueError("`source_height_m` is above the ceiling; it is in metres")
        absorbing_s = 0.161 * x_m * y_m * z_m / (2 * (x_m * y_m + y_m * z_m + z_m * x_m))
        longest_s, shortest_s = (absorbing_s / share for share in ABSORPTION)
        if self.reverberation_s and not shortest_s <= self.reverberation_s <= longest_s:
            raise ValueError(
                f"`reverberation_s` is {self.reverberation_s:g}, but a room of this `size_m` has "
                f"{shortest_s:.2f} to {longest_s:.1f} s"
            )


def _check_length(what: str, length_m: float, range_m: tuple[float, float]) -> None:
    if not range_m[0] <= length_m <= range_m[1]:
        raise ValueError(
            f"{what} is {length_m:g}; give {range_m[0]:g} to {range_m[1]:g}, in metres"
        )
