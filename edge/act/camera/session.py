"""ONVIF calls, signed in whichever way the camera accepts. None of them holds the password.

onvif-zeep's service description builds the PTZ requests. The others have one argument at most,
and it does not describe Media2, so they are built here.
"""

import functools
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from datetime import datetime, timezone
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import onvif
import zeep
from lxml import builder, etree
from requests.auth import HTTPDigestAuth
from zeep.wsse.username import UsernameToken

from edge.act.camera.lockout import Lockout
from edge.act.camera.records import LoginRefused, Refused
from edge.act.link import HttpReply, Link
from edge.errors import EarshotError
from edge.site.camera import Camera

NAMESPACES = {
    "device": "http://www.onvif.org/ver10/device/wsdl",
    "media": "http://www.onvif.org/ver10/media/wsdl",
    "media2": "http://www.onvif.org/ver20/media/wsdl",
    "ptz": "http://www.onvif.org/ver20/ptz/wsdl",
}
SOAP = "http://www.w3.org/2003/05/soap-envelope"
DEVICE_PATH = "/onvif/device_service"
CLOCK_FIELDS = ("Year", "Month", "Day", "Hour", "Minute", "Second")
CLOCK_DOUBT_S = 3.0
NOTHING = etree.Element("nothing")
LOGIN_WORDS = ("notauthorized", "authenticat", "security", "expired", "password")


class Session:
    def __init__(self, camera: Camera, lockout: Lockout) -> None:
        self.paths: dict[str, str] = {}  # of its services
        self.unanswered = 0  # questions that it neither answered nor refused
        self._camera, self._lockout = camera, lockout
        self._password, self._password_version = lockout.password()
        self._link = Link(camera.certificate_file, "`host`, `port` and `https`")
        self._digest = HTTPDigestAuth(camera.username, self._password) if camera.username else None
        self._takes_tokens = False
        self._clock_offset_s: float | None = None  # its time, less our monotonic time

    def call(
        self, service: str, operation: str, *, optional: bool = False, **arguments: Any
    ) -> etree._Element:
        """The camera's answer. Raises Refused if it declines, EarshotError if it is lost.

        A user may be barred from an `optional` call though the password is right.
        """
        question = operation.startswith("Get")  # a command waits for nobody, and gets no data back
        with self._lockout.one_try(self._password_version) if question else nullcontext():
            for token in self._logins():
                reply = self._post(service, operation, arguments, token=token)
                envelope = _parse(reply)
                fault = envelope.find("{*}Body/{*}Fault")
                words = "" if fault is None else " ".join(" ".join(fault.itertext()).split())
                about_login = any(sign in words.lower().replace(" ", "") for sign in LOGIN_WORDS)
                if reply.status not in (401, 403) and not about_login:
                    self._takes_tokens = token
                    break
            else:
                if not optional:
                    self._lockout.refuse(self._password_version)
                    raise LoginRefused
        if fault is not None or reply.status in (400, 401, 403, 405, 500, 501):
            raise Refused(f"it refuses {operation} ({words[-120:] or reply.status})")
        body = envelope.find("{*}Body" + f"/{{*}}{operation}Response" * question)
        if reply.status != 200 or body is None:
            raise EarshotError(
                f"its answer to {operation} is not ONVIF (HTTP {reply.status}); "
                "check `port` and `https`, and that ONVIF is switched on"
            )
        return body

    def ask(self, service: str, operation: str, **arguments: Any) -> etree._Element:
        """As `call`, but only a refused login is an error. Any other failure is `NOTHING`."""
        try:
            return self.call(service, operation, **arguments)
        except LoginRefused:
            raise
        except EarshotError as error:
            self.unanswered += not isinstance(error, Refused)
            return NOTHING

    def fetch(self, path: str, port: int | None) -> HttpReply:
        login = (self._camera.username, self._password) if self._camera.username else None
        return self._link.send_as(login, "GET", self._url(path, port))

    def close(self) -> None:
        self._link.close()

    def _logins(self) -> Iterator[bool]:
        """Whether to send a token: as last worked, and then the other way.

        Digest comes first because it sends no credential until the camera asks for one.
        """
        for token in (self._takes_tokens, not self._takes_tokens):
            if not token:
                yield False
            elif self._camera.username:
                if (offset_s := self._clock_offset_s) is not None:
                    yield True
                self._clock_offset_s = self._read_clock()
                if offset_s is None or abs(self._clock_offset_s - offset_s) > CLOCK_DOUBT_S:
                    yield True

    def _post(
        self, service: str, operation: str, arguments: dict[str, Any], *, token: bool | None
    ) -> HttpReply:
        """With a `token` of None, it does not log in at all."""
        envelope = _request(service, operation, arguments)
        if token:
            now = datetime.fromtimestamp(
                time.monotonic() + (self._clock_offset_s or 0), timezone.utc
            )
            UsernameToken(
                self._camera.username,
                self._password,
                use_digest=True,
                created=now,
                zulu_timestamp=True,
            ).apply(envelope, {})
        action = f"{NAMESPACES[service]}/{operation}"
        return self._link.send(
            "POST",
            self._url(self.paths.get(service, DEVICE_PATH)),
            data=etree.tostring(envelope, encoding="utf-8", xml_declaration=True),
            headers={"Content-Type": f'application/soap+xml; charset=utf-8; action="{action}"'},
            auth=self._digest if token is False else None,
        )

    def _url(self, path: str, port: int | None = None) -> str:
        camera = self._camera
        host = f"[{camera.host}]" if ":" in camera.host else camera.host
        return f"{'https' if camera.https else 'http'}://{host}:{port or camera.port}{path}"

    def _read_clock(self) -> float:
        """Tokens carry the camera's own time, so neither its clock nor ours need be right."""
        now = datetime.now(timezone.utc)
        with suppress(EarshotError, ValueError, OverflowError):
            reply = self._post("device", "GetSystemDateAndTime", {}, token=None)
            with suppress(ValueError):  # one that wants a login even for this dates its refusal
                now = parsedate_to_datetime(reply.date)
            envelope = _parse(reply)
            year, month, day, hour, minute, second = (
                int(envelope.findtext(f".//{{*}}UTCDateTime//{{*}}{field}", ""))
                for field in CLOCK_FIELDS
            )
            now = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc)
        return now.timestamp() - time.monotonic()


def _request(service: str, operation: str, arguments: dict[str, Any]) -> etree._Element:
    if service == "ptz":
        client, ptz = _ptz_client()
        return client.create_message(ptz, operation, **arguments)
    soap, own = (builder.ElementMaker(namespace=name) for name in (SOAP, NAMESPACES[service]))
    fields = (own(name, text) for name, text in arguments.items())
    return soap.Envelope(soap.Body(own(operation, *fields)))


@functools.cache
def _ptz_client() -> tuple[zeep.Client, Any]:
    client = zeep.Client(str(Path(onvif.__file__).parents[1] / "wsdl/ptz.wsdl"))
    return client, client.create_service(f"{{{NAMESPACES['ptz']}}}PTZBinding", "")


def _parse(reply: HttpReply) -> etree._Element:
    with suppress(etree.XMLSyntaxError):
        parser = etree.XMLParser(resolve_entities=False, recover=True)
        if (envelope := etree.fromstring(reply.body.lstrip(), parser)) is not None:
            return envelope
    return NOTHING
