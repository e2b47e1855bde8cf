"""What sounds call for just now: by the hour, the panel and any test in progress."""

from pathlib import Path

from edge.act.pins import Pins
from edge.act.state import Mode
from edge.decide.rules import policy
from edge.listen.clock import WallClock
from edge.listen.modes import Modes
from edge.site import Site


class Arming:
    def __init__(
        self,
        site: Site,
        pins: Pins,
        clock: WallClock,
        state_folder: Path,
        *,
        replay: bool,
        live_contacts: bool,
    ) -> None:
        self.tests = Modes(state_folder, clock, site.rules.zone())
        self.modes: list[Mode] = []
        self.held_off: str | None = None
        self.policy = policy(site.rules)
        # A replay leaves real relays as a stopped box does: ALARM released and FAULT signalling.
        self._replay_holds = replay and not (pins.simulated or live_contacts)
        self._site, self._pins, self._clock = site, pins, clock
        self._lasting = [Mode("uncommissioned")] * (not site.commissioned)
        self._lasting += [Mode("replay")] * replay
        self._panel_selects = site.relay.panel_selects_rules
        self._panel_closed = pins.panel_closed()
        self._policy_inputs: object = None

    def update(self) -> bool:
        """Look at the clock and the panel. Returns whether the panel asks for a reset."""
        now = self._clock.now()
        self.modes = self.tests.active() + self._lasting
        names = [mode.name for mode in self.modes]
        self.held_off = next((n for n in names if n != "replay" or self._replay_holds), None)

        was_closed, self._panel_closed = self._panel_closed, self._pins.panel_closed()
        minute = now.replace(second=0, microsecond=0) if self._clock.state == "set" else None
        inputs = minute, self._panel_closed if self._panel_selects else None
        if inputs != self._policy_inputs:
            self._policy_inputs, self.policy = inputs, policy(self._site.rules, *inputs)
        # Only the edge resets, so a stuck or shorted input cannot hold the alarm off.
        return not self._panel_selects and self._panel_closed and not was_closed

    def warnings(self) -> list[str]:
        rules, state = self._site.rules, self._clock.state
        if state != "set" and (rules.opening_hours or rules.holidays) and not self._panel_selects:
            return [f"the clock is {state}, so the site is treated as always open"]
        return []
