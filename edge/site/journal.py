"""The `[journal]` section."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from edge.site.section import Section

Days = Annotated[float, Meta(gt=0, le=3660)]


class Journal(Section):
    path: Path
    max_mib: Annotated[int, Meta(ge=1, le=100_000)] = 256
    keep_incident_audio: bool = False
    keep_pictures: bool = True
    audio_expiry_days: Days = 30.0
    audio_max_mib: Annotated[int, Meta(ge=1, le=10_000_000)] = 16_384

    @property
    def audio_folder(self) -> Path:
        return self.path.parent / f"{self.path.stem}-audio"
