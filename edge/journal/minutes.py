"""Sums up eight levels a second as one row a minute."""

import math
from collections.abc import Callable
from datetime import timedelta

from edge.journal.entries import Clock, Minute
from edge.records import Levels

SPAN_S = 0.125


class MinuteMeter:
    def __init__(self, clock: Clock, save: Callable[[Minute], None]) -> None:
        self._clock, self._save = clock, save
        self._spans: list[Levels] = []
        self._ticked_s: float | None = None

    def add(self, spans: list[Levels]) -> None:
        """The last of them has just ended."""
        for span in spans:
            if self._spans and span.start_s >= self._spans[0].start_s + 60:
                self.finish()
            if not self._spans:
                age = timedelta(seconds=spans[-1].start_s + SPAN_S - span.start_s)
                self._began = self._clock.now() - age, self._clock.state
            self._spans.append(span)

    def tick(self) -> None:
        """For a hub, which has no levels: its rows say only that it was running."""
        if self._ticked_s is None or self._clock.monotonic() - self._ticked_s >= 50:
            self.finish()
            self._ticked_s = self._clock.monotonic()
            self._began = self._clock.now(), self._clock.state

    def finish(self) -> None:
        if self._ticked_s is not None:
            self._save(Minute(*self._began, self._clock.monotonic() - self._ticked_s))
        spans, self._spans = self._spans, []
        if spans:
            power = sum(10 ** (span.level_dbfs / 10) for span in spans) / len(spans)
            minute = Minute(
                *self._began,
                heard_s=len(spans) * SPAN_S,
                mean_dbfs=10 * math.log10(power),
                peak_dbfs=max(span.level_dbfs for span in spans),
                threshold_dbfs=spans[-1].threshold_dbfs,
                peak_valley_threshold_db=spans[-1].peak_valley_threshold_db,
            )
            self._save(minute)
