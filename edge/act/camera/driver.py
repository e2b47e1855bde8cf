"""All that is done for one camera, a step at a time: connect, turn, watch and go home."""

import logging
import math
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from edge.act.camera.aim import aim_at
from edge.act.camera.head import Head
from edge.act.camera.lockout import Lockout
from edge.act.camera.priority import AimedEvent, Priorities
from edge.act.camera.records import Activity, CameraStatus, LoginRefused, Position, Refused
from edge.act.output import Picture, Report
from edge.errors import EarshotError
from edge.records import Event
from edge.site import Site

POLL_MOVING_S, POLL_BUSY_S, POLL_IDLE_S = 0.25, 1.0, 10.0
RETRY_S, LONGEST_RETRY_S = 0.5, 10.0
TOUR_S = 600.0  # no operator keeps a camera moving for so long
BLIND_TURN_S = 3.0  # allowed for a turn, before its picture, where no position is reported
PICTURES_APART_S = 2.0

log = logging.getLogger(__name__)

Job = Callable[[], None]


class Driver:
    """`background` runs the readings and pictures, which must not hold up a move."""

    def __init__(
        self,
        site: Site,
        index: int,
        report: Report,
        clock: Callable[[], float],
        state_folder: Path,
        background: Callable[[Job], object] = lambda job: job(),
    ) -> None:
        self._site, self._camera = site, site.cameras[index]
        self._name = self._camera.name
        self._report, self._clock, self._background = report, clock, background
        self._lockout = Lockout(self._camera, state_folder, clock)
        self.priorities = Priorities(self._camera, report)
        self.heard_from_s = clock()
        self.failures = 0
        self._head: Head | None = None
        self._trouble: str | None = None  # why it is not connected
        self._due_s = -math.inf  # of the next reading, or the next try at connecting
        self._retry_s = RETRY_S
        self._reading: Future[Position | None] | None = None
        self._turned_for: Event | None = None
        self._picture_for: Event | None = None
        self._picture_s = -math.inf  # none is taken before this
        self._rest: Position | None = None  # where it was before the incident
        self.status = self._describe()

    def offer(self, event: Event, heard_s: float) -> None:
        self.priorities.expire(self._clock(), self._trouble or "it was too slow")
        aim = aim_at(event, self._camera, self._site)
        if aim is None:
            self.priorities.tell(event, "not turned: the sound has no bearing")
            return
        self.priorities.offer(AimedEvent(event, aim, heard_s))
        if not self._head:
            self._due_s = -math.inf
        elif event.alarm and self.priorities.holding(heard_s) is event:  # it is already in view
            self._picture_for = self._picture_for or event

    def step(self, *, last: bool = False) -> float:
        """Do what is due, and return the seconds until more is. The `last` waits for nothing."""
        try:
            if not self._head and self._clock() >= self._due_s:
                self._connect()
            self.priorities.expire(self._clock(), self._trouble or "it was too slow")
            if self._head:
                self._act(self._head, last)
        except EarshotError as error:
            if isinstance(error, LoginRefused):  # this sends nothing until the password changes
                self._retry_s = RETRY_S
            self._lose(str(error))
        except Exception as error:  # whatever a camera sends, its thread must live to try again
            self._lose(f"its answer makes no sense ({type(error).__name__})")
        self.status = self._describe()
        now_s, due_s = self._clock(), self._due_s
        if self._head:
            due_s = now_s + POLL_IDLE_S if self._reading else min(due_s, self.priorities.home_s)
            due_s = min(due_s, self.priorities.turn_s)
        return max(due_s - now_s, 0.0)

    def close(self) -> None:
        self._abandon_reading()
        if self._head:
            self._head.ptz.close()
        self._head = None

    def _connect(self) -> None:
        self._head = Head(self._camera, self._site, self._lockout)
        self._head.follow(self._head.ptz.first_position, self._clock())
        if self._trouble:
            log.info("%s: connected again", self._name)
        self._trouble, self.heard_from_s = None, self._clock()
        self._due_s = self.heard_from_s + POLL_BUSY_S

    def _act(self, head: Head, last: bool) -> None:
        now_s, priorities = self._clock(), self.priorities
        if priorities.waiting and (last or now_s >= priorities.turn_s):
            self._abandon_reading()
            self._turn(head, priorities.waiting, now_s)
        elif self._reading or now_s >= self._due_s:
            if not self._reading:
                self._reading = Future()
                self._background(partial(_read, head, self._reading, priorities.home_s == math.inf))
            if not self._reading.done():
                return
            reading, self._reading = self._reading, None
            self._follow(head, reading.result(), now_s)
        elif now_s >= priorities.home_s:
            try:
                head.go_home(self._rest, now_s)
            except Refused as refusal:
                head.problem = f"{refusal}; set `home_preset`"
            priorities.release()
        else:
            return
        self.heard_from_s, self._retry_s = self._clock(), RETRY_S
        busy = priorities.home_s < math.inf or priorities.operated(now_s)
        pause_s = POLL_MOVING_S if head.move else POLL_BUSY_S if busy else POLL_IDLE_S
        self._due_s = self.heard_from_s + pause_s

    def _turn(self, head: Head, target: AimedEvent, now_s: float) -> None:
        if self.priorities.home_s == math.inf and not head.move:
            self._rest = head.position
        try:
            action = head.turn(target.aim, now_s)
        except Refused as refusal:
            self.failures += 1
            self.priorities.drop(f"not turned: {refusal}")
            return
        self.priorities.tell(target.event, action, done=True)
        self.priorities.turned(target, now_s)
        self._turned_for = target.event
        self._picture_for = target.event if target.event.alarm else None
        self._picture_s = max(self._picture_s, now_s if head.move else now_s + BLIND_TURN_S)

    def _follow(self, head: Head, position: Position | None, now_s: float) -> None:
        news = head.follow(position, now_s)
        if news == "operator":
            self.priorities.operator_moved(now_s)
        elif news == "missed" and self._turned_for and head.problem:
            self.failures += 1
            self.priorities.tell(self._turned_for, head.problem)
            self.priorities.lost_view()
        if news and not head.move:  # it is not showing the sound, nor on its way to a preset
            self._picture_for = None
        if self._picture_for and now_s >= self._picture_s and (not head.move or head.at_rest):
            self._background(partial(self._take_picture, head, self._picture_for))
            self._picture_for, self._picture_s = None, now_s + PICTURES_APART_S

    def _take_picture(self, head: Head, event: Event) -> None:
        try:
            self._report(Picture(event.id, self._name, head.ptz.picture()))
        except (EarshotError, ValueError) as error:
            log.info("%s: no picture: %s", self._name, error)

    def _abandon_reading(self) -> None:
        if self._reading:
            self._reading.cancel()
        self._reading = None

    def _lose(self, trouble: str) -> None:
        self.close()
        self.failures += trouble != self._trouble
        self.priorities.lost_view()
        self.priorities.expire(self._clock(), trouble)
        self._trouble, self._picture_for = trouble, None
        self._due_s = self._clock() + self._retry_s
        self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)

    def _describe(self) -> CameraStatus:
        head, now_s = self._head, self._clock()
        position_m = self._camera.position_m or self._site.sensor.position_m
        if not head:
            return CameraStatus(self._name, position_m=position_m, problem=self._trouble)
        activity: Activity = "holding" if self.priorities.holding(now_s) else "idle"
        aim, problem = head.mount.aim(head.position) if head.position else None, head.problem
        if self.priorities.operated(now_s):
            activity = "operator"
            if now_s - self.priorities.taken_s > TOUR_S:
                problem = "it never rests, so it is never turned; switch off its tours and tracking"
        if not (aim or problem or self._camera.presets_m):
            problem = "it does not report its position, so its moves cannot be checked"
        return CameraStatus(self._name, True, position_m, aim, activity, problem)


def _read(head: Head, reading: Future[Position | None], idle: bool) -> None:
    if reading.set_running_or_notify_cancel():
        try:
            if idle and not head.ptz.described:
                head.ptz.describe()
            reading.set_result(head.ptz.position())
        except Exception as error:
            reading.set_exception(error)
