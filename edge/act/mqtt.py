"""Events and health over MQTT. Nothing is subscribed to, so nothing received can disarm the box."""

import hashlib
import logging
import re
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTErrorCode

from edge.act.home_assistant import discovery
from edge.act.output import Outcome, Output, Report
from edge.act.state import State
from edge.act.tls import tls_context
from edge.act.worker import Worker
from edge.errors import EarshotError
from edge.records import THREATS, Event
from edge.site.alarm import Mqtt
from edge.site.secret import read_secret

log = logging.getLogger(__name__)

KEEPALIVE_S = 20  # the broker sends the last will after one and a half of these
MACHINE_ID = Path("/etc/machine-id")
# The broker retains these, so they must never say that an alarm is on.
HEALTH_FIELDS = ("health", "time", "faults", "warnings", "modes", "clock", "model", "run")
MOST_WAITING = 1000  # messages; an event is usually two


class Connection:
    """Once opened, it connects and reconnects for ever, on a thread that makes the two calls."""

    def __init__(
        self,
        mqtt: Mqtt,
        identity: str,
        on_login: Callable[[], object],
        on_failure: Callable[[], object] = lambda: None,
    ) -> None:
        self.client = _new_client(mqtt, identity)
        self.problem: str | None = None
        self._mqtt, self._on_login, self._on_failure = mqtt, on_login, on_failure

    def open(self, longest_pause_s: int) -> None:
        self.client.reconnect_delay_set(1, longest_pause_s)
        self.client.on_connect = lambda _c, _u, _f, reason, _p: self._answered(reason)
        self.client.on_connect_fail = lambda *_: self._lost(sys.exc_info()[1])
        self.client.on_disconnect = lambda *_: self._lost(None)
        self.client.connect_async(self._mqtt.host, self._mqtt.port or 0, KEEPALIVE_S)
        self.client.loop_start()

    def _answered(self, reason: Any) -> None:
        self.problem = _advice(reason) if reason.is_failure else None
        if not reason.is_failure:
            self._on_login()

    def _lost(self, error: BaseException | None) -> None:
        self._on_failure()
        self.problem = _advice(error) if error else self.problem or "the connection was lost"


class Broker(Output):
    """Threats wait out an outage; lesser events do not."""

    name = "mqtt"
    destinations = (name,)

    def __init__(self, mqtt: Mqtt, site_name: str, report: Report) -> None:
        self.topic = mqtt.topic or default_topic(site_name)
        self._availability = f"{self.topic}/availability"
        self._mqtt, self._report = mqtt, report
        self._unacknowledged: dict[int, int] = {}  # event ids, by message id
        self._retained = discovery(self.topic, site_name) if mqtt.home_assistant else {}
        self._worker = Worker(self.name, self._work)

    def check(self) -> str:
        check_broker(self._mqtt)
        return f"{self._mqtt.host}:{self._mqtt.port} accepts this box"

    def start(self) -> None:
        # The same identity after a restart, or the old connection's will would follow `online`.
        identity = hashlib.sha256(f"{_machine()} {self.topic}".encode()).hexdigest()
        self._connection = Connection(
            self._mqtt, f"earshot{identity[:16]}", self._announce, self._count_failure
        )
        self._client = client = self._connection.client
        self._worker.start()
        client.will_set(self._availability, b"offline", qos=1, retain=True)
        client.max_queued_messages_set(MOST_WAITING)
        client.on_publish = lambda _c, _u, mid, *_: self._later(self._acknowledged, mid)
        self._connection.open(longest_pause_s=5)

    def publish(self, event: Event) -> None:
        self._later(self._send, event)

    def update(self, state: State) -> None:
        health = msgspec.json.encode({key: getattr(state, key) for key in HEALTH_FIELDS})
        self._later(self._retain, f"{self.topic}/health", health)

    def warnings(self) -> list[str]:
        """Never a fault: the contacts do not need the broker."""
        problem = self._connection.problem
        return [f"{broker_name(self._mqtt)}: {problem}"] if problem else []

    def close(self) -> None:
        left = threading.Event()
        self._later(self._leave)
        self._later(left.set)
        left.wait(2)  # and only then stop the worker, which still has acknowledgements to report
        self._worker.close()

    def _later(self, job: Callable[..., None], *arguments: object) -> None:
        self.count_dropped(not self._worker.put(partial(job, *arguments)))

    def _work(self, jobs: Iterator[Callable[[], None]]) -> None:
        for job in jobs:
            try:
                job()
            except Exception as error:  # one failed job must not end the rest
                self.failed += 1
                log.warning("mqtt: %s", error)

    def _send(self, event: Event) -> None:
        urgent, connected = event.alarm or event.label in THREATS, self._client.is_connected()
        if kept := urgent or connected:
            message = self._client.publish(f"{self.topic}/event", msgspec.json.encode(event), qos=1)
            kept = message.rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE
        self.count_dropped(not kept)
        if event.end_s is not None:
            return
        if kept:
            self._unacknowledged[message.mid] = event.id
        if not (kept and connected):
            action = "waiting for the broker" if kept else "dropped: the broker is away"
            self._report(Outcome(event.id, self.name, action, done=False))

    def _acknowledged(self, mid: int) -> None:
        if (event_id := self._unacknowledged.pop(mid, None)) is not None:
            self._report(Outcome(event_id, self.name, "published"))

    def _retain(self, topic: str, payload: bytes) -> None:
        self._retained[topic] = payload
        if self._client.is_connected():  # never queued: each connection gets the latest afresh
            self._client.publish(topic, payload, retain=True)

    def _retain_all(self) -> None:
        for topic, payload in self._retained.items():
            self._retain(topic, payload)

    def _announce(self) -> None:
        """paho sends the waiting threats next, and they must not come from a box still offline."""
        self._client.publish(self._availability, b"online", retain=True)
        self._later(self._retain_all)

    def _count_failure(self) -> None:
        self.failed += 1

    def _leave(self) -> None:
        """A clean disconnection cancels the last will, so publish `offline` first."""
        if self._client.is_connected():
            with suppress(RuntimeError, ValueError):
                goodbye = self._client.publish(self._availability, b"offline", qos=1, retain=True)
                goodbye.wait_for_publish(1)
        elif self._unacknowledged:
            log.warning("%d events never reached the MQTT broker", len(self._unacknowledged))
        self._client.disconnect()  # which also ends its thread


