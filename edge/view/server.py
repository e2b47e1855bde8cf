"""The live view's web server: a page, its status and metrics, all read-only."""

import base64
import hmac
import ipaddress
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import msgspec

from edge.errors import EarshotError
from edge.listen.status import Status
from edge.site import Site
from edge.site.secret import read_secret
from edge.view.live import snapshot
from edge.view.metrics import metrics
from edge.view.pages import render

SHORTEST_PASSWORD = 12  # nothing slows guessing, so the length must
REUSE_S = 0.2  # however many browsers watch, the listener is asked no more often than this
HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}


@contextmanager
def serving(site: Site, read_status: Callable[[], Status]) -> Iterator[str]:
    """Serve from other threads, and give the URL. `read_status` may raise EarshotError."""
    view = site.view
    try:
        server = _Server(site, read_status)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise EarshotError(f"cannot serve on {view.host} port {view.port}: {cause}") from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            host, port = server.socket.getsockname()[:2]
            if ipaddress.ip_address(host).is_unspecified:
                host = socket.gethostname()
            yield f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, site: Site, read_status: Callable[[], Status]) -> None:
        view = site.view
        found = socket.getaddrinfo(view.host, view.port, type=socket.SOCK_STREAM)
        self.address_family, *_, address = min(found)  # IPv4 first
        self.password = read_secret(view.password_file) if view.password_file else None
        if self.password is None and not ipaddress.ip_address(address[0]).is_loopback:
            raise EarshotError(f"other machines can reach {view.host}; set `view.password_file`")
        if self.password is not None and len(self.password) < SHORTEST_PASSWORD:
            raise EarshotError(f"{view.password_file}: use {SHORTEST_PASSWORD} characters or more")
        own = [socket.gethostname(), f"{socket.gethostname()}.local"] if self.password else []
        names = ["localhost", "127.0.0.1", "::1", view.host, *own, *view.names]
        self.names = {name.lower() for name in names}
        self.page = render("live", name=site.name)
        self._site, self._read_status = site, read_status
        self._asking = threading.Lock()
        self._news, self._expires_s = b"", 0.0
        super().__init__(address, _Handler)  # type: ignore[arg-type]

    def news(self) -> bytes:
        with self._asking:
            if time.monotonic() >= self._expires_s:
                try:
                    self._news = msgspec.json.encode(snapshot(self._site, self._read_status()))
                except EarshotError as error:
                    problem = str(error).encode(errors="replace").decode()
                    self._news = msgspec.json.encode({"problem": problem})
                self._expires_s = time.monotonic() + REUSE_S
            return self._news

    def metrics(self) -> bytes:
        with suppress(EarshotError):
            return metrics(self._read_status())
        return metrics(None)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10
    server_version, sys_version = "Earshot", ""

    def handle(self) -> None:
        with suppress(ConnectionError):  # the browser has gone
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self._is_for_this_box():
            advice = b"This is not a name of this box. Use its address, or add it to `view.names`."
            self._answer(HTTPStatus.FORBIDDEN, "text/plain", advice)
        elif not self._knows_password():
            self._answer(HTTPStatus.UNAUTHORIZED, "text/plain", b"Give any name, and the password.")
        elif path == "/":
            self._answer(HTTPStatus.OK, "text/html", self.server.page)
        elif path == "/status":
            self._answer(HTTPStatus.OK, "application/json", self.server.news())
        elif path == "/metrics":
            self._answer(HTTPStatus.OK, "text/plain; version=0.0.4", self.server.metrics())
        else:
            self._answer(HTTPStatus.NOT_FOUND, "text/plain", b"Not found.")

    do_HEAD = do_GET

    def _is_for_this_box(self) -> bool:
        """A foreign site can point its own name at this address, and have a browser read it."""
        reached = self.connection.getsockname()[0].removeprefix("::ffff:")
        try:
            name = urlsplit(f"//{self.headers.get('Host', '')}").hostname
        except ValueError:
            return False
        return name in {reached, *self.server.names}

    def _knows_password(self) -> bool:
        if self.server.password is None:
            return True
        try:
            login = base64.b64decode(self.headers.get("Authorization", "").partition(" ")[2])
        except ValueError:
            return False
        return hmac.compare_digest(login.partition(b":")[2], self.server.password.encode())

    def _answer(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        headers = {**HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}
        if status is HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = 'Basic realm="Earshot", charset="UTF-8"'
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Two requests a second would wear the card out."""
