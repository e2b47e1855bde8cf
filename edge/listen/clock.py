"""The box's one wall clock: in order, and honest about when it cannot be trusted."""

import math
import threading
import time
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path

from edge.act.state import ClockState

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
STEP_S = 2.0
STEPPED_FOR_S = 60.0
LONGEST_CATCH_UP_S = 86_400.0
RTC = "sys/class/rtc/rtc0"
LEAST_BATTERY_UV = 2_000_000  # a lithium-manganese cell is empty at 2 V
EARLIEST_S = datetime(2025, 1, 1, tzinfo=timezone.utc).timestamp()


def clock_is_set(root: Path = Path("/")) -> bool:
    """Whether the network or a battery clock vouches for the time.

    A likely date proves nothing: a Pi with neither starts from when it was last switched off.
    """
    try:
        if (root / "run/systemd/timesync/synchronized").exists():
            return True
        battery_s = int((root / RTC / "since_epoch").read_text())
        # A Pi 5's clock runs with no battery, and then loses the time at the first power cut.
        voltage = root / RTC / "battery_voltage"
        if voltage.exists() and int(voltage.read_text()) < LEAST_BATTERY_UV:
            return False
    except (OSError, ValueError):
        return False
    return battery_s > EARLIEST_S and abs(battery_s - time.time()) < 300


def battery_advice(root: Path = Path("/")) -> str | None:
    """For a Pi 5, which leaves its clock's battery to run flat unless told to charge it."""
    try:
        if int((root / RTC / "charging_voltage").read_text()):
            return None
    except (OSError, ValueError):
        return None
    return (
        "the clock's battery is not being charged; for the maker's rechargeable one, add"
        " `dtparam=rtc_bbat_vchg=3000000` to config.txt"
    )


class WallClock:
    """`floor` is the last time on record, from which an unset clock counts on."""

    def __init__(
        self,
        floor: datetime | None = None,
        *,
        time: Callable[[], float] = time.time,
        monotonic: Callable[[], float] = time.monotonic,
        is_set: Callable[[], bool] = clock_is_set,
    ) -> None:
        self.monotonic = monotonic
        self.boot = BOOT_ID.read_text().strip()  # monotonic times compare only within one boot
        self.state: ClockState = "set"
        self._time, self._is_set = time, is_set
        self._vouched = is_set()
        self._told_s = floor.timestamp() if floor else -math.inf
        self._stamped_s, self._told_at_s = self._told_s, monotonic()
        self._offset_s = time() - monotonic()
        self._stepped_at_s = -math.inf
        self._lock = threading.Lock()
        self.now()

    def verify(self) -> None:
        """Look for a source again. A battery clock is slow to read, so not on the audio thread."""
        self._vouched = self._is_set()

    def stamp(self) -> tuple[datetime, ClockState]:
        """For an event. One that falls before the last is marked, however long ago the step was."""
        now = self.now()
        backward, self._stamped_s = now.timestamp() < self._stamped_s, now.timestamp()
        return now, "stepped" if backward and self.state == "set" else self.state

    def now(self) -> datetime:
        with self._lock:
            system_s, at_s = self._time(), self.monotonic()
            if abs(system_s - at_s - self._offset_s) > STEP_S:
                self._stepped_at_s = at_s
            self._offset_s = system_s - at_s
            is_set = self._vouched and system_s > EARLIEST_S
            # Rather than go back, run at half speed until a set clock has caught up.
            onward_s = self._told_s + (at_s - self._told_at_s) * (0.5 if is_set else 1.0)
            if is_set and onward_s - system_s > LONGEST_CATCH_UP_S:
                onward_s, self._stepped_at_s = system_s, at_s
            self._told_s, self._told_at_s = max(system_s, onward_s), at_s
            stepped = at_s - self._stepped_at_s < STEPPED_FOR_S or onward_s - system_s > STEP_S
            self.state = "unset" if not is_set else "stepped" if stepped else "set"
            return datetime.fromtimestamp(self._told_s, timezone.utc)
