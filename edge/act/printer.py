"""Events on standard output, as they happen. A reader that stalls or leaves delays nothing."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo

from edge.act.worker import Worker
from edge.formats import in_zone, write_json, write_table
from edge.records import Event


class Printer(Worker[Event]):
    """JSON has every report of an event. The table leaves out the last, which only adds its end."""

    def __init__(self, descriptor: int, *, json: bool, zone: tzinfo | None) -> None:
        def print_all(events: Iterator[Event]) -> None:
            # Not sys.stdout: Python cannot exit while a stalled thread holds that one's lock.
            with suppress(OSError), open(descriptor, "w", 1, "utf-8", closefd=False) as out:
                if json:
                    write_json(((event, {}) for event in events), out)
                else:
                    write_table(((in_zone(e, zone), {}) for e in events if e.end_s is None), out)

        super().__init__("printer", print_all)

    publish = Worker.put

    def faults(self) -> list[str]:
        return []
