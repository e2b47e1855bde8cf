"""A connected camera. Each move is read back, since some accept one and stay still."""

import contextlib
from typing import Literal

import numpy as np
from msgspec import Struct

from edge.act.camera.lockout import Lockout
from edge.act.camera.mount import Mount
from edge.act.camera.records import Aim, Position, Refused
from edge.geometry import angle_between_deg
from edge.site import Site
from edge.site.camera import Camera

ARRIVED_DEG = 2.0
STILL_S = 1.0  # unmoved for this long, a camera has stopped
SLOW_START_S = 5.0  # some report no new position until they have stopped
LONGEST_MOVE_S = 10.0


class Move(Struct):
    sent_s: float
    start: Position
    aim: Aim | None = None  # with `goal`, only for an AbsoluteMove
    goal: Position | None = None
    arrived: bool = False


class Head:
    def __init__(self, camera: Camera, site: Site, lockout: Lockout) -> None:
        from edge.act.camera.ptz import Ptz  # zeep loads here, on the camera's own thread

        self.camera, self._height_m = camera, site.room.source_height_m
        self.ptz = Ptz(camera, lockout)
        self.position: Position | None = None
        self.move: Move | None = None  # ours, while it is under way
        self.problem: str | None = None  # with the last move
        self.at_rest = False  # at the end of our move
        self._absolute_works: bool | None = None
        self._moved_s = 0.0

    @property
    def mount(self) -> Mount:
        return Mount(self.camera, self.ptz.ranges)

    def turn(self, aim: Aim, now_s: float) -> str:
        """Start toward `aim` and say how. Raises Refused if it has no way to."""
        # Until AbsoluteMove has been seen to work, a preset goes first, so no shot waits on a test.
        preset = None if self._absolute_works else self._go_near(aim)
        if not preset or self._absolute_works is None:
            goal = self.mount.position(aim)
            try:
                self.ptz.move(goal)
            except Refused as refusal:
                self._absolute_works = False
                if not (preset := preset or self._go_near(aim)):
                    self.problem = f"{refusal}; tie presets to places with `presets_m`"
                    raise
            else:
                self._expect(now_s, aim, goal)
                return f"sent to azimuth {aim.azimuth_deg:.0f}°, elevation {aim.elevation_deg:.0f}°"
        self._expect(now_s)
        return f"sent to preset {preset}"

    def go_home(self, otherwise: Position | None, now_s: float) -> None:
        try:
            if self.camera.home_preset:
                self.ptz.go_to_preset(self.camera.home_preset)
            else:
                self.ptz.go_home()
        except Refused:
            if not otherwise:
                raise
            self.ptz.move(otherwise)
        self._expect(now_s)
        self._absolute_works = self._absolute_works or None  # it gets another chance

    def follow(
        self, position: Position | None, now_s: float
    ) -> Literal["operator", "missed"] | None:
        """Take a new reading, and say if someone else has moved it or our move has failed."""
        before, move = self.position, self.move
        if not before or not position:
            self.position, self.move = position, None
            return None
        if moved := self.mount.moved(before, position):
            self.position, self._moved_s = position, now_s
        if not move:
            return "operator" if moved else None

        if move.goal and self.mount.apart_deg(position, move.goal) < ARRIVED_DEG:
            move.arrived, self.problem = True, None
            if self.mount.apart_deg(move.start, move.goal) > 2 * ARRIVED_DEG:
                self._absolute_works = True
        elif move.arrived or now_s - move.sent_s > LONGEST_MOVE_S:
            self.move = None
            return "operator"
        self.at_rest = move.arrived and not moved
        started = move.arrived or self._moved_s > move.sent_s
        hurried = move.goal and self.camera.presets_m
        patience_s = STILL_S if started or hurried else SLOW_START_S
        if now_s - max(self._moved_s, move.sent_s) < patience_s:
            return None

        self.move, self.at_rest = None, True
        if move.arrived or not move.goal or not move.aim:
            return None
        if self._absolute_works and not self._on_the_way(move.start, position, move.goal):
            return "operator"
        self._fall_back(move.aim, self.mount.apart_deg(position, move.goal), now_s)
        return "missed"

    def _fall_back(self, aim: Aim, miss_deg: float, now_s: float) -> None:
        self.problem = f"AbsoluteMove left it {miss_deg:.0f}° from its aim"
        if miss_deg > aim.field_of_view_deg / 2:
            self._absolute_works = False
            if preset := self._go_near(aim):
                self.problem += f"; sent to preset {preset}"
                self._expect(now_s)

    def _on_the_way(self, start: Position, here: Position, goal: Position) -> bool:
        """Whether it may only have stopped short, as at an end stop that it does not advertise."""
        pan = sorted((start.pan, here.pan, goal.pan))[1]
        tilt = sorted((start.tilt, here.tilt, goal.tilt))[1]
        return self.mount.apart_deg(here, Position(pan, tilt)) < ARRIVED_DEG

    def _go_near(self, aim: Aim) -> str | None:
        """Go to the preset nearest to the line of sight, of those that the camera accepts."""

        def off_deg(name: str) -> float:
            place_m = np.array([*self.camera.presets_m[name], self._height_m])
            return angle_between_deg(place_m - self.camera.position_m, aim.direction)

        for name in sorted(self.camera.presets_m, key=off_deg):
            with contextlib.suppress(Refused):
                self.ptz.go_to_preset(name)
                return name
        return None

    def _expect(self, now_s: float, aim: Aim | None = None, goal: Position | None = None) -> None:
        self.at_rest = False
        self.move = Move(now_s, self.position, aim, goal) if self.position else None
