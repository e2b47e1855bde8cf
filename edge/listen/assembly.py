"""A listener put together from the real sensor, pins, clock and model."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge.act.pins import claim_pins
from edge.act.printer import Printer
from edge.capture.alsa import import_alsaaudio
from edge.capture.feeds import Replay, SensorFeed
from edge.errors import EarshotError
from edge.journal.reader import Reader
from edge.listen.clock import WallClock
from edge.listen.lean import shed_start_up
from edge.listen.listener import Listener
from edge.listen.service import Models
from edge.recognise.model import load_model
from edge.records import Recogniser
from edge.site import Site
from edge.site.paths import state_folder
from edge.update.keeper import ModelKeeper
from edge.update.store import Change


@dataclass
class OneModel:
    model: Recogniser

    def refresh(self) -> list[Change]:
        return []


@contextmanager
def open_listener(
    site: Site,
    *,
    site_file: Path,
    model: str | None,
    recording: Path | None,
    live_contacts: bool,
    json: bool,
) -> Iterator[tuple[Listener, Models]]:
    with closing(claim_pins(site.relay)) as pins:
        replay = Replay(recording) if recording else None
        if replay:
            from edge.analysis import site_for

            site = site_for(replay.recording, site)
        else:
            import_alsaaudio()  # no amount of retrying would mend this
        models = OneModel(load_model(model)) if model else ModelKeeper(site)
        listener = Listener(
            site,
            replay or SensorFeed(site.sensor),
            models.model,
            pins=pins,
            clock=WallClock(Reader(site).last_time() if site.journal else None),
            state_folder=state_folder(site_file),
            replay=replay is not None,
            live_contacts=live_contacts,
            printer=Printer(sys.stdout.fileno(), json=json, zone=site.rules.zone()),
        )
        shed_start_up()
        with closing(listener):
            yield listener, models
    if replay and replay.recording.damage:
        raise EarshotError(f"{recording}: {'; '.join(replay.recording.damage)}")
