"""The time from audio to relay in a real listener, on a simulated card and mock pins."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge.errors import EarshotError
from edge.simulate.sounds import gunshot
from tests.rigs.alsa import CardSensor
from tests.rigs.broker import Mosquitto, free_port
from tests.rigs.camera import independent_camera
from tests.rigs.listener import wait_for
from tests.rigs.process import Process, Scenes
from tests.rigs.receivers import alarm_centre, hung_port, mail_server, web_server

LEAD_S, APART_S = 3, 2  # shots are far enough apart for the relay to be released between them
JOURNAL = '[journal]\npath = "disk/events.db"\nkeep_incident_audio = true\n'
CAMERA = '[[camera]]\nhost = "127.0.0.1"\nport = {}\n'
RECEIVER = '[[receiver]]\nhost = "127.0.0.1"\nport = {}\naccount = "1234"\n'
PEOPLE = '[[webhook]]\nurl = "http://127.0.0.1:{}/"\n[notify]\nurls_file = "phones"\n'
# A real file system with no space left, in a mount namespace of the listener's own.
FULL_DISK = 'mount -t tmpfs -o size=4k none "$0" && head -c 4096 /dev/zero >"$0/full" && exec "$@"'


@contextmanager
def working(folder: Path, card: CardSensor) -> Iterator[Process]:
    (folder / "disk").mkdir()
    with (
        independent_camera(folder) as camera,
        Mosquitto(folder) as broker,
        alarm_centre(folder) as centre,
        web_server() as web,
        mail_server() as mail,
    ):
        (folder / "phones").write_text(mail.url)
        sections = camera.section + broker.section + centre.section + PEOPLE.format(web.port)
        with Process(folder, sections + JOURNAL, wrapper=card.wrapper) as box:
            yield box


@contextmanager
def failing(folder: Path, card: CardSensor) -> Iterator[Process]:
    """The broker down, the disk full, and every other output hung."""
    (folder / "disk").mkdir()
    with hung_port() as port:
        mail = f"mailto://127.0.0.1:{port}?from=box@example.org&to=guard@example.org"
        (folder / "phones").write_text(f"{mail}\njson://127.0.0.1:{port}")
        sections = "".join(each.format(port) for each in (CAMERA, RECEIVER, PEOPLE))
        sections += f'[mqtt]\nhost = "127.0.0.1"\nport = {free_port()}\n'
        wrapper = [*card.wrapper, "unshare", "-rm", "sh", "-c", FULL_DISK, folder / "disk"]
        with Process(folder, sections + JOURNAL, wrapper=wrapper) as box:
            yield box


def hold_up(onsets_s: np.ndarray) -> Iterator[np.ndarray]:
    rng, scenes = np.random.default_rng(0), Scenes()
    yield scenes.scene(LEAD_S - scenes.ONSET_S)
    for length_s in np.diff(onsets_s, append=onsets_s[-1] + LEAD_S):
        place_m = (rng.uniform(4, 16), rng.uniform(3, 9), 1.5)
        yield scenes.scene(length_s, "gunshot", gunshot(rng), place_m)


def first_frame_s(box: Process, card: CardSensor) -> float:
    wait_for(lambda: card.began_s or box.process.poll() is not None, timeout_s=300)
    if not card.began_s:
        raise EarshotError("the listener did not start")
    return card.began_s


def measure(box: Process, card: CardSensor, onsets_s: np.ndarray) -> None:
    began_s = first_frame_s(box, card)
    print(f"  first samples read {began_s - box.started_s:.2f} s after the start")
    time.sleep(onsets_s[-1] + APART_S)
    status, peak_mib = box.client.status(), box.peak_mib()
    if status.gaps:
        raise EarshotError("audio was lost, so the card's clock no longer dates the events")

    signals_s = np.array([at_s - began_s for level, at_s in box.changes("alarm") if level])
    alarms = [event for event in box.events() if event["alarm"] and event["end_s"] is None]
    after_sample_ms, after_shot_ms = [], []
    for onset_s in onsets_s:
        if event := next((e for e in alarms if abs(e["start_s"] - onset_s) < APART_S / 2), None):
            signalled_s = signals_s[signals_s > onset_s].min(initial=np.inf)
            after_sample_ms.append(1000 * (signalled_s - event["decided_s"]))
            after_shot_ms.append(1000 * (signalled_s - onset_s))
    if not after_sample_ms:
        raise EarshotError("no shot raised the alarm")
    print(f"  {len(after_sample_ms)} of {len(onsets_s)} shots alarmed; {peak_mib:.0f} MiB at most")
    for name, times_ms in [("deciding sample", after_sample_ms), ("shot", after_shot_ms)]:
        median, tail, worst = np.percentile(times_ms, [50, 99, 100], method="higher")
        print(f"  {name} to relay: median {median:.1f} ms, 99% {tail:.1f} ms, worst {worst:.1f} ms")
    for line in status.faults + status.warnings:
        print(f"  it reported: {line}")
