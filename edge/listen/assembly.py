"""A listener put together from the real sensor, pins, clock and model."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge.act.output import Output
from edge.act.pins import Pins, claim_pins
from edge.act.printer import Printer
from edge.capture.alsa import import_alsaaudio
from edge.capture.feeds import Replay, SensorFeed
from edge.errors import EarshotError
from edge.journal.reader import Reader
from edge.listen.clock import WallClock
from edge.listen.listener import Listener
from edge.listen.outputs import Outputs
from edge.listen.self_test import SelfTest
from edge.listen.sensor import ModelChange, ModelSupply, SensorSource
from edge.recognise.model import load_model
from edge.recognise.verifier import Verifier
from edge.records import Recogniser
from edge.site import Site
from edge.site.paths import state_folder
from edge.update.keeper import ModelKeeper
from edge.update.verifier_file import choose_verifier


@dataclass
class OneModel:
    model: Recogniser

    def refresh(self) -> list[ModelChange]:
        return []


def sensor_listener(
    site: Site,
    feed: SensorFeed | Replay,
    models: ModelSupply,
    *,
    pins: Pins,
    clock: WallClock,
    state_folder: Path,
    verifier: Verifier | None = None,
    extra: Sequence[Output] = (),
    replay: bool = False,
    live_contacts: bool = False,
) -> Listener:
    outputs = Outputs(
        site, clock, state_folder, extra=extra, rate_hz=feed.rate_hz, channels=feed.channels
    )
    source = SensorSource(site, feed, models, outputs, verifier)
    listener = partial(Listener, site, source, outputs, pins=pins, clock=clock)
    if site.loudspeaker and not replay:
        outputs.all.insert(0, self_test := SelfTest(site, source, outputs, clock))
        return listener(screen=self_test.screen)
    return listener(replay=replay, live_contacts=live_contacts)


@contextmanager
def open_listener(
    site: Site,
    *,
    site_file: Path,
    model: str | None,
    verifier: str | None,
    recording: Path | None,
    live_contacts: bool,
    json: bool,
) -> Iterator[Listener]:
    with closing(claim_pins(site.relay)) as pins:
        replay = Replay(recording) if recording else None
        if replay:
            from edge.analysis import site_for

            site = site_for(replay.recording, site)
        else:
            import_alsaaudio()  # no amount of retrying would mend this
        listener = sensor_listener(
            site,
            replay or SensorFeed(site.sensor),
            OneModel(load_model(model)) if model else ModelKeeper(site),
            pins=pins,
            clock=WallClock(Reader(site).last_time() if site.journal else None),
            state_folder=state_folder(site_file),
            verifier=choose_verifier(verifier),
            extra=[Printer(sys.stdout.fileno(), json=json, zone=site.rules.zone())],
            replay=replay is not None,
            live_contacts=live_contacts,
        )
        with closing(listener):
            yield listener
    if replay and replay.recording.damage:
        raise EarshotError(f"{recording}: {'; '.join(replay.recording.damage)}")
