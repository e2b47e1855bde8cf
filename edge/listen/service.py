"""The listener as a process: its threads, its socket, and systemd's watchdog."""

import gc
import logging
import os
import queue
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path

from edge.errors import EarshotError
from edge.journal import edits
from edge.listen import status as messages
from edge.listen.control import ControlSocket
from edge.listen.listener import Listener
from edge.listen.status import Request, Status
from edge.site import Site, load_site
from edge.site.paths import socket_path

log = logging.getLogger(__name__)

TICK_S = 0.5
MAINTAIN_S = 10.0
STOP_S = 3.0
START_S = 25.0

Opener = Callable[[Site], AbstractContextManager[Listener]]


class Service:
    """The source has one thread and work on the disk another, so neither can hold up `tick`."""

    def __init__(self, site_file: Path, open_listener: Opener) -> None:
        self._site_file, self._open = site_file, open_listener
        self._site = load_site(site_file)
        # None asks for a tick at once, a Future for a reload, and an exception for the end.
        self._inbox: queue.SimpleQueue[Future[None] | BaseException | None] = queue.SimpleQueue()
        self._listener: Listener | None = None
        self._started = threading.Event()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._inbox.put(EOFError())

    def run(self) -> None:
        with ExitStack() as held:
            try:
                held.callback(ControlSocket(socket_path(self._site_file), self._handle).close)
            except OSError as error:  # alarms must not need the disk
                log.warning(
                    "no control socket, so no `earshot status` and no test modes: %s", error
                )
            session = held.enter_context(ExitStack())
            listener = session.enter_context(self._listening(self._site))
            while reload := self._tick(listener):
                session.close()
                del listener
                gc.collect()  # or its rings would stay beside the next one's
                notify("WATCHDOG=1")
                listener = self._reopen(session, reload)
            notify("STOPPING=1")

    def _tick(self, listener: Listener) -> Future[None] | None:
        """Until asked to stop, or to reload."""
        reads, news = 0, "READY=1\nWATCHDOG=1"
        while True:
            try:
                message = self._inbox.get(timeout=TICK_S)
            except queue.Empty:
                message = None
            if isinstance(message, EOFError):
                return None
            if isinstance(message, BaseException):
                raise message
            if message:
                return message
            listener.tick()
            if listener.reads != reads and notify(news):
                if not reads and listener.source.health().listening:
                    log.info("listening")
                reads, news = listener.reads, "WATCHDOG=1"

    def _reopen(self, session: ExitStack, reload: Future[None]) -> Listener:
        try:
            site = load_site(self._site_file)
            listener = session.enter_context(self._listening(site))
        except EarshotError as error:
            listener = session.enter_context(self._listening(self._site))
            reload.set_exception(EarshotError(f"{error}; the old settings stay in force"))
        else:
            self._site = site
            reload.set_result(None)
        return listener

    @contextmanager
    def _listening(self, site: Site) -> Iterator[Listener]:
        with self._open(site) as listener:
            gc.collect()  # garbage that is frozen stays for good
            gc.freeze()  # a full collection over numba's objects would hold up an alarm
            ending = threading.Event()
            reader = threading.Thread(target=self._hear, args=[listener, ending], daemon=True)
            reader.start()
            threading.Thread(target=_maintain, args=[listener, ending], daemon=True).start()
            self._listener = listener
            self._started.set()
            try:
                yield listener
            finally:
                self._started.clear()
                self._listener = None
                listener.contacts.close()
                ending.set()
                reader.join(STOP_S)
                gc.unfreeze()

    def _hear(self, listener: Listener, ending: threading.Event) -> None:
        try:
            with suppress(EOFError):
                while not ending.is_set():
                    if listener.hear():
                        self._inbox.put(None)
            listener.act(listener.source.finish())
            if not ending.is_set():
                self.stop()
        except BaseException as error:
            self._inbox.put(error)
        finally:
            listener.source.close()

    def _handle(self, request: Request) -> object:
        if isinstance(request, edits.Edit):
            if not self._site.view.reviewers:
                raise EarshotError("the listener knows of no reviewers; run `earshot reload`")
            return edits.apply(request, self._site, self._site_file)
        if isinstance(request, messages.GetStatus):
            if listener := self._listener:
                return listener.status()
            now = datetime.now(timezone.utc)
            return Status(site=self._site.name, time=now, listening=False, faults=["starting"])
        if isinstance(request, messages.ReloadSite):
            self._reload()
            return None
        return self._once_started().answer(request)

    def _once_started(self) -> Listener:
        self._started.wait(START_S)
        if not (listener := self._listener):
            raise EarshotError("the listener is still starting; try again")
        return listener

    def _reload(self) -> None:
        """It keeps no reference to the old listener, whose memory the new one needs."""
        load_site(self._site_file)  # refuse a bad file before anything stops
        signalling = self._once_started().contacts.signalling
        if signalling["alarm"] or signalling["confirmed"]:
            raise EarshotError("an alarm is signalling; the new site file is not in force yet")
        reloaded: Future[None] = Future()
        self._inbox.put(reloaded)
        reloaded.result()


def _maintain(listener: Listener, ending: threading.Event) -> None:
    while not ending.is_set():
        try:
            listener.maintain()
        except (EarshotError, OSError) as error:  # it is tried again
            log.warning("%s", error)
        ending.wait(MAINTAIN_S)


def notify(news: str) -> bool:
    """sd_notify(3), but it never waits. False means that systemd has yet to be told."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        address = "\0" + address[1:] if address.startswith("@") else address
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.sendto(news.encode(), socket.MSG_DONTWAIT, address)
        except OSError:  # its queue can be full at boot
            return False
    return True
