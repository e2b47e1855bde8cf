"""The listener's way into the journal. Callers only append to queues; a thread does the rest."""

import logging
import sqlite3
import threading
import time
from collections import deque
from datetime import datetime, timedelta

from edge.act.output import Outcome, Output, Picture
from edge.act.state import State
from edge.errors import EarshotError
from edge.journal.edits import extend_hold
from edge.journal.entries import STILL_HEARING, Action, Clock, Note, StoredFile
from edge.journal.files import NO_ROOM, Expiry, keep_picture
from edge.journal.minutes import MinuteMeter
from edge.journal.reader import Reader
from edge.journal.recorder import Recorder
from edge.journal.recovery import recover
from edge.journal.schema import is_damage
from edge.journal.settings import encode_settings
from edge.journal.store import Record, Store, set_aside
from edge.records import Event
from edge.site import Site

BATCH_S = 30.0  # the most that a power cut costs of routine rows
RETRY_S = 2.0
HUNG_S = 30.0
QUEUE_ROWS = 2000  # of alarms, and again of the rest, while the disk will not take them
QUEUE_PICTURES = 8
NOTE_STATE_EVERY_S = 86_400.0

log = logging.getLogger(__name__)


class JournalWriter(Output):
    """Only the audio thread may fill `pre_roll`."""

    name = "journal"

    def __init__(self, site: Site, clock: Clock, *, run: str, rate_hz: int, channels: int) -> None:
        self._reader = Reader(site)
        self._settings = settings = self._reader.settings
        self._site, self._clock, self._run = site, clock, run
        self._state, self._state_noted_s = State(), clock.monotonic()
        self._pictures: deque[tuple[Picture, Event, datetime]] = deque()
        self._alarms: deque[Record] = deque()
        self._routine: deque[Record] = deque()
        self._recent_alarms: deque[Event] = deque(maxlen=256)
        self._meter = MinuteMeter(clock, lambda minute: self._put(self._routine, minute))
        self._expiry = Expiry(settings, clock, run)
        self.recorder = Recorder(
            settings, clock, self._put_now, run=run, rate_hz=rate_hz, channels=channels
        )
        self.pre_roll = self.recorder.pre_roll  # its ring is for the pipeline to fill
        self.levels = self._meter.add
        self._short_of_room = False
        self._store: Store | None = None
        self._fault: str | None = None
        self._damage: str | None = None
        self._losses_noted = 0
        self._busy_since: float | None = None
        self._closing = False
        self._wake = threading.Event()
        self._checker: threading.Thread | None = None
        self._thread = threading.Thread(target=self._work, name="journal", daemon=True)

    def start(self) -> None:
        self._note_standing_state()
        self._thread.start()

    def wants(self, event: Event, state: State) -> bool:
        return True

    def publish(self, event: Event) -> None:
        if event.alarm:
            self._recent_alarms.append(event)
            self._put(self._alarms, event)
            self.recorder.keep_incident(event)
        else:
            self._put(self._routine, event)

    def report(self, outcome: Outcome) -> None:
        action = Action(self._clock.now(), outcome.output, outcome.action)
        alarm = self._alarm(outcome.event_id)
        name = alarm.name if alarm else f"{self._run}-{outcome.event_id}"
        self._put(self._alarms if alarm else self._routine, (name, action))

    def attach(self, picture: Picture) -> None:
        if self._settings.keep_pictures and (alarm := self._alarm(picture.event_id)):
            if len(self._pictures) < QUEUE_PICTURES:
                self._pictures.append((picture, alarm, self._clock.now()))
            else:
                self.count_dropped(1)
            self._wake.set()

    def update(self, state: State) -> None:
        self._state = state
        if self._site.boxes:
            self._meter.tick()
        if self._clock.monotonic() - self._state_noted_s > NOTE_STATE_EVERY_S:
            self._note_standing_state()

    def note(self, kind: str, text: str, lost_s: float = 0.0) -> None:
        if kind == "fault" and text in self._state.output_faults:
            text += STILL_HEARING
        self._put(self._routine, Note(self._clock.now(), self._clock.state, kind, text, lost_s))
        if kind != "gap":  # an overloaded box can have several a second
            self._wake.set()

    def record(self, duration_s: float) -> None:
        """Record an ordinary day from now on; zero stops it. This looks at the disk first."""
        was_recording = self.recording_s
        self.recorder.keep_day(duration_s)
        if duration_s or was_recording:
            text = f"recording for {timedelta(seconds=round(duration_s))}"
            self.note("audio", text if duration_s else "the recording was stopped")

    @property
    def recording_s(self) -> float:
        return self.recorder.day_left_s

    def faults(self) -> list[str]:
        since = self._busy_since
        hung = since is not None and time.monotonic() - since > HUNG_S
        fault = "the disk does not answer" if hung else self._fault
        return [f"the journal cannot be written: {fault}"] if fault else []

    def warnings(self) -> list[str]:
        return [f"an incident's audio would not be kept: {NO_ROOM}"] * self._short_of_room

    def close(self) -> None:
        self.recorder.close()
        self._meter.finish()
        self._closing = True
        self._wake.set()
        self._thread.join(5)

    def _alarm(self, event_id: int) -> Event | None:
        return next((alarm for alarm in self._recent_alarms.copy() if alarm.id == event_id), None)

    def _put(self, queue: deque[Record], record: Record) -> None:
        if len(queue) < QUEUE_ROWS:
            queue.append(record)
        else:
            self.count_dropped(1)
        if queue is self._alarms or len(queue) == QUEUE_ROWS // 4:
            self._wake.set()

    def _put_now(self, record: Record) -> None:
        # Audio with no row would be in no export, so chatter must not crowd that out either.
        self._put(self._alarms if isinstance(record, StoredFile) else self._routine, record)
        self._wake.set()

    def _work(self) -> None:
        while not self._closing:
            self._save()
            self._wake.wait(RETRY_S if self._fault else BATCH_S)
            self._wake.clear()
        self._save()
        if self._checker:
            self._checker.join(0.5)
        self._save()
        if unsaved := len(self._alarms) + len(self._routine):
            log.error("%d rows never reached the journal: %s", unsaved, self._fault)
        self._close_store()

    def _save(self) -> None:
        self._busy_since = time.monotonic()
        was_damaged = self._damage is not None
        try:
            store = self._open()
            self._drain(store)
            self._keep_pictures()
            if self._expiry.apply(store):
                self._short_of_room = self.recorder.is_short_of_room()
            while store.prune(self._settings.max_mib << 20):
                self._busy_since = time.monotonic()
                self._drain(store)
            self._fault = None
        except Exception as error:  # whatever it is, the thread must live to try again
            self.failed += 1
            self._close_store()  # a file that was read-only when opened stays so
            if is_damage(error):
                self._damage = str(error)
            if self._damage and not was_damaged:
                self._wake.set()
            else:
                self._fault = f"{self._settings.path}: {error}"
        self._busy_since = None

    def _open(self) -> Store:
        if self._damage or (self._store and not self._store.in_place()):
            self._close_store()
            self._note_standing_state()
        if self._damage:
            aside = set_aside(self._settings.path)
            text = f"the journal was damaged ({self._damage}); it is kept as {aside.name}"
            log.error("%s", text)
            self.note("journal", text)
            self._damage = None
        self._store = self._store or Store(self._settings.path, self._run)
        if not self._checker:
            self._checker = threading.Thread(target=self._check, args=[self._store], daemon=True)
            self._checker.start()
        return self._store

    def _note_standing_state(self) -> None:
        """Repeats the settings and faults, since the file may be new or their notes pruned."""
        self._state_noted_s = self._clock.monotonic()
        settings = Note(
            self._clock.now(), self._clock.state, "settings", encode_settings(self._site)
        )
        self._put(self._alarms, settings)  # so that no alarm is on the disk without them
        for fault in self._state.faults:
            self.note("fault", fault)

    def _keep_pictures(self) -> None:
        while self._pictures:
            picture, alarm, taken = self._pictures.popleft()
            try:
                self._put_now(file := keep_picture(self._settings, picture, alarm, taken))
                self.note("audio", f"kept {file.file}, SHA-256 {file.sha256}")
            except (EarshotError, OSError) as error:
                self.note("audio", f"the picture of {alarm.name} was not kept: {error}")

    def _drain(self, store: Store) -> None:
        for queue in (self._alarms, self._routine):
            store.write(records := list(queue.copy()))
            for _ in records:
                queue.popleft()
            for record in records:
                if isinstance(record, StoredFile):
                    extend_hold(self._reader, record)
        if lost := self.dropped - self._losses_noted:
            self._losses_noted += lost
            self.note("journal", f"{lost} rows were lost while the journal could not be written")

    def _close_store(self) -> None:
        if self._store:
            self._store.close()
        self._store = None

    def _check(self, store: Store) -> None:
        try:
            for record in recover(self._settings, self._clock, self._run):
                self._put_now(record)
        except (sqlite3.Error, OSError) as error:  # the writer will meet any other trouble itself
            if is_damage(error) and store.in_place():
                self._damage = str(error)
                self._wake.set()
