"""Where the pipeline's CPU time goes."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

from edge.analysis import events_in
from edge.capture.downmix import Downmix
from edge.capture.health import SensorHealth
from edge.detect.detector import Detector
from edge.locate import Locator
from edge.pipeline import Pipeline
from edge.recognise.model import Model, Network
from edge.recognise.novelty import Novelty
from edge.site import load_site

STAGES = {
    "downmix": (Downmix, "follow"),
    "beam": (Downmix, "read"),
    "sensor health": (SensorHealth, "inspect"),
    "detect": (Detector, "hear"),
    "locate": (Locator, "locate"),
    "features": (Model, "logits"),
    "network": (Network, "logits"),
    "novelty": (Novelty, "is_unusual"),
    "rings, levels and decisions": (Pipeline, "process"),
}


def stage_costs_ns(paths: list[Path], model: Model) -> Counter[str]:
    """Each stage's own time, without that of the stages which it calls."""
    costs: Counter[str] = Counter()
    callers: list[str] = []

    def timed(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            callers.append(name)
            began = time.thread_time_ns()
            result = method(*arguments, **options)
            spent = time.thread_time_ns() - began
            costs[callers.pop()] += spent
            if callers:
                costs[callers[-1]] -= spent
            return result

        return call

    with ExitStack() as patches:
        for name, (owner, method) in STAGES.items():
            patches.enter_context(patch.object(owner, method, timed(name, getattr(owner, method))))
        for path in paths:
            list(events_in(path, load_site(path.with_suffix(".toml")), model))
    return costs
