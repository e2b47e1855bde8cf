"""Messages to phones and mail, through Apprise."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from edge.act.digest import Digest
from edge.act.output import Outcome, Output, Picture, Report
from edge.act.state import State
from edge.act.worker import Worker
from edge.errors import EarshotError
from edge.records import Event
from edge.site import Site
from edge.site.outputs import Notify
from edge.site.secret import read_secret
from edge.site.templates import place_of, summary_of

PAUSES_S = (0.0, 5.0, 30.0, 120.0)  # before each try
MOST_SERVICES = 20

# Their logs quote addresses, which hold passwords.
logging.getLogger("apprise").propagate = False
logging.getLogger("urllib3").setLevel(logging.CRITICAL)
LOAD_S = 10.0


class Message(Struct, frozen=True):
    event_id: int
    title: str
    body: str
    urgent: bool = False
    jpeg: bytes | None = None


LOAD = Message(0, "", "")  # sends nothing, but has the dispatcher load the services


class Notifier(Output):
    """Each service has a thread of its own, so a dead mail server delays no phone."""

    name = "notify"

    def __init__(
        self, notify: Notify, site: Site, report: Report, monotonic: Callable[[], float]
    ) -> None:
        self._notify, self._site, self._report, self._monotonic = notify, site, report, monotonic
        self._incidents: dict[object, Digest] = {}  # tests apart, so that none hides a real one
        self._lock = threading.Lock()
        self._dispatcher: Worker[Message] = Worker(self.name, self._dispatch)
        self._fault: str | None = None
        self._problems: dict[str, str] = {}
        self._names, self._loaded = [self.name], threading.Event()

    @property
    def destinations(self) -> list[str]:  # type: ignore[override]
        """Waits for Apprise to load, so not for the audio thread."""
        self._loaded.wait(LOAD_S)
        return self._names

    def check(self) -> str:
        message = Message(0, f"TEST - {self._site.name}", "Sent by `earshot check`. No alarm.")
        services = self._services()
        if failed := [name for name, service in services.items() if not _send(service, message)]:
            raise EarshotError(f"a test message failed on {', '.join(failed)}; check its address")
        return f"a test message went to {', '.join(services)}"

    def start(self) -> None:
        self._dispatcher.start()  # Apprise is slow to load, and the box must be listening by then
        self._dispatcher.put(LOAD)

    def wants(self, event: Event, state: State) -> bool:
        return event.alarm

    def publish(self, event: Event) -> None:
        kind, now_s = ("drill", event.id) if event.drill else event.test, self._monotonic()
        with self._lock:
            if kind not in self._incidents or self._incidents[kind].is_over(now_s):
                self._incidents[kind] = Digest()
            if self._incidents[kind].add(event, now_s):
                self._tell(self._incidents[kind], event)

    def attach(self, picture: Picture) -> None:
        with self._lock:
            for incident in self._incidents.values():
                event = incident.alarms.get(picture.event_id)
                if event and self._notify.pictures and not incident.has_picture:
                    incident.has_picture = True
                    self._tell(incident, event, f"Picture from {picture.camera}. ", picture.jpeg)

    def update(self, state: State) -> None:
        now_s = self._monotonic()
        if self._fault:
            self._dispatcher.put(LOAD)
        with self._lock:
            for kind, incident in list(self._incidents.items()):
                if incident.update_due(now_s):
                    self._tell(incident, incident.latest, "Update. ")
                if incident.is_over(now_s):
                    del self._incidents[kind]

    def faults(self) -> list[str]:
        return [self._fault] if self._fault else []

    def warnings(self) -> list[str]:
        return list(self._problems.values())

    def close(self) -> None:
        self._dispatcher.close()

    def _tell(
        self, incident: Digest, event: Event, lead: str = "", jpeg: bytes | None = None
    ) -> None:
        assert event.time
        where = place_of(event) or "in the room"
        if event.best_position_m:
            where += ", at x {:.1f} m, y {:.1f} m".format(*event.best_position_m)
        when = f"{self._site.local(event.time):%H:%M:%S %Z on %Y-%m-%d}"
        body = f"{lead}What: {event.label}. Where: {self._site.name}, {where}. When: {when}"
        body += " (the box's clock is not set)." if event.clock == "unset" else "."
        if len(incident.alarms) > 1:
            body += f" So far: {incident.tally()}."
        if event.test:
            body = f"This is not a real alarm. {body}"
        summary = summary_of(replace(event, confirmed=incident.confirmed))
        title = " ".join(f"{summary} - {self._site.name}".split())
        message = Message(event.id, title, body, not event.test, jpeg)
        self.count_dropped(not self._dispatcher.put(message))

    def _dispatch(self, messages: Iterator[Message]) -> None:
        workers: list[Worker[Message]] = []
        for message in messages:
            workers = workers or self._start_workers()
            if message is not LOAD:
                self.count_dropped(sum(not w.put(message) for w in workers) + (not workers))
        for worker in workers:
            worker.close()

    def _start_workers(self) -> list[Worker[Message]]:
        try:
            services, self._fault = self._services(), None
        except EarshotError as error:
            services, self._fault = {}, f"{self.name} cannot start: {error}"
        self._names = [*services] or [self.name]
        self._loaded.set()
        workers = [Worker(self.name, partial(self._work, *each)) for each in services.items()]
        for worker in workers:
            worker.start()
        return workers

    def _work(self, name: str, service: Any, messages: Iterator[Message]) -> None:
        for message in messages:
            if message.jpeg and not service[0].attachment_support:
                continue
            # A picture that is refused, or a test, must not keep an alarm's message waiting.
            for pause_s in PAUSES_S if message.urgent and not message.jpeg else PAUSES_S[:1]:
                time.sleep(pause_s)
                if _send(service, message):
                    self._problems.pop(name, None)
                    break
                self.failed += 1
                self._problems[name] = f"{self.name}: a message failed on {name}"
            what, sent = "picture" if message.jpeg else "message", name not in self._problems
            action = f"{what} {'sent' if sent else 'not sent'}"
            self._report(Outcome(message.event_id, name, action, sent))

    def _services(self) -> dict[str, Any]:
        """By a name that shows nothing of the address."""
        try:
            import apprise
        except ImportError:
            raise EarshotError("`[notify]` needs Apprise; install `earshot[notify]`") from None
        path, services = self._notify.urls_file, {}
        for number, line in enumerate(map(str.strip, read_secret(path).splitlines()), 1):
            if line and not line.startswith("#"):
                service = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Earshot"))
                if not service.add([line]):
                    raise EarshotError(f"{path}: Apprise cannot use the address on line {number}")
                services[f"{service[0].service_name} (line {number})"] = service
        if not 0 < len(services) <= MOST_SERVICES:
            raise EarshotError(f"{path}: give 1 to {MOST_SERVICES} addresses, one on each line")
        return services


def _send(service: Any, message: Message) -> bool:
    from apprise.attachment.memory import AttachMemory

    picture = message.jpeg and AttachMemory(message.jpeg, name="camera.jpg", mimetype="image/jpeg")
    kind = "failure" if message.urgent else "info"
    return bool(service.notify(message.body, message.title, kind, "text", attach=picture))
