"""Putting a calibration into force."""

from collections.abc import Mapping
from pathlib import Path

from edge.listen.client import Client
from edge.site.edit import edit_site


def save(site_file: Path, table: tuple[str | int, ...], values: Mapping[str, object]) -> None:
    edit_site(site_file, table, values)
    print(f"Saved in {site_file}.")
    if (client := Client(site_file)).running():
        client.reload_site()
