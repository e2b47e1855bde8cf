"""The `[loudspeaker]` section, which turns the acoustic self-test on."""

from datetime import time
from typing import Annotated

from msgspec import Meta

from edge.site.section import Degrees, Section


class Loudspeaker(Section):
    device: Annotated[str, Meta(min_length=1)]
    test_at: str = "03:00"
    # Measured at commissioning. The level is the direct sound's, were it played at full scale.
    level_db_spl: Annotated[float, Meta(ge=0, le=135)] | None = None
    azimuth_deg: Degrees | None = None
    elevation_deg: Degrees | None = None

    def __post_init__(self) -> None:
        self.test_time()

    def test_time(self) -> time:
        try:
            hour, minute = self.test_at.split(":")
            return time(int(hour), int(minute))
        except ValueError:
            raise ValueError(f"`test_at` is {self.test_at!r}; write it like '03:00'") from None
