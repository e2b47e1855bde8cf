"""Which event gets a camera, and when it may turn. Times are passed in."""

import math
from collections.abc import Callable

from msgspec import Struct

from edge.act.camera.records import Aim
from edge.act.output import Outcome
from edge.geometry import angle_between_deg
from edge.records import NOTABLE, Event
from edge.site.camera import Camera

RANKS = {"gunshot": 4, "scream": 3, "shout": 2, "glass": 1}
DWELL_S = 2.0  # a camera that is always turning records only blur
STALE_S = 5.0  # by then the source has moved, and a late turn would mislead


def priority(event: Event) -> tuple[bool, bool, int]:
    return not event.drill, event.alarm, RANKS.get(event.label, 0)


class AimedEvent(Struct, frozen=True):
    event: Event
    aim: Aim
    heard_s: float


class Priorities:
    def __init__(self, camera: Camera, report: Callable[[Outcome], None]) -> None:
        """`report` hears of each event that the camera will not turn for, and why."""
        self._camera, self._report = camera, report
        self.waiting: AimedEvent | None = None
        self.turn_s = math.inf  # when the waiting target is due
        self.home_s = math.inf
        self._held: AimedEvent | None = None
        self._view: Aim | None = None  # where it was last sent, while it is known to be there
        self._turned_s = self._operator_s = self.taken_s = -math.inf

    def tell(self, event: Event, action: str, *, done: bool = False) -> None:
        self._report(Outcome(event.id, self._camera.name, action, done))

    def offer(self, target: AimedEvent) -> None:
        event, now_s = target.event, target.heard_s
        if self.operated(now_s):
            self.tell(event, "left to the operator")
            return
        if self.home_s < math.inf:
            self.home_s = now_s + self._camera.home_after_s
        held = self.holding(now_s)
        for rival in (self.waiting and self.waiting.event, held):
            if rival and priority(rival) > priority(event):
                if rival is held and self._view:
                    self.tell(event, f"held on the {rival.label}")
                else:
                    self.tell(event, f"not turned: the {rival.label} comes first")
                return
        self.drop("passed over for a later sound")
        walk_test_clap = event.test and not event.alarm and event.label not in NOTABLE
        same_source = (
            held and held.best_position_m and event.likely_position_m == held.best_position_m
        )
        if self._view and (same_source or _shows(self._view, target.aim)) and not walk_test_clap:
            self._held = target
            self.tell(event, "already in view", done=True)
            return
        follows = held and priority(held) == priority(event) and not walk_test_clap
        self.waiting, self.turn_s = target, self._turned_s + DWELL_S if follows else now_s

    def expire(self, now_s: float, why: str) -> None:
        if self.waiting and now_s - self.waiting.heard_s > STALE_S:
            self.drop(f"not turned: {why}")

    def drop(self, why: str) -> None:
        if self.waiting:
            self.tell(self.waiting.event, why)
        self.waiting, self.turn_s = None, math.inf

    def turned(self, target: AimedEvent, now_s: float) -> None:
        self._held, self._view, self._turned_s = target, target.aim, now_s
        self.waiting, self.turn_s = None, math.inf
        self.home_s = now_s + self._camera.home_after_s

    def lost_view(self) -> None:
        self._view = None

    def release(self) -> None:
        self._held, self._view, self.home_s = None, None, math.inf

    def operator_moved(self, now_s: float) -> None:
        """The camera is theirs for a while, and afterwards stays where they left it."""
        if not self.operated(now_s):
            self.taken_s = now_s
        self._operator_s = now_s
        self.drop("left to the operator")
        self.release()

    def operated(self, now_s: float) -> bool:
        return now_s - self._operator_s < self._camera.operator_hold_s

    def holding(self, now_s: float) -> Event | None:
        held = self._held
        return held.event if held and now_s - held.heard_s < self._camera.hold_s else None


def _shows(view: Aim, aim: Aim) -> bool:
    centred = angle_between_deg(aim.direction, view.direction) < view.field_of_view_deg / 8
    return centred and 0.5 < aim.field_of_view_deg / view.field_of_view_deg < 1.25
