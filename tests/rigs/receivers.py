"""What alarms are sent to, on loopback: pysiaalarm, a web server and aiosmtpd."""

import contextlib
import email
import email.policy
import http.server
import socket
import types
from datetime import datetime, timezone

from aiosmtpd.controller import Controller
from pysiaalarm import SIAAccount, SIAClient
from pysiaalarm.utils import ResponseType

from edge.records import Event
from tests.rigs.broker import free_port
from tests.rigs.camera import serving

KEY = "0123456789ABCDEF"  # pysiaalarm takes a key as text


def alarm(number=1, label="gunshot", **changes):
    fields = {"alarm": True, "time": datetime.now(timezone.utc), "name": f"run-{number}"} | changes
    return Event(id=number, start_s=0.0, decided_s=0.1, label=label, score=0.9, **fields)


@contextlib.contextmanager
def alarm_centre(folder, *, key=KEY, port=0):
    """Gives `port`, `section`, the `events` that it acknowledged, and `signals()` without polls."""
    events = []
    client = SIAClient("127.0.0.1", port, [SIAAccount("1234", key)], lambda _: None)
    parse = client.sia_server.parse_and_check_event

    def note(line):  # its own callback follows the answer, so may see them out of order
        if (event := parse(line)).response == ResponseType.ACK:
            events.append(event)
        return event

    client.sia_server.parse_and_check_event = note
    port = client.sia_server.server_address[1]
    section = f'[[receiver]]\nhost = "127.0.0.1"\nport = {port}\naccount = "1234"\n'
    if key:
        (folder / "receiver.key").write_text(key.encode().hex())
        section += 'key_file = "receiver.key"\n'

    def signals():
        return [event.code + event.message for event in events if event.code != "RP"]

    client.start(poll_interval=0.02)
    try:
        yield types.SimpleNamespace(port=port, section=section, events=events, signals=signals)
    finally:
        client.stop()


@contextlib.contextmanager
def web_server(tls=None):
    """Gives `port` and `requests`. It answers with each of `statuses`, and then with 200."""
    server = types.SimpleNamespace(requests=[], statuses=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.append(self)
            self.send_response_only(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

        do_GET = do_PUT = do_POST

    with serving(Handler, tls) as server.port:
        yield server


@contextlib.contextmanager
def mail_server():
    """Gives `url`, for Apprise, and `mails`."""
    mails = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    controller = Controller(Handler(), "127.0.0.1", port := free_port(), server_hostname="test")
    controller.start()
    try:
        url = f"mailto://127.0.0.1:{port}?from=box@example.org&to=guard@example.org"
        yield types.SimpleNamespace(url=url, mails=mails)
    finally:
        controller.stop()


@contextlib.contextmanager
def hung_port():
    """It accepts connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]
