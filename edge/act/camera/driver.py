"""All that is done for one camera, a step at a time: connect, turn, watch and go home."""

import logging
import math
import socket
from collections.abc import Callable

from edge.act.camera.aim import aim_at
from edge.act.camera.head import Head
from edge.act.camera.link import Interrupted
from edge.act.camera.priority import Priorities, Target
from edge.act.camera.records import Activity, CameraStatus, LoginRefused, Position, Refused
from edge.act.output import Outcome, Report
from edge.errors import EarshotError
from edge.records import Event
from edge.site import Site

LOOK_MOVING_S, LOOK_BUSY_S, LOOK_IDLE_S = 0.25, 1.0, 10.0
RETRY_S, LONGEST_RETRY_S = 0.5, 10.0
TOUR_S = 600.0  # no operator keeps a camera moving for so long
LOGIN_RETRY_S = 60.0  # cameras lock out an address that keeps failing

log = logging.getLogger(__name__)


class Driver:
    def __init__(self, site: Site, index: int, report: Report, clock: Callable[[], float]) -> None:
        self._site, self._camera = site, site.cameras[index]
        self._name = self._camera.name
        self._report, self._clock = report, clock
        self.attention = Priorities(self._camera, self.tell)
        self.heard_from_s = clock()
        self._head: Head | None = None
        self._trouble: str | None = None  # why it is not connected
        self._due_s = -math.inf  # of the next look, or the next try at connecting
        self._retry_s = RETRY_S
        self._turned_for: Event | None = None
        self._rest: Position | None = None  # where it was before the incident
        self.status = self._describe()

    def tell(self, event: Event, action: str) -> None:
        self._report(Outcome(event.id, self._name, action))

    def offer(self, event: Event, heard_s: float) -> None:
        self.attention.expire(self._clock(), self._trouble or "it was too slow")
        aim = aim_at(event, self._camera, self._site)
        if aim is None:
            self.tell(event, "not turned: the sound has no bearing")
            return
        self.attention.offer(Target(event, aim, heard_s))
        if not self._head and (event.alarm or self._retry_s < LOGIN_RETRY_S):
            self._due_s = -math.inf

    def step(self, urgent: socket.socket | None = None, *, last: bool = False) -> float:
        """Do what is due, and return the seconds until more is. The `last` step waits for nothing.

        A routine question is abandoned when `urgent` becomes readable.
        """
        try:
            if not self._head and self._clock() >= self._due_s:
                self._connect()
            self.attention.expire(self._clock(), self._trouble or "it was too slow")
            if self._head:
                self._act(self._head, urgent, last)
        except Interrupted:
            pass
        except EarshotError as error:
            self._lose(str(error), LOGIN_RETRY_S if isinstance(error, LoginRefused) else None)
        except Exception as error:  # whatever a camera sends, its thread must live to try again
            self._lose(f"its answer makes no sense ({error!r:.80})")
        self.status = self._describe()
        due_s = self._due_s
        if self._head:
            due_s = min(due_s, self.attention.turn_s, self.attention.home_s)
        return max(due_s - self._clock(), 0.0)

    def close(self) -> None:
        if self._head:
            self._head.ptz.close()
        self._head = None

    def _connect(self) -> None:
        self._head = Head(self._camera, self._site)
        self._head.look(self._clock())
        if self._trouble:
            log.info("%s: connected again", self._name)
        self._trouble, self.heard_from_s = None, self._clock()
        self._due_s = self.heard_from_s + LOOK_BUSY_S

    def _act(self, head: Head, urgent: socket.socket | None, last: bool) -> None:
        now_s, attention = self._clock(), self.attention
        if attention.waiting and (last or now_s >= attention.turn_s):
            self._turn(head, attention.waiting, now_s)
        elif now_s >= self._due_s:
            self._look(head, urgent, now_s)
        elif now_s >= attention.home_s:
            try:
                head.go_home(self._rest, now_s)
            except Refused as refusal:
                head.problem = f"{refusal}; set `home_preset`"
            attention.release()
        else:
            return
        self.heard_from_s, self._retry_s = self._clock(), RETRY_S
        busy = attention.home_s < math.inf or attention.operated(now_s)
        pause_s = LOOK_MOVING_S if head.move else LOOK_BUSY_S if busy else LOOK_IDLE_S
        self._due_s = self.heard_from_s + pause_s

    def _turn(self, head: Head, target: Target, now_s: float) -> None:
        if self.attention.home_s == math.inf and not head.move:
            self._rest = head.position
        try:
            action = head.turn(target.aim, now_s)
        except Refused as refusal:
            log.warning("%s: %s", self._name, head.problem)
            self.attention.drop(f"not turned: {refusal}")
            return
        self.tell(target.event, action)
        self.attention.turned(target, now_s)
        self._turned_for = target.event

    def _look(self, head: Head, urgent: socket.socket | None, now_s: float) -> None:
        news = head.look(now_s, urgent)
        if news == "operator":
            self.attention.operator_moved(now_s)
        elif news == "missed" and self._turned_for and head.problem:
            log.warning("%s: %s", self._name, head.problem)
            self.tell(self._turned_for, head.problem)
            self.attention.lost_view()

    def _lose(self, trouble: str, retry_s: float | None = None) -> None:
        if trouble != self._trouble:
            log.warning("%s: %s", self._name, trouble)
        self.close()
        self.attention.lost_view()
        self._trouble = trouble
        self._due_s = self._clock() + (retry_s or min(self._retry_s, LONGEST_RETRY_S))
        self._retry_s = retry_s or min(2 * self._retry_s, LONGEST_RETRY_S)

    def _describe(self) -> CameraStatus:
        head, now_s = self._head, self._clock()
        position_m = self._camera.position_m or self._site.sensor.position_m
        if not head:
            return CameraStatus(self._name, position_m=position_m, problem=self._trouble)
        activity: Activity = "holding" if self.attention.holding(now_s) else "idle"
        aim, problem = head.mount.aim(head.position) if head.position else None, head.problem
        if self.attention.operated(now_s):
            activity = "operator"
            if now_s - self.attention.taken_s > TOUR_S:
                problem = "it never rests, so it is never turned; switch off its tours and tracking"
        if not (aim or problem or self._camera.presets_m):
            problem = "it does not report its position, so its moves cannot be checked"
        return CameraStatus(self._name, True, position_m, aim, activity, problem)
