"""The listener's source on a hub: its boxes' messages, from the broker."""

import math
import queue
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace
from paho.mqtt.client import MQTTMessage

from edge.act.mqtt import Connection, broker_name, default_topic
from edge.act.output import Output
from edge.act.pins import Pins, claim_pins
from edge.act.printer import Printer
from edge.errors import EarshotError
from edge.hub.merge import Merge
from edge.hub.watch import BoxWatch
from edge.journal.reader import Reader
from edge.listen.clock import WallClock
from edge.listen.listener import Listener
from edge.listen.outputs import Outputs
from edge.listen.source import Source, SourceHealth
from edge.listen.status import Status
from edge.records import Event
from edge.site import Site
from edge.site.paths import state_folder

READ_S = 0.5
STARTING_S = (
    3.0  # for the broker to hand over its retained messages, before any box is called silent
)
MOST_WAITING = 5000  # messages: a hundred boxes' for a burst of twenty shots
MOST_AT_ONCE = 20  # messages between two updates, so that a backlog does not hold up an alarm
MOST_BYTES = 20_000  # an event has about 700
OPEN_BROKER = "`mqtt` has no `username`, so the broker may let anyone speak for a box"


class Boxes(Source):
    def __init__(self, site: Site, clock: WallClock) -> None:
        if not site.mqtt:
            raise EarshotError("a hub needs an [mqtt] section, which names its boxes' broker")
        self._mqtt, self._monotonic, self._began_s = site.mqtt, clock.monotonic, clock.monotonic()
        origin_s = clock.now().timestamp()
        self._watches = {
            b.topic or default_topic(b.name): BoxWatch(b, origin_s) for b in site.boxes
        }
        if len({*self._watches, site.mqtt.topic or default_topic(site.name)}) <= len(site.boxes):
            raise EarshotError("the hub and each `[[box]]` need a `name` or `topic` of their own")
        self._merge = Merge(site)
        self.confirmation = self._merge.confirmation
        self._inbox: queue.Queue[tuple[MQTTMessage, float]] = queue.Queue(MOST_WAITING)
        self._dropped, self._subscribed = 0, False
        # A clean session: heartbeats saved up by the broker would make old alarms look new.
        self._connection = Connection(site.mqtt, "", self._subscribe)
        self._client = client = self._connection.client
        client.on_subscribe = lambda *_: setattr(self, "_subscribed", True)
        client.on_message = lambda _c, _u, message: self._arrived(message)
        self._connection.open(longest_pause_s=2)

    @property
    def elapsed_s(self) -> float:
        return self._monotonic() - self._began_s

    @property
    def connected(self) -> bool:
        return self._subscribed and not self._connection.problem

    def read(self) -> list[Event]:
        with suppress(queue.Empty):
            for count in range(MOST_AT_ONCE):
                message, at_s = self._inbox.get(timeout=0 if count else READ_S)
                topic, _, kind = message.topic.rpartition("/")
                if watch := self._watches.get(topic):
                    payload = bytes(message.payload)
                    dated = watch.receive(kind, payload, at_s, retained=message.retain)
                    for event, doubt_s in dated:
                        self._merge.add(watch.box, event, self.elapsed_s, doubt_s)
        return self._merge.updates(self.elapsed_s)

    def health(self) -> SourceHealth:
        now_s, watches = self.elapsed_s, self._watches.values()
        boxes = [watch.status(now_s) for watch in watches]
        warnings = [warning for watch in watches for warning in watch.warnings(now_s)]
        warnings += [OPEN_BROKER] * (not self._mqtt.username)
        if now_s < STARTING_S and any(box.state == "silent" for box in boxes):
            return SourceHealth(listening=False, warnings=warnings)
        if not self.connected:
            problem = self._connection.problem or "not yet connected"
            fault = f"no box can be heard through {broker_name(self._mqtt)}: {problem}"
            return SourceHealth(False, [fault], warnings)
        faults = [f"box {box.name} {box.detail}" for box in boxes if box.state != "ok"]
        return SourceHealth(any(box.state != "silent" for box in boxes), faults, warnings)

    def describe(self, status: Status) -> Status:
        boxes = [watch.status(self.elapsed_s) for watch in self._watches.values()]
        return replace(status, boxes=boxes, dropped=status.dropped | {"boxes": self._dropped})

    def finish(self) -> list[Event]:
        return self._merge.updates(math.inf)

    def close(self) -> None:
        self._client.disconnect()  # which also ends its thread

    def _subscribe(self) -> None:
        """QoS 1 would save nothing in a clean session, and a burst would wait on its receipts."""
        self._subscribed = False
        self._client.subscribe([(f"{topic}/+", 0) for topic in self._watches])

    def _arrived(self, message: MQTTMessage) -> None:
        if len(message.payload) > MOST_BYTES or self._inbox.full():
            self._dropped += 1
        else:
            self._inbox.put((message, self.elapsed_s))


def hub_listener(
    site: Site, *, pins: Pins, clock: WallClock, state_folder: Path, extra: Sequence[Output] = ()
) -> Listener:
    if site.journal:
        site.journal.keep_incident_audio = False  # a hub has none, whatever its file says
    source = Boxes(site, clock)
    outputs = Outputs(site, clock, state_folder, extra=extra, channels=0)
    return Listener(site, source, outputs, pins=pins, clock=clock)


@contextmanager
def open_hub(site: Site, *, site_file: Path, json: bool) -> Iterator[Listener]:
    with closing(claim_pins(site.relay)) as pins:
        listener = hub_listener(
            site,
            pins=pins,
            clock=WallClock(Reader(site).last_time() if site.journal else None),
            state_folder=state_folder(site_file),
            extra=[Printer(sys.stdout.fileno(), json=json, zone=site.rules.zone())],
        )
        with closing(listener):
            yield listener
