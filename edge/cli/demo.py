"""`earshot demo`: the real pipeline, contact logic and camera logic, with no hardware."""

import argparse
import itertools
import sys
import time
from collections import deque
from datetime import datetime, timedelta

from msgspec.structs import replace

from edge.act.camera.aim import aim_at
from edge.act.camera.priority import Priorities, Target
from edge.act.camera.records import Activity, Aim, CameraStatus
from edge.act.contacts import Contacts
from edge.act.pins import Pins
from edge.formats import write_json
from edge.listen.status import Status
from edge.pipeline import Pipeline
from edge.recognise.bundle import DEFAULT
from edge.recognise.model import Model, load_model
from edge.records import NOTABLE, THREATS, Event, Levels
from edge.simulate.holdup import CUES, holdup_site, record_holdup

NOTICE = "Synthetic sounds in a simulated 20 × 15 × 3.5 m hall, through the real pipeline."
ROW = "{:>6}  {:22} {:8} {:>5}  {:>13} {:>13}  {:6}  {}"
HEADINGS = ("time", "what happened", "heard", "score", "true az, el", "measured", "relay", "camera")
BLOCK_S = 0.1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default=DEFAULT, metavar="NAME_OR_FILE")
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--json", action="store_true", help="print the events as `analyze` does")
    shown.add_argument("--serve", action="store_true", help="repeat it in the live view")


def run(arguments: argparse.Namespace) -> None:
    print(NOTICE, file=sys.stderr if arguments.json else sys.stdout, flush=True)
    show = Show(load_model(arguments.model), narrated=not arguments.json)
    if arguments.serve:
        from edge.view.server import serving

        show.site.view.port = 0
        with serving(show.site, show.status) as url:
            print(f"Open {url} to watch; Ctrl-C stops.\n\n{ROW.format(*HEADINGS)}", flush=True)
            while True:
                show.play(pause_s=BLOCK_S)
    if not arguments.json:
        print(f"\n{ROW.format(*HEADINGS)}")
    show.play()
    if arguments.json:
        write_json(((event, {}) for event in show.events.values()), sys.stdout)


class Show:
    """The box's parts, on the stream's own clock."""

    def __init__(self, model: Model, *, narrated: bool) -> None:
        self.site = site = holdup_site()
        self.events: dict[int, Event] = {}
        self._model, self._narrated = model, narrated
        self._samples = record_holdup(site.sensor)
        self._pipeline = pipeline = Pipeline(site, model, rate_hz=site.sensor.rate_hz, channels=4)
        self._contacts = Contacts(site.relay, Pins(), lambda _: None, lambda: pipeline.elapsed_s)
        self._priorities = Priorities(site.cameras[0], self._note_camera)
        self._aim: Aim | None = None
        self._camera_did = ""
        self._levels: deque[Levels] = deque(maxlen=480)
        self._began = datetime.now().astimezone()

    def play(self, pause_s: float = 0.0) -> None:
        first_s, frames = self._pipeline.elapsed_s, round(BLOCK_S * self.site.sensor.rate_hz)
        self.events = {}
        self._contacts.reset()
        self._priorities.release()
        for start in range(0, len(self._samples), frames):
            for event in self._pipeline.process(self._samples[start : start + frames]):
                self.events = {**self.events, event.id: event}  # the live view reads it meanwhile
                if event.end_s is None:
                    self._act(event, event.start_s - first_s)
            self._contacts.tick(faulty=bool(self._pipeline.health.faults))
            self._levels.extend(self._pipeline.levels())
            time.sleep(pause_s)

    def status(self) -> Status:
        camera = self.site.cameras[0]
        held = self._priorities.holding(self._pipeline.elapsed_s)
        activity: Activity = "holding" if held else "idle"
        return Status(
            site=self.site.name,
            time=self._began + timedelta(seconds=self._pipeline.elapsed_s),
            elapsed_s=self._pipeline.elapsed_s,
            model=self._model.name,
            alarm_labels=sorted(THREATS),
            contacts=dict(self._contacts.signalling),
            cameras=[CameraStatus("camera 1", True, camera.position_m, self._aim, activity)],
            levels=list(self._levels),
            events=[
                replace(event, time=self._began + timedelta(seconds=event.start_s))
                for event in self.events.values()
            ],
        )

    def _act(self, event: Event, start_s: float) -> None:
        self._contacts.publish(event)
        self._camera_did = "-"
        aim = aim_at(event, self.site.cameras[0], self.site)
        if aim and event.label in NOTABLE:
            self._priorities.offer(Target(event, aim, event.decided_s))
        if target := self._priorities.waiting:
            self._priorities.turned(target, event.decided_s)
            self._aim = aim = target.aim
            self._camera_did = (
                f"turns to {aim.azimuth_deg:.0f}°, {aim.elevation_deg:.0f}°;"
                f" {aim.field_of_view_deg:.0f}° wide"
            )
        if self._narrated:
            print(self._row(event, start_s), flush=True)

    def _note_camera(self, _: Event, what: str) -> None:
        self._camera_did = what

    def _row(self, event: Event, start_s: float) -> str:
        cue = [CUES[0], *itertools.takewhile(lambda cue: cue.start_s < start_s + 0.3, CUES)][-1]
        measured = event.azimuth_deg, event.elevation_deg
        return ROW.format(
            *(f"{start_s:.1f} s", cue.story, event.label, f"{event.score:.2f}"),
            *(
                "-" if None in b else "{:.1f}°, {:.1f}°".format(*b)
                for b in (cue.bearing_deg, measured)
            ),
            "CLOSED" if self._contacts.signalling["alarm"] else "open",
            self._camera_did,
        )
