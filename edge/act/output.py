"""What the listener asks of every output."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import Struct

from edge.act.state import State
from edge.records import Event

AnOutput = TypeVar("AnOutput", bound="Output")

_counting = threading.Lock()


class Outcome(Struct, frozen=True):
    """What one output did about one event."""

    event_id: int
    output: str  # such as "alarm contact" or "camera 1"
    action: str  # such as "signalled" or "held on the gunshot"
    done: bool = True  # false if it failed, gave way, or is still waiting


class Picture(Struct, frozen=True):
    """What a camera saw once it had turned to an event."""

    event_id: int
    camera: str
    jpeg: bytes


Report = Callable[[Outcome | Picture], None]  # to every output; any thread may call it


class Output:
    """Override what the output needs. Making one must not touch the network or a secret.

    Only `check`, `start` and `close` may block. The rest are called from several threads, the
    audio's among them. A method that raises is counted, and is a fault for a minute.
    """

    name = ""  # unique in a site
    destinations: Sequence[str] = ()  # each reports an Outcome for an alarm that it is given
    dropped = 0  # messages that it had no room for
    failed = 0  # attempts to deliver that went wrong

    def check(self) -> str:
        """Try it without raising an alarm, for `earshot check`, which never calls `start`.

        Returns what was found, if there is anything to try. Raises EarshotError with advice.
        """
        return ""

    def start(self) -> None:
        """Read secrets and start threads. If it raises, that is a fault, and it is called again."""

    def wants(self, event: Event, state: State) -> bool:
        """Whether to `publish` the event to this output."""
        return event.alarm or event.unusual or event.label in state.notify_labels

    def publish(self, event: Event) -> None:
        """Take a new, upgraded or ended event."""

    def update(self, state: State) -> None:
        """Take the listener's state: before any event, when it changes, and every ten seconds."""

    def report(self, outcome: Outcome) -> None:
        """Take what any output did."""

    def attach(self, picture: Picture) -> None:
        """Take a camera's picture."""

    def note(self, kind: str, text: str) -> None:
        """Take a line for the record about the box itself."""

    def faults(self) -> list[str]:
        """Why FAULT should signal."""
        return []

    def warnings(self) -> list[str]:
        return []

    def close(self) -> None:
        """Stop within a second or two. It is called only after `start`, and may be called again."""

    def count_dropped(self, messages: int) -> None:
        """The audio's thread and the output's own may both drop messages at once."""
        with _counting:
            self.dropped += messages

    def __enter__(self: AnOutput) -> AnOutput:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
