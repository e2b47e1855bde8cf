"""HTTP to a camera or a webhook, bounded in time and size, with no proxy and no redirect.

An address may hold a token, so no error and no log repeats more of it than its host and port.
"""

import hashlib
import logging
import ssl
import time
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from msgspec import Struct
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth, HTTPDigestAuth

from edge.act.tls import tls_context
from edge.errors import EarshotError

TIMEOUT_S = 3.0
LARGEST_REPLY_BYTES = 4 << 20  # room for a camera's picture
PEM_START, PEM_END = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"

logging.getLogger("urllib3").setLevel(logging.CRITICAL)


class HttpReply(Struct, frozen=True):
    status: int
    date: str
    body: bytes


class Link:
    """`keys` names the site keys that hold the address, for the advice in errors."""

    def __init__(
        self, certificate_file: Path | None, keys: str, timeout_s: float | None = None
    ) -> None:
        self._certificate_file, self._keys = certificate_file, keys
        self._timeout_s = timeout_s or TIMEOUT_S
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.headers["Accept-Encoding"] = "identity"
        self._session.mount("https://", _Trust(certificate_file))

    def send(self, method: str, url: str, **options: Any) -> HttpReply:
        """`options` are those of `requests.request`."""
        try:
            try:
                return self._exchange(method, url, options)
            except requests.ConnectionError as error:
                if not isinstance(_root(error), ConnectionError | ssl.SSLEOFError):
                    raise
            return self._exchange(method, url, options)  # it may have dropped an idle link
        except Exception as error:  # even a malformed challenge, as a KeyError
            address = urlsplit(url).netloc.rpartition("@")[2]
            raise EarshotError(self._explain(_root(error), address)) from None

    def send_as(
        self, login: tuple[str, str] | None, method: str, url: str, **options: Any
    ) -> HttpReply:
        """Log in by Digest if asked to. Basic shows the password, so is tried only over HTTPS."""
        reply = self.send(method, url, auth=login and HTTPDigestAuth(*login), **options)
        if login and reply.status == 401 and urlsplit(url).scheme == "https":
            basic = HTTPBasicAuth(*(part.encode() for part in login))
            return self.send(method, url, auth=basic, **options)
        return reply

    def close(self) -> None:
        self._session.close()

    def _exchange(self, method: str, url: str, options: dict[str, Any]) -> HttpReply:
        with self._session.request(
            method, url, timeout=self._timeout_s, allow_redirects=False, stream=True, **options
        ) as response:
            body, deadline_s = bytearray(), time.monotonic() + self._timeout_s
            while piece := response.raw.read1(1 << 16):
                body += piece
                if len(body) > LARGEST_REPLY_BYTES:
                    raise ValueError("too long")
                if time.monotonic() > deadline_s:  # a trickle never trips the socket's time-out
                    raise TimeoutError
            return HttpReply(response.status_code, response.headers.get("Date", ""), bytes(body))

    def _explain(self, cause: BaseException, address: str) -> str:
        if isinstance(cause, urllib3.exceptions.SSLError):
            return (
                f"its certificate is not the one in {self._certificate_file}; "
                "if it was replaced or reset, save its new one there"
            )
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"its certificate is not trusted ({cause.verify_message}); "
                "to trust its own, set `certificate_file`"
            )
        if isinstance(cause, ssl.SSLError):
            return f"no HTTPS at {address} ({cause.reason}); check {self._keys}"
        if isinstance(cause, TimeoutError):
            return f"no answer from {address} in {self._timeout_s:g} s; check its power and cable"
        if isinstance(cause, OSError) and cause.strerror:
            return f"cannot reach {address} ({cause.strerror}); check {self._keys}"
        return f"{address} gives no proper answer; check {self._keys}"


class _Trust(HTTPAdapter):
    """The system's authorities; or one certificate, whose names and dates are seldom right."""

    def __init__(self, certificate_file: Path | None) -> None:
        self._fingerprint = _fingerprint(certificate_file) if certificate_file else None
        super().__init__()

    @cached_property
    def _options(self) -> dict[str, Any]:
        if self._fingerprint:
            return {"cert_reqs": "CERT_NONE", "assert_fingerprint": self._fingerprint}
        return {"ssl_context": tls_context(None)}

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        return super().build_connection_pool_key_attributes(*arguments, **options)[0], self._options

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """Requests would put its own list of authorities in their place."""


def _root(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def _fingerprint(path: Path) -> str:
    """Of the first certificate in a PEM file, whatever text surrounds it."""
    try:
        text = path.read_text("latin-1")
        pem = text[text.index(PEM_START) : text.index(PEM_END)] + PEM_END
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest()
    except OSError as error:
        raise EarshotError(f"{path}: {error.strerror}; check `certificate_file`") from error
    except ValueError as error:
        raise EarshotError(f"{path}: not a certificate; save it in PEM (Base-64) form") from error
