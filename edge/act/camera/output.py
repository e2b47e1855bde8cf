"""One camera as an output of the listener, on a thread of its own."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from edge.act.camera.check import check_camera
from edge.act.camera.driver import Driver, Job
from edge.act.camera.records import CameraStatus
from edge.act.output import Output, Report
from edge.act.state import State
from edge.act.worker import Worker
from edge.records import Event
from edge.site import Site

LOST_S = 300.0
BACKLOG = 64
LAST_MOVE_S = 2.0


class CameraOutput(Output):
    """Turns `site.cameras[index]` to what the rules notify, and in a walk test to every sound."""

    def __init__(
        self,
        site: Site,
        index: int,
        state_folder: Path,
        report: Report,
        *,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.name = site.cameras[index].name
        self.destinations = [self.name]
        self._site, self._index, self._clock = site, index, clock
        self._walk_test = False
        self._state_folder = state_folder
        self._questions: Worker[Job] = Worker(f"{self.name} questions", self._ask)
        self._driver = Driver(site, index, report, clock, state_folder, self._questions.put)
        self._wake = threading.Event()
        self._events: deque[tuple[Event, float]] = deque()
        self._seen: deque[object] = deque(maxlen=BACKLOG)
        self._closing = False

    def check(self) -> str:
        return check_camera(self._site, self._index, self._state_folder)

    def start(self) -> None:
        self._questions.start()
        self._thread = threading.Thread(target=self._serve, name=self.name, daemon=True)
        self._thread.start()

    def update(self, state: State) -> None:
        self._walk_test = any(mode.name == "walk test" for mode in state.modes)

    def wants(self, event: Event, state: State) -> bool:
        on_floor = (event.floor or "") == self._site.cameras[self._index].floor
        return on_floor and (self._walk_test or event.alarm or event.label in state.notify_labels)

    def publish(self, event: Event) -> None:
        if self._walk_test:  # a clap taken for a shot must not hold the camera
            event = replace(event, label="other", alarm=False)
        bearing, crossed = (event.azimuth_deg, event.elevation_deg), event.height_m is not None
        news = event.id, event.label, event.alarm, bearing, crossed
        if news in self._seen:
            return
        self._seen.append(news)
        if len(self._events) >= BACKLOG:
            self.count_dropped(1)
            self._driver.priorities.tell(event, "not turned: it is not answering")
            return
        self._events.append((event, self._clock()))
        self._wake.set()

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
        owed = self._events or self._driver.priorities.waiting
        self._closing = True
        self._wake.set()
        self._thread.join(LAST_MOVE_S if owed else 0.2)

    def _ask(self, jobs: Iterator[Job]) -> None:
        for job in jobs:
            job()
            self._wake.set()

    def _serve(self) -> None:
        with contextlib.closing(self._questions), contextlib.closing(self._driver):
            while not self._closing:
                self._take_events()
                pause_s = self._driver.step()
                self.failed = self._driver.failures
                self._wake.wait(pause_s)
                self._wake.clear()
            self._take_events()
            if self._driver.priorities.waiting:
                self._driver.step(last=True)
                self._driver.priorities.drop(f"not turned: {self.status().words}")

    def _take_events(self) -> None:
        while self._events:
            self._driver.offer(*self._events[0])
            self._events.popleft()  # only now, so that `close` always sees what is owed
