"""`earshot demo`: the real pipeline, merge, contact logic and camera logic, with no hardware."""

import argparse
import math
import sys
import time
from collections import deque
from datetime import datetime, timedelta

from msgspec.structs import replace

from edge.act.camera.aim import aim_at
from edge.act.camera.priority import AimedEvent, Priorities
from edge.act.camera.records import Activity, Aim, CameraStatus
from edge.act.contacts import Contacts
from edge.act.output import Outcome
from edge.act.pins import Pins
from edge.formats import write_json
from edge.hub.merge import Merge
from edge.listen.status import BoxStatus, StandingAlarm, Status
from edge.pipeline import Pipeline
from edge.recognise.bundle import DEFAULT
from edge.recognise.model import Model, load_model
from edge.records import NOTABLE, THREATS, Event, Levels
from edge.simulate import holdup

NOTICE = "Synthetic sounds in a simulated {}, through the real pipeline."
ROW = "{:>6}  {:22} {:8} {:>5}  {:11} {:>6}  {:9}  {}"
HEADINGS = ("time", "what happened", "heard", "score", "where", "out by", "signals", "camera")
BLOCK_S = 0.1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default=DEFAULT, metavar="NAME_OR_FILE")
    parser.add_argument("--building", action="store_true", help="three sensors, and their hub")
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--json", action="store_true", help="print the events as `analyze` does")
    shown.add_argument("--serve", action="store_true", help="repeat it in the live view")


def run(arguments: argparse.Namespace) -> None:
    scene = "building with three sensors" if arguments.building else "20 × 15 × 3.5 m hall"
    print(NOTICE.format(scene), file=sys.stderr if arguments.json else sys.stdout, flush=True)
    show = Show(load_model(arguments.model), arguments.building, narrated=not arguments.json)
    if arguments.serve:
        from edge.view.server import serving

        show.site.view.port = 0
        with serving(show.site, show.status) as url:
            print(f"Open {url} to watch; Ctrl-C stops.", flush=True)
            while True:
                show.play(pause_s=BLOCK_S)
    show.play()
    if arguments.json:
        write_json(((event, {}) for event in show.events.values()), sys.stdout)


class Show:
    """The parts of a box, or of a hub and its boxes, on the stream's own clock."""

    def __init__(self, model: Model, building: bool, *, narrated: bool) -> None:
        self.site = site = holdup.building_site() if building else holdup.holdup_site()
        self.events: dict[int, Event] = {}
        self._model, self._narrated = model, narrated
        self._cues = holdup.BUILDING_CUES if building else holdup.CUES
        self._merge = Merge(site) if building else None
        heard = [holdup.record_in_building(box) for box in site.boxes]
        heard = heard or [(site, holdup.record_holdup(site.sensor))]
        self._rate_hz = site.sensor.rate_hz
        self._recordings = [samples for _, samples in heard]
        self._pipelines = [Pipeline(s, model, rate_hz=self._rate_hz, channels=4) for s, _ in heard]
        self._contacts = Contacts(site.relay, Pins(), lambda _: None, lambda: self._now_s)
        self._priorities = Priorities(site.cameras[0], self._note_camera)
        self._aim: Aim | None = None
        self._camera_did: dict[int, str] = {}
        self._levels: deque[Levels] = deque(maxlen=480)
        self._began, self._round_s = datetime.now().astimezone(), 0.0
        self._notices: list[str] = []

    @property
    def _now_s(self) -> float:
        return self._pipelines[0].elapsed_s

    def play(self, pause_s: float = 0.0) -> None:
        if self._now_s:
            self._start_again()
        self._say("\n" + ROW.format(*HEADINGS))
        frames = round(BLOCK_S * self._rate_hz)
        for start in range(0, len(self._recordings[0]), frames):
            for event in self._hear(slice(start, start + frames)):
                self._act(event)
            self._contacts.tick(faulty=any(pipeline.health.faults for pipeline in self._pipelines))
            self._levels.extend([] if self._merge else self._pipelines[0].levels())
            time.sleep(pause_s)
        for event in self._merge.updates(math.inf) if self._merge else []:
            self._act(event)

    def status(self) -> Status:
        camera = self.site.cameras[0]
        activity: Activity = "holding" if self._priorities.holding(self._now_s) else "idle"
        events = [
            replace(e, name=f"demo-{e.id}", time=self._began + timedelta(seconds=e.start_s))
            for e in self.events.values()
        ]
        alarms = [event.name for event in events if event.alarm]
        return Status(
            site=self.site.name,
            time=self._began + timedelta(seconds=self._now_s),
            elapsed_s=self._now_s,
            warnings=self._notices,
            model=self._model.name,
            alarm_labels=sorted(THREATS),
            alarm=StandingAlarm(any(e.confirmed for e in events), alarms) if alarms else None,
            contacts=dict(self._contacts.signalling),
            wired=list(self._contacts.signalling),
            cameras=[CameraStatus("camera 1", True, camera.position_m, self._aim, activity)],
            boxes=[BoxStatus(box.name, "ok", "is listening") for box in self.site.boxes],
            levels=list(self._levels),
            events=events,
        )

    def _start_again(self) -> None:
        self._round_s, self.events, self._camera_did = self._now_s, {}, {}
        at = self._began + timedelta(seconds=self._now_s)
        self._notices = [f"the demo started again at {at:%H:%M:%S}, and cleared its alarms"]
        self._say("\nThe demo starts again.")
        self._contacts.reset()
        self._priorities.release()
        for pipeline in self._pipelines:
            pipeline.confirmation.forget()
        if self._merge:
            self._merge.confirmation.forget()

    def _hear(self, span: slice) -> list[Event]:
        pairs = zip(self._pipelines, self._recordings, strict=True)
        heard = [pipeline.process(samples[span]) for pipeline, samples in pairs]
        if not self._merge:
            return heard[0]
        for box, events in zip(self.site.boxes, heard, strict=True):
            for event in events:
                self._merge.add(box, event, self._now_s)
        return self._merge.updates(self._now_s)

    def _act(self, event: Event) -> None:
        self.events = {**self.events, event.id: event}  # the live view reads it meanwhile
        self._contacts.publish(event)
        if event.end_s is not None:
            self._say(self._row(event))
            return
        aim = aim_at(event, self.site.cameras[0], self.site)
        if aim and event.label in NOTABLE:
            self._priorities.offer(AimedEvent(event, aim, event.decided_s))
        if target := self._priorities.waiting:
            self._priorities.turned(target, event.decided_s)
            self._aim = aim = target.aim
            where = f"{aim.azimuth_deg:.0f}°, {aim.elevation_deg:.0f}°"
            self._priorities.tell(event, f"turns to {where}; {aim.field_of_view_deg:.0f}° wide")

    def _note_camera(self, outcome: Outcome) -> None:
        self._camera_did[outcome.event_id] = outcome.action

    def _say(self, line: str) -> None:
        if self._narrated:
            print(line, flush=True)

    def _row(self, event: Event) -> str:
        start_s = event.start_s - self._round_s
        cue = [self._cues[0], *(cue for cue in self._cues if cue.start_s < start_s + 0.3)][-1]
        out = f"{math.dist(event.position_m, cue.source_m[:2]):.1f} m" if event.position_m else "-"
        return ROW.format(
            *(f"{start_s:.1f} s", cue.story, event.label, f"{event.score:.2f}"),
            *(event.zone or event.room or "-", out),
            "CONFIRMED" if event.confirmed else "ALARM" if event.alarm else "-",
            self._camera_did.get(event.id, "-"),
        ) + f" (heard by {', '.join(event.heard_by)})" * bool(event.heard_by)
