"""The listener's socket. Its group may watch and review; only its own user or root may do more."""

import fcntl
import os
import socket
import struct
import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import msgspec

from edge.errors import EarshotError
from edge.listen.client import short_address
from edge.listen.status import Privileged, Request

LONGEST_REQUEST = 1 << 18  # the checksums of a long incident, to be signed
MOST_CALLERS = 16
PATIENCE_S = 5.0
RETRY_S = 0.5

# Returns the answer; or a generator of the answer and then of the bytes that follow it.
Handler = Callable[[Request], object]


class ControlSocket:
    """Serves on threads of its own. Raises OSError if the socket cannot be made."""

    def __init__(self, path: Path, handle: Handler) -> None:
        self._handle = handle
        self._slots = threading.Semaphore(MOST_CALLERS)
        self._closed = threading.Event()
        with ExitStack() as held:
            path.parent.mkdir(exist_ok=True)
            folder = os.open(path.parent, os.O_RDONLY)
            held.callback(os.close, folder)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise EarshotError("a listener is already running for this site") from None
            self._socket = held.enter_context(socket.socket(socket.AF_UNIX))
            path.unlink(missing_ok=True)  # a killed listener's
            with short_address(path) as address:
                self._socket.bind(address)
            held.callback(path.unlink, missing_ok=True)
            path.chmod(0o660)  # nobody can connect before `listen`
            self._socket.listen()
            held.callback(self._socket.shutdown, socket.SHUT_RDWR)  # wakes `accept`
            self._held = held.pop_all()
        threading.Thread(target=self._accept, name="control", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError):
            self._held.close()

    def _accept(self) -> None:
        while self._slots.acquire():
            try:
                link, _ = self._socket.accept()
                threading.Thread(target=self._serve, args=[link], daemon=True).start()
            except (OSError, RuntimeError):  # out of descriptors or threads, for now; or closed
                self._slots.release()
                if self._closed.wait(RETRY_S):
                    return

    def _serve(self, link: socket.socket) -> None:
        with suppress(OSError), link:  # a caller may hang up at any time
            link.settimeout(PATIENCE_S)
            try:
                self._answer(link)
            except (EarshotError, msgspec.DecodeError) as error:
                link.sendall(msgspec.json.encode({"error": str(error)}) + b"\n")
            finally:
                self._slots.release()

    def _answer(self, link: socket.socket) -> None:
        with link.makefile("rb") as stream:
            request: Request = msgspec.json.decode(stream.readline(LONGEST_REQUEST), type=Request)
        if isinstance(request, Privileged) and caller(link) not in (0, os.geteuid()):
            raise EarshotError("only the listener's own user or root may do that; use sudo")
        answer = self._handle(request)
        if isinstance(answer, Generator):
            with closing(answer):
                link.sendall(msgspec.json.encode({"answer": next(answer)}) + b"\n")
                for data in answer:
                    link.sendall(data)
        else:
            link.sendall(msgspec.json.encode({"answer": answer}) + b"\n")


def caller(link: socket.socket) -> int:
    """The user at the other end, on the kernel's word."""
    return struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
