"""The `[room]` section."""

from typing import Annotated

from msgspec import Meta

from edge.site.section import Length, Section


class Room(Section):
    size_m: tuple[Length, Length, Length] | None = None
    source_height_m: Length = 1.5
    reverberation_s: Annotated[float, Meta(ge=0.1, le=10)] | None = None

    def __post_init__(self) -> None:
        if self.size_m and self.source_height_m > self.size_m[2]:
            raise ValueError("`source_height_m` is above the ceiling; it is in metres")
