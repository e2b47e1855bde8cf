"""Events to a URL, as their JSON or through a template."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timezone
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from edge.act.link import Link
from edge.act.output import Outcome, Output, Report
from edge.act.state import State
from edge.act.worker import Worker
from edge.errors import EarshotError
from edge.records import Event
from edge.site.outputs import Webhook
from edge.site.secret import read_secret
from edge.site.templates import CONTENT_TYPES, check_url, fields_of, fill

TIMEOUT_S = 10.0
PAUSES_S = (0.0, 2.0, 10.0)  # before each try
STALE_S = 300.0


class Rejected(EarshotError):
    """The server will answer the same to another try."""


class WebhookOutput(Output):
    """An event is sent when it is decided, and again if its label, grade or place changes."""

    def __init__(self, name: str, webhook: Webhook, site_name: str, report: Report) -> None:
        self.name, self._webhook, self._site_name, self._report = name, webhook, site_name, report
        self.destinations = [name]
        self._seen: deque[object] = deque(maxlen=256)
        self._problem: str | None = None
        self._worker: Worker[tuple[Event, float]] = Worker(name, self._work)

    def check(self) -> str:
        event = Event(id=0, start_s=0, decided_s=0, label="other", score=0, alarm=False, test=True)
        event = replace(event, name="check", time=datetime.now(timezone.utc))
        return f"a test event was {self._send(event)}"

    def start(self) -> None:
        self._worker.start()

    def wants(self, event: Event, state: State) -> bool:
        return event.alarm or (self._webhook.send == "notified" and super().wants(event, state))

    def publish(self, event: Event) -> None:
        news = event.id, event.label, event.alarm, event.confirmed, event.room, event.zone
        if news not in self._seen:
            self._seen.append(news)
            self.count_dropped(not self._worker.put((event, time.monotonic())))

    def warnings(self) -> list[str]:
        return [f"{self.name}: {self._problem}"] if self._problem else []

    def close(self) -> None:
        self._worker.close()

    def _work(self, events: Iterator[tuple[Event, float]]) -> None:
        for event, published_s in events:
            if time.monotonic() - published_s > STALE_S:
                self.count_dropped(1)
                self._report(Outcome(event.id, self.name, "dropped: it waited too long", False))
            else:
                self._report(self._deliver(event))

    def _deliver(self, event: Event) -> Outcome:
        for pause_s in PAUSES_S:
            time.sleep(pause_s)
            try:
                action, self._problem = self._send(event), None
                return Outcome(event.id, self.name, action)
            except EarshotError as error:
                self.failed += 1
                self._problem = str(error)
                if isinstance(error, Rejected):
                    break
        return Outcome(event.id, self.name, f"not sent: {self._problem}", done=False)

    def _send(self, event: Event) -> str:
        """Secrets are read each time, so a renewed token needs no reload."""
        hook, fields = self._webhook, fields_of(event, self._site_name)
        url, headers, body = fill(self._url(), fields, "url"), {}, None
        if hook.method != "GET":
            headers["Content-Type"] = CONTENT_TYPES[hook.format]
            body = msgspec.json.encode(event)
        if hook.body is not None:
            body = fill(hook.body, fields, hook.format).strip().encode()
        if hook.token_file:
            headers["Authorization"] = f"Bearer {read_secret(hook.token_file)}"
        login = (hook.username, read_secret(hook.password_file)) if hook.password_file else None
        with closing(Link(hook.certificate_file, "`url`", TIMEOUT_S)) as link:
            status = link.send_as(login, hook.method, url, data=body, headers=headers).status
        answer = f"{urlsplit(url).netloc} (HTTP {status})"
        if status in (401, 403):
            raise Rejected(f"the login is refused by {answer}; check its token or password")
        if status in (408, 429) or status >= 500:
            raise EarshotError(f"an error at {answer}")
        if status >= 300:
            raise Rejected(f"rejected by {answer}; check `url`, `method` and `body`")
        return f"accepted by {answer}"

    def _url(self) -> str:
        if not (path := self._webhook.url_file):
            return self._webhook.url
        try:
            check_url(url := read_secret(path))
        except ValueError as error:
            raise Rejected(f"{path}: {error}") from None
        return url
