"""The listener's status in Prometheus's format. The view serves it, so a dead listener shows."""

import re
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edge.listen.status import Status
from edge.records import LABELS


def metrics(status: Status | None) -> bytes:
    """`status` is None if the listener does not answer."""
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status))
    return generate_latest(registry)


class _StatusCollector(Collector):
    def __init__(self, status: Status | None) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        yield _metric("up", "Whether the listener answers.", self._status is not None)
        if status := self._status:
            yield from _health(status)
            yield from _counts(status)


def _health(status: Status) -> Iterator[Metric]:
    identity = {"site": status.site, "release": status.version, "model": status.model}
    info = GaugeMetricFamily("earshot_info", "Its name, release and model.", labels=[*identity])
    info.add_metric([*identity.values()], 1)
    yield info
    states = {state: status.health == state for state in ("ok", "warning", "fault")}
    yield _metric("health", "1 for its present health.", states, "state")
    yield _metric("listening", "Whether sound, or the broker, reaches it.", status.listening)
    yield _metric("armed", "Whether an alarm would signal.", not status.modes)
    yield _metric("faults", "How many faults `earshot status` lists.", len(status.faults))
    yield _metric("warnings", "How many warnings it lists.", len(status.warnings))
    yield _metric("clock_set", "Whether its time can be trusted.", status.clock == "set")
    contacts = {contact: status.contacts[contact] for contact in status.wired}
    yield _metric("signalling", "Whether each wired contact signals.", contacts, "contact")
    if status.listening and status.levels:
        median = sorted(span.level_dbfs for span in status.levels)[len(status.levels) // 2]
        yield _metric("level_dbfs", "The median level of the last minute.", median)
    if model := re.match(r"(.+?) (\d+)\b", status.model):
        yield _metric("model_version", "The model's version.", {model[1]: int(model[2])}, "model")
    if status.boxes:
        boxes = {box.name: box.state == "ok" for box in status.boxes}
        yield _metric("box_ok", "Whether each of a hub's boxes is armed and well.", boxes, "box")


def _counts(status: Status) -> Iterator[Metric]:
    totals, outputs = status.totals, status.outputs
    labels: dict[str, float] = {label: totals.labels.get(label, 0) for label in LABELS}
    yield _metric("events_total", "Sounds heard, tests aside.", labels, "label")
    yield _metric("alarms_total", "Those that called for ALARM.", totals.alarms)
    yield _metric("confirmed_total", "Those that called for CONFIRMED.", totals.confirmed)
    yield _metric("gaps_total", "Breaks in the audio.", status.gaps)
    for name, meaning in {
        "published": "Reports of events given to each output.",
        "failed": "Each output's failed attempts.",
        "dropped": "Messages that each output had no room for.",
    }.items():
        counts = {output.name: getattr(output, name) for output in outputs}
        yield _metric(f"output_{name}_total", meaning, counts, "output")


def _metric(name: str, meaning: str, value: float | Mapping[str, float], label: str = "") -> Metric:
    family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    if not isinstance(value, Mapping):
        return family(f"earshot_{name}", meaning, value)
    metric = family(f"earshot_{name}", meaning, labels=[label])
    for key, each in value.items():
        metric.add_metric([key], each)
    return metric
