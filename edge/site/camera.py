"""The `[[camera]]` sections."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from edge.site.section import Degrees, Metres, Point, Port, Section, choice, host_name

# The tilt and roll, as `geometry.orientation` takes them, of each way to fix a camera.
MOUNTINGS = {"ceiling": (0.0, 0.0), "wall": (90.0, 0.0), "inverted": (0.0, 180.0)}

Travel = Annotated[float, Meta(ge=-720, le=720)]
LensAngle = Annotated[float, Meta(gt=0, lt=180)]
Seconds = Annotated[float, Meta(ge=0, le=86_400)]


class Camera(Section):
    host: str
    port: Port = 80
    name: str = ""
    username: str = ""
    password_file: Path | None = None
    profile: str | None = None
    https: bool = False
    certificate_file: Path | None = None
    position_m: Point | None = None
    floor: str = ""
    heading_deg: Degrees = 0.0
    mounting: str = "ceiling"
    # The angles at the lowest and the highest position that the camera advertises. One pair
    # holds sign, scale and offset. Pan is to the right of the heading; tilt is upward.
    pan_range_deg: tuple[Travel, Travel] | None = None
    tilt_range_deg: tuple[Travel, Travel] | None = None
    # Widest and narrowest. Assuming a strong lens shows more of the scene with a weaker one.
    field_of_view_deg: tuple[LensAngle, LensAngle] = (55.0, 1.5)
    presets_m: dict[str, tuple[Metres, Metres]] = {}
    home_preset: str | None = None
    hold_s: Seconds = 60.0
    home_after_s: Seconds = 120.0
    operator_hold_s: Seconds = 30.0

    def __post_init__(self) -> None:
        self.host = host_name(self.host)
        self.mounting = choice("mounting", self.mounting, tuple(MOUNTINGS))
        self.https = self.https or self.port == 443 or self.certificate_file is not None
        if self.https and self.port == 80:
            self.port = 443
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs a `username`")
        if self.presets_m and not self.position_m:
            raise ValueError("`presets_m` needs the camera's own `position_m`")
        for key in ("pan_range_deg", "tilt_range_deg"):
            ends_deg = getattr(self, key)
            if ends_deg and ends_deg[0] == ends_deg[1]:
                raise ValueError(f"`{key}` needs two different angles")
        if self.field_of_view_deg[0] < self.field_of_view_deg[1]:
            raise ValueError("`field_of_view_deg` is [widest, narrowest]")
