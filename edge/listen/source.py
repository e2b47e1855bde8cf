"""Where a listener's events come from: a sensor, or for a hub the boxes."""

from msgspec import Struct

from edge.decide.confirmation import Confirmation
from edge.decide.rules import Policy
from edge.errors import EarshotError
from edge.listen.status import Request, Status
from edge.records import Event


class SourceHealth(Struct, frozen=True):
    listening: bool  # FAULT signals while it is not
    faults: list[str] = []
    warnings: list[str] = []
    model: str = ""


class Source:
    """One thread calls `read`, `finish` and `close`. Others call the rest."""

    confirmation: Confirmation  # the listener clears it, and refills it after a restart

    @property
    def elapsed_s(self) -> float:
        """Now, on the scale of `Event.start_s`."""
        raise NotImplementedError

    def read(self) -> list[Event]:
        """Wait a second or two at most for new, upgraded and ended events. EOFError is the end.

        The listener names them, and times those with no `time`. One marked `test` moves no contact.
        """
        raise NotImplementedError

    def health(self) -> SourceHealth:
        """Never blocks, even while `read` hangs."""
        raise NotImplementedError

    def follow(self, policy: Policy) -> None:
        """Take the rules in force."""

    def describe(self, status: Status) -> Status:
        """Fill in the fields that only this source knows."""
        return status

    def answer(self, request: Request) -> object:
        """Serve a request that is not the listener's own."""
        raise EarshotError("only a box with a sensor can do that")

    def maintain(self) -> None:
        """Called every few seconds, for work that may wait on the disk."""

    def finish(self) -> list[Event]:
        """Decide and end every open event."""
        return []

    def close(self) -> None:
        pass
