"""The `[view]` section."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, field

from edge.site.section import Section


class Reviewer(Section):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    password_file: Path

    def __post_init__(self) -> None:
        self.name = " ".join(self.name.split())
        if not (self.name and self.name.isprintable()):
            raise ValueError("`name` must be printable text")


class View(Section):
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8750  # zero takes any free port
    password_file: Path | None = None
    names: list[str] = []  # by which browsers may ask for the box, besides its address and own name
    https: bool = False  # a certificate or a reviewer implies it
    certificate_file: Path | None = None
    key_file: Path | None = None
    reviewers: list[Reviewer] = field(default_factory=list, name="reviewer")

    def __post_init__(self) -> None:
        self.https = self.https or bool(self.certificate_file or self.reviewers)
        if self.key_file and not self.certificate_file:
            raise ValueError("`key_file` needs a `certificate_file`")
        if len({reviewer.name.casefold() for reviewer in self.reviewers}) < len(self.reviewers):
            raise ValueError("each `reviewer` needs a `name` of its own")
