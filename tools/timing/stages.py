"""Where the pipeline's CPU time goes."""

import signal
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable
from types import FrameType

SAMPLE_S = 0.001


def costs_by_module_s(work: Callable[[], object]) -> Counter[str]:
    """By sampling. A library's or a kernel's time goes to the module of ours that called it."""
    costs_s: defaultdict[str, float] = defaultdict(float)
    last_s = time.process_time()

    def sample(_: int, frame: FrameType | None) -> None:
        nonlocal last_s
        modules = (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
        module = next((name for name in modules if name.startswith("edge.")), "other")
        costs_s[module] += time.process_time() - last_s
        last_s = time.process_time()

    before = signal.signal(signal.SIGPROF, sample)
    signal.setitimer(signal.ITIMER_PROF, SAMPLE_S, SAMPLE_S)
    try:
        work()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
    return Counter(costs_s)
