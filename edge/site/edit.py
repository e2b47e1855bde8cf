"""Changes to a site file that leave the rest of it as its author wrote it."""

import codecs
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from edge.durable import write_whole
from edge.errors import EarshotError
from edge.site import Site, load_site, parse_site


def edit_site(path: Path, table: tuple[str | int, ...], values: Mapping[str, object]) -> Site:
    """Set keys in one table: `("sensor",)`, `("camera", 0)`, or `()` for the top level.

    None removes a key. The file is replaced whole or not at all, and only by one that loads.
    """
    load_site(path)
    before = path.read_bytes()
    document = tomlkit.parse(before.decode("utf-8-sig").replace("\r\n", "\n"))
    section: Any = document
    for key in table:
        if isinstance(key, str) and key not in section:
            section[key] = tomlkit.table()
        section = section[key]
    with _above_closing_comments(section):
        for key, value in values.items():
            if value is None:
                section.pop(key, None)
            else:
                section[key] = _inline(value) if isinstance(value, Mapping) else value

    text = tomlkit.dumps(document)
    site = parse_site(text, path)
    mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
    ending = "\r\n" if b"\r\n" in before else "\n"
    try:
        write_whole(path.resolve(), mark + text.replace("\n", ending).encode())
    except OSError as error:
        raise EarshotError(f"{path}: cannot be saved ({error.strerror})") from error
    return site


def stored_table(path: Path, table: tuple[str | int, ...]) -> dict[str, Any]:
    """The keys of one table as the file has them, with no defaults."""
    section: Any = tomlkit.parse(path.read_text("utf-8-sig")).unwrap()
    for key in table:
        section = section.get(key, {}) if isinstance(key, str) else section[key]
    return section


@contextmanager
def _above_closing_comments(section: object) -> Iterator[None]:
    """tomlkit counts the comments that introduce the next table as the end of this one."""
    body = section.value.body if isinstance(section, Table) else []
    closing = []
    while body and body[-1][0] is None:
        closing.append(body.pop())
    yield
    body.extend(reversed(closing))


def _inline(mapping: Mapping) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(mapping)
    return table
