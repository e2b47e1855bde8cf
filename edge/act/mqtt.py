"""Events and health over MQTT. Nothing is subscribed to, so nothing received can disarm the box."""

import hashlib
import logging
import re
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTErrorCode

from edge.act.home_assistant import discovery
from edge.act.output import Outcome, Report
from edge.act.worker import Worker
from edge.errors import EarshotError
from edge.records import THREATS, Event
from edge.site.alarm import Mqtt
from edge.site.secret import read_secret

log = logging.getLogger(__name__)

KEEPALIVE_S = 20  # the broker sends the last will after one and a half of these
IDLE_S = 5.0  # a ping may be this late
MACHINE_ID = Path("/etc/machine-id")
MOST_WAITING = 1000  # messages; an event is usually two


class Broker:
    """Connects, and reconnects, for ever. Threats wait out an outage; lesser events do not."""

    def __init__(self, mqtt: Mqtt, site_name: str, report: Report) -> None:
        self.topic = mqtt.topic or "earshot/" + (_slug(site_name) or "site")
        self._availability = f"{self.topic}/availability"
        self._address = f"{mqtt.host}:{mqtt.port}"
        self._report = report
        self._problem: str | None = None
        self._lost = 0
        self._unacknowledged: dict[int, int] = {}  # event ids, by message id
        self._retained = discovery(self.topic, site_name) if mqtt.home_assistant else {}
        # The same identity after a restart, or the old connection's will would follow `online`.
        identity = hashlib.sha256(f"{_machine()} {self.topic}".encode()).hexdigest()
        self._client = client = _client(mqtt, f"earshot{identity[:16]}")
        self._worker = Worker("mqtt", self._work)
        client.will_set(self._availability, b"offline", qos=1, retain=True)
        client.max_queued_messages_set(MOST_WAITING)
        client.reconnect_delay_set(1, 5)
        client.on_connect = lambda _c, _u, _f, reason, _p: self._answered(reason)
        client.on_connect_fail = lambda *_: self._down(sys.exc_info()[1])
        client.on_disconnect = lambda *_: self._down(None)
        client.on_publish = lambda _c, _u, mid, *_: self._later(self._acknowledged, mid)
        client.connect_async(mqtt.host, mqtt.port or 0, KEEPALIVE_S)
        client.loop_start()

    @property
    def dropped(self) -> int:
        return self._lost + self._worker.dropped

    def publish(self, event: Event) -> None:
        self._later(self._send, event)

    def publish_health(self, health: Mapping[str, object]) -> None:
        self._later(self._retain, f"{self.topic}/health", msgspec.json.encode(health))

    def faults(self) -> list[str]:
        return []  # the contacts do not need the broker

    def warnings(self) -> list[str]:
        return [f"the MQTT broker {self._address}: {self._problem}"] if self._problem else []

    def close(self) -> None:
        left = threading.Event()
        self._later(self._leave)
        self._later(left.set)
        left.wait(2)  # and only then stop the worker, which still has acknowledgements to report
        self._worker.close()

    def _later(self, job: Callable[..., None], *arguments: object) -> None:
        self._worker.put(partial(job, *arguments))

    def _work(self, jobs: Iterator[Callable[[], None]]) -> None:
        for job in jobs:
            try:
                job()
            except Exception as error:  # one failed job must not end the rest
                self._lost += 1
                log.warning("mqtt: %s", error)

    def _send(self, event: Event) -> None:
        urgent, connected = event.alarm or event.label in THREATS, self._client.is_connected()
        if urgent or connected:
            message = self._client.publish(f"{self.topic}/event", msgspec.json.encode(event), qos=1)
            kept = message.rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE
        else:
            kept = False
        self._lost += not kept
        if event.end_s is not None:
            return
        if kept:
            self._unacknowledged[message.mid] = event.id
        if not (kept and connected):
            action = "waiting for the broker" if kept else "dropped: the broker is away"
            self._report(Outcome(event.id, "mqtt", action))

    def _acknowledged(self, mid: int) -> None:
        if (event_id := self._unacknowledged.pop(mid, None)) is not None:
            self._report(Outcome(event_id, "mqtt", "published"))

    def _retain(self, topic: str, payload: bytes) -> None:
        self._retained[topic] = payload
        if self._client.is_connected():  # never queued: each connection gets the latest afresh
            self._client.publish(topic, payload, retain=True)

    def _retain_all(self) -> None:
        for topic, payload in self._retained.items():
            self._retain(topic, payload)

    def _answered(self, reason: Any) -> None:
        self._problem = _advice(reason) if reason.is_failure else None
        if not reason.is_failure:
            # paho sends the waiting threats next, and they must not come from a box still offline.
            self._client.publish(self._availability, b"online", retain=True)
            self._later(self._retain_all)

    def _down(self, error: BaseException | None) -> None:
        self._problem = _advice(error) if error else self._problem or "the connection was lost"

    def _leave(self) -> None:
        """A polite goodbye cancels the will, so say `offline` first."""
        if self._client.is_connected():
            with suppress(RuntimeError, ValueError):
                goodbye = self._client.publish(self._availability, b"offline", qos=1, retain=True)
                goodbye.wait_for_publish(1)
        elif self._unacknowledged:
            log.warning("%d events never reached the MQTT broker", len(self._unacknowledged))
        self._client.disconnect()  # which also ends its thread


def check_broker(mqtt: Mqtt, *, timeout_s: int = 5) -> None:
    """Log in and leave, publishing nothing and not displacing a running listener."""
    client, reasons = _client(mqtt, ""), []
    client.on_connect = lambda _c, _u, _f, reason, _p: reasons.append(reason)
    where = f"the MQTT broker {mqtt.host}:{mqtt.port}"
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


class _QuietClient(Client):
    def loop_forever(self, timeout: float = IDLE_S, retry_first_connection: bool = False) -> Any:
        """As `loop_start` calls it, it would wake every second. A message wakes it in any case."""
        return super().loop_forever(timeout, retry_first_connection)


def _client(mqtt: Mqtt, identity: str) -> Client:
    client = _QuietClient(CallbackAPIVersion.VERSION2, identity)
    if mqtt.username:
        password = read_secret(mqtt.password_file) if mqtt.password_file else None
        client.username_pw_set(mqtt.username, password)
    if mqtt.tls:
        try:
            client.tls_set_context(ssl.create_default_context(cafile=mqtt.ca_file))
        except OSError as error:
            raise EarshotError(f"{mqtt.ca_file}: no PEM certificate ({error.strerror})") from error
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


def _slug(name: str) -> str:
    return "-".join(re.findall(r"\w+", name.lower()))