def check_broker(mqtt: Mqtt, *, timeout_s: int = 5) -> None:
    """Log in and leave, publishing nothing and not displacing a running listener."""
    client, reasons, where = _new_client(mqtt, ""), [], broker_name(mqtt)
    client.on_connect = lambda _c, _u, _f, reason, _p: reasons.append(reason)
    try:
        client.connect(mqtt.host, mqtt.port or 0, keepalive=timeout_s)
        while not reasons and client.loop() == MQTTErrorCode.MQTT_ERR_SUCCESS:
            pass  # with no answer, the keep-alive ends this
    except OSError as error:
        raise EarshotError(f"{where}: {_advice(error)}") from error
    client.disconnect()
    if not reasons:
        raise EarshotError(f"{where}: no MQTT answer; check `mqtt.port` and `mqtt.tls`")
    if reasons[0].is_failure:
        raise EarshotError(f"{where}: {_advice(reasons[0])}")


def broker_name(mqtt: Mqtt) -> str:
    return f"the MQTT broker {mqtt.host}:{mqtt.port}"


def _new_client(mqtt: Mqtt, identity: str) -> Client:
    """With the site's login and TLS, and not yet connected."""
    client = Client(CallbackAPIVersion.VERSION2, identity)
    if mqtt.username:
        password = read_secret(mqtt.password_file) if mqtt.password_file else None
        client.username_pw_set(mqtt.username, password)
    if mqtt.tls:
        client.tls_set_context(tls_context(mqtt.ca_file))
    return client


def _advice(cause: object) -> str:
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({cause.verify_message}); check `mqtt.ca_file`"
    if isinstance(cause, BaseException):
        return f"cannot connect ({cause}); check `mqtt.host`, `mqtt.port` and `mqtt.tls`"
    return f"login refused ({cause}); check `mqtt.username` and `mqtt.password_file`"


def _machine() -> str:
    """Boxes flashed from one image share a host name, and would throw each other off the broker."""
    with suppress(OSError):
        return MACHINE_ID.read_text().strip() or socket.gethostname()
    return socket.gethostname()


def default_topic(site_name: str) -> str:
    return "earshot/" + ("-".join(re.findall(r"\w+", site_name.lower())) or "site")
