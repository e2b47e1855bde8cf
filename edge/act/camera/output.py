"""One camera as an output of the listener, on a thread of its own."""

import contextlib
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from edge.act.camera.check import check_camera
from edge.act.camera.driver import Driver
from edge.act.camera.records import CameraStatus
from edge.act.output import Output, Report
from edge.act.state import State
from edge.records import Event
from edge.site import Site

LOST_S = 300.0
BACKLOG = 64
LAST_MOVE_S = 2.0


class CameraOutput(Output):
    """Turns `site.cameras[index]` to what the rules notify, and in a walk test to every sound."""

    def __init__(
        self, site: Site, index: int, report: Report, *, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.name = f"camera {index + 1}"
        self._site, self._index, self._clock = site, index, clock
        self._walk_test = False
        self._driver = Driver(site, index, report, clock)
        self._events: deque[tuple[Event, float]] = deque()
        self._seen: deque[object] = deque(maxlen=BACKLOG)
        self._closing = False

    def check(self) -> str:
        return check_camera(self._site, self._index)

    def start(self) -> None:
        # A socket, so that the thread can wait on it and on the camera at once.
        self._bell, self._rung = socket.socketpair()
        self._bell.setblocking(False)
        self._thread = threading.Thread(target=self._serve, name=self.name, daemon=True)
        self._thread.start()

    def update(self, state: State) -> None:
        self._walk_test = any(mode.name == "walk test" for mode in state.modes)

    def wants(self, event: Event, state: State) -> bool:
        return self._walk_test or event.alarm or event.label in state.notify_labels

    def publish(self, event: Event) -> None:
        if self._walk_test:  # a clap taken for a shot must not hold the camera
            event = replace(event, label="other", alarm=False)
        news = (event.id, event.label, event.alarm, event.azimuth_deg, event.elevation_deg)
        if news in self._seen:
            return
        self._seen.append(news)
        if len(self._events) >= BACKLOG:
            self.dropped += 1
            self._driver.tell(event, "not turned: it is not answering")
            return
        self._events.append((event, self._clock()))
        self._ring()

    def status(self) -> CameraStatus:
        return self._driver.status

    def faults(self) -> list[str]:
        if self._clock() - self._driver.heard_from_s < LOST_S:
            return []
        status = self.status()
        return [f"{status.name} is lost: {status.problem or 'it does not answer'}"]

    def warnings(self) -> list[str]:
        status = self.status()
        return [f"{status.name}: {status.problem}"] if status.problem else []

    def close(self) -> None:
        """A move that is still owed is made first. The camera is left where it is."""
        if self._closing:
            return
        owed = self._events or self._driver.attention.waiting
        self._closing = True
        self._bell.close()
        self._thread.join(LAST_MOVE_S if owed else 0.2)

    def _ring(self) -> None:
        with contextlib.suppress(OSError):  # full, so ringing already; or closed
            self._bell.send(b"!")

    def _serve(self) -> None:
        with self._rung, contextlib.closing(self._driver):
            while not self._closing:
                self._take_events()
                pause_s = self._driver.step(self._rung)
                if select.select([self._rung], [], [], pause_s)[0]:
                    self._rung.recv(4096)
            self._take_events()
            if self._driver.attention.waiting:
                self._driver.step(last=True)
                self._driver.attention.drop(f"not turned: {self.status().words}")

    def _take_events(self) -> None:
        while self._events:
            self._driver.offer(*self._events[0])
            self._events.popleft()  # only now, so that `close` always sees what is owed
