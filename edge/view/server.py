"""The web server: the live view and metrics for anyone who may watch, and the review pages."""

import ipaddress
import logging
import secrets
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from edge.errors import EarshotError
from edge.journal.reader import Reader
from edge.listen.status import Status
from edge.site import Site
from edge.view.access import Access, PasswordCheck, listening_address, load_access, own_names
from edge.view.live import snapshot
from edge.view.metrics import metrics
from edge.view.pages import render
from edge.view.plan import floor_pictures
from edge.view.review import Review
from edge.view.wording import describe_listed

REUSE_S = 0.3  # however many browsers watch, the listener is asked no more often than this
EARLIER_SOUNDS = 50  # on one page
THREADS = 24
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}
Moment = Annotated[datetime, msgspec.Meta(tz=True)]

log = logging.getLogger(__name__)


@contextmanager
def serving(
    site: Site,
    read_status: Callable[[], Status],
    site_file: Path = Path("site.toml"),
    access: Access | None = None,
) -> Iterator[str]:
    """Serve from other threads, and give the URL. `read_status` may raise EarshotError."""
    view, access = site.view, access or load_access(site, site_file)
    address = listening_address(view, access.password)
    try:
        app = _app(
            site, site_file, access, _StatusCache(site, read_status), local=address.is_loopback
        )
        server = _Server((str(address), view.port), app, THREADS, "Earshot", request_queue_size=64)
        server.ssl_adapter = _Tls(access.tls) if access.tls else None
        server.prepare()
    except OSError as error:
        raise EarshotError(f"cannot serve on {view.host} port {view.port}: {error}") from error
    threading.Thread(target=server.serve, daemon=True).start()
    try:
        name = socket.gethostname() if address.is_unspecified else str(address)
        name = f"[{name}]" if ":" in name else name
        yield f"http{'s' * bool(access.tls)}://{name}:{server.socket.getsockname()[1]}/"
    finally:
        server.stop()


class _Server(wsgi.Server):
    keep_alive_conn_limit = 200
    max_request_header_size = 1 << 16

    @staticmethod
    def bind_socket(socket_: socket.socket, bind_addr: Any) -> socket.socket:
        """So that even a port that the system chose can be taken again after an edit."""
        socket_.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        socket_.bind(bind_addr)
        return socket_

    def error_log(self, msg: str = "", level: int = 20, traceback: bool = False) -> None:
        """These are browsers that hung up or doubted the certificate. Flask logs our own errors."""
        log.debug("%s", msg, exc_info=traceback)


class _Tls(BuiltinSSLAdapter):
    """Leaves the handshake to a worker. In the accepting thread, one silent caller would stop
    every page."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self.context = context

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, Any]]:
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https"}


class _StatusCache:
    """While the listener is away, its last status is served with the problem, so an alarm stays."""

    def __init__(self, site: Site, read_status: Callable[[], Status]) -> None:
        self._site, self._read_status = site, read_status
        self._asking = threading.Lock()
        self._last: dict[str, object] = {}
        self._json, self._expires_s = b"", 0.0

    def json(self) -> bytes:
        with self._asking:
            if time.monotonic() >= self._expires_s:
                try:
                    if (status := self._read_status()).faults == ["starting"]:
                        raise EarshotError("the listener is starting")
                    answer = self._last = snapshot(self._site, status)
                except EarshotError as error:
                    answer = {**self._last, "problem": str(error).encode(errors="replace").decode()}
                self._json, self._expires_s = (
                    msgspec.json.encode(answer),
                    time.monotonic() + REUSE_S,
                )
            return self._json

    def metrics(self) -> bytes:
        with suppress(EarshotError):
            return metrics(self._read_status())
        return metrics(None)


def _app(site: Site, site_file: Path, access: Access, cache: _StatusCache, *, local: bool) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 18
    server_id = secrets.token_hex(8)  # a page from an earlier server loads itself again
    page = render("live", {"pictures": floor_pictures(site), "server_id": server_id}, site=site)
    own = own_names(site) if access.password else site.view.names
    names = {name.lower() for name in ["localhost", site.view.host, *own]}
    passwords = PasswordCheck()
    review = Review(site, site_file, access.reviewers)
    if access.reviewers:
        app.register_blueprint(review.blueprint())

    @app.before_request
    def refuse_other_names() -> None:
        """A foreign site can point its own name at this address, and have a browser read it."""
        with suppress(ValueError):
            name = urlsplit(f"//{request.headers.get('Host', '')}").hostname
            if name in names or ipaddress.ip_address(name or "").is_loopback or not local:
                return
        abort(403, "This is not a name of this box. Use its address, or add it to `view.names`.")

    @app.before_request
    def ask_for_the_guards_password() -> Response | None:
        if request.blueprint or not access.password or review.session():
            return None
        given = None
        with suppress(ValueError):  # a header that is not ASCII
            given = request.authorization and request.authorization.password
        if given and passwords.passes(request.remote_addr or "", "", given, access.password):
            return None
        refusal = Response(render("refused", site=site, text=""), 401)
        if "X-Earshot-Page" not in request.headers:  # an open page says so itself
            refusal.headers["WWW-Authenticate"] = 'Basic realm="Earshot", charset="UTF-8"'
        return refusal

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update({**HEADERS, "X-Earshot-Server": server_id})
        return response

    @app.errorhandler(HTTPException)
    @app.errorhandler(EarshotError)
    def explain(error: Exception) -> tuple[bytes, int]:
        text, code = getattr(error, "description", str(error)), getattr(error, "code", 409)
        return render("refused", site=site, text=text), code

    @app.get("/")
    def live() -> bytes:
        return page

    @app.get("/status")
    def status() -> Response:
        return Response(cache.json(), mimetype="application/json")

    @app.get("/metrics")
    def scrape() -> Response:
        return Response(cache.metrics(), content_type="text/plain; version=0.0.4; charset=utf-8")

    @app.get("/earlier")
    def earlier() -> Response:
        before = request.args.get("before", type=partial(msgspec.convert, type=Moment))
        answer: dict[str, object]
        try:
            reader = Reader(site)
            events = reader.events_before(before or datetime.now(timezone.utc), EARLIER_SOUNDS)
            items = describe_listed(reader, events, site)
            answer = {"events": items, "from": min((event.time for event in events), default=None)}
        except EarshotError as error:
            answer = {"problem": str(error)}
        return Response(msgspec.json.encode(answer), mimetype="application/json")

    return app
