"""The `[[receiver]]`, `[[webhook]]` and `[notify]` sections."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from edge.site.section import Port, Section, choice, host_name
from edge.site.templates import CONTENT_TYPES, check_body, check_url

ZoneNumber = Annotated[int, Meta(ge=1, le=9999)]


class Receiver(Section):
    host: str
    port: Port
    account: str
    key_file: Path | None = None
    prefix: str = "0"
    receiver_number: str = ""
    backup: bool = False  # of the section before, whose codes and zones it shares
    poll_s: Annotated[float, Meta(ge=1, le=86_400)] = 60.0
    alarm_code: str = "UA"
    confirmed_code: str = "HA"
    zones: dict[str, ZoneNumber] = {}

    def __post_init__(self) -> None:
        self.host = host_name(self.host)
        for key, least, most in (("account", 3, 16), ("prefix", 1, 6), ("receiver_number", 0, 6)):
            setattr(self, key, digits := getattr(self, key).strip().upper())
            if not re.fullmatch(f"[0-9A-F]{{{least},{most}}}", digits):
                raise ValueError(f"`{key}` needs {least or 1} to {most} hexadecimal digits")
        self.alarm_code = choice("alarm_code", self.alarm_code, ("ua", "ba", "pa")).upper()
        self.confirmed_code = choice("confirmed_code", self.confirmed_code, ("ha", "hv")).upper()


class Webhook(Section):
    url: str = ""
    url_file: Path | None = None
    method: str = "POST"
    format: str = "json"
    body: str | None = None
    send: str = "alarms"
    token_file: Path | None = None
    username: str = ""
    password_file: Path | None = None
    certificate_file: Path | None = None

    def __post_init__(self) -> None:
        self.url = self.url.strip()
        self.method = choice("method", self.method, ("post", "put", "get")).upper()
        self.format = choice("format", self.format, tuple(CONTENT_TYPES))
        self.send = choice("send", self.send, ("alarms", "notified"))
        if bool(self.url) == bool(self.url_file):
            raise ValueError("give `url`, or else `url_file`")
        if bool(self.username) != bool(self.password_file) or (self.username and self.token_file):
            raise ValueError("give `username` with `password_file`, or else `token_file`")
        if self.url:
            check_url(self.url)
        if self.body is not None:
            if self.method == "GET":
                raise ValueError("`method` GET sends no `body`; put the fields in `url`")
            check_body(self.body, self.format)
        elif self.format != "json":
            raise ValueError(f"`format` {self.format} needs a `body`")


class Notify(Section):
    urls_file: Path
    pictures: bool = True
