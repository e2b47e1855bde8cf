"""Events on standard output, as they happen. A reader that stalls or leaves delays nothing."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo

from edge.act.output import Output
from edge.act.state import State
from edge.act.worker import Worker
from edge.formats import in_zone, write_json, write_table
from edge.records import Event


class Printer(Output):
    """JSON has every report of an event. The table leaves out the last, which only adds its end."""

    name = "printer"

    def __init__(self, descriptor: int, *, json: bool, zone: tzinfo | None) -> None:
        self._descriptor, self._json, self._zone = descriptor, json, zone
        self._worker = Worker(self.name, self._print)

    def start(self) -> None:
        self._worker.start()

    def wants(self, event: Event, state: State) -> bool:
        return self._json or event.end_s is None

    def publish(self, event: Event) -> None:
        self.count_dropped(not self._worker.put(event))

    def close(self) -> None:
        self._worker.close()

    def _print(self, events: Iterator[Event]) -> None:
        # Not sys.stdout: Python cannot exit while a stalled thread holds that one's lock.
        with suppress(OSError), open(self._descriptor, "w", 1, "utf-8", closefd=False) as out:
            if self._json:
                write_json(((event, {}) for event in events), out)
            else:
                write_table(((in_zone(event, self._zone), {}) for event in events), out)
