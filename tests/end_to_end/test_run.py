"""The real command, model, ALSA, camera server and broker. Only the pins are mocks."""

import math
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from edge.analysis import events_in
from edge.journal.reader import Reader
from edge.recognise.model import load_model
from edge.simulate import sounds
from edge.site import Site, load_site
from tests.rigs.alsa import PulseSensor
from tests.rigs.broker import Mosquitto
from tests.rigs.camera import independent_camera
from tests.rigs.listener import wait_for
from tests.rigs.process import RATE_HZ, Process

JOURNAL = '[journal]\npath = "events.db"\n'
PLACES_M = {"speech": (12.0, 4.0, 1.5), "scream": (13.0, 3.0, 1.5), "gunshot": (8.0, 4.5, 1.5)}


@pytest.fixture(params=["synthetic", "recorded"])
def dry(request):
    if request.param == "synthetic":
        return {label: getattr(sounds, label)(np.random.default_rng(1)) for label in PLACES_M}
    rows = request.getfixturevalue("corpus")
    rows = [row for row in rows if (row["split"], row["kind"]) == ("train", "recorded")]
    files = {label: clearest(rows, label) for label in PLACES_M}
    return {label: soundfile.read(file)[0][:32_000] for label, file in files.items()}


def clearest(rows, label):
    """The surest of five recordings: this tests the chain, and some screams are missed."""
    files, model = [row["file"] for row in rows if row["label"] == label][:5], load_model()

    def score(file):
        events = events_in(file, Site(), model)
        return max((event.scores[label] for event in events if event.start_s < 1), default=0)

    return max(files, key=score)


def aimed_at(camera, place_m):
    east_m, north_m, up_m = np.subtract(place_m, (4.0, 0.5, 3.0))
    pan_deg = 90 - math.degrees(math.atan2(north_m, east_m))
    tilt_deg = math.degrees(math.atan2(up_m, math.hypot(east_m, north_m)))
    state = camera.ptz.state
    return (180 * state.pan, 90 * state.tilt) == pytest.approx((pan_deg, tilt_deg), abs=6)


def test_a_hold_up_signals_the_relay_and_turns_the_camera(tmp_path, dry):
    with (
        independent_camera(tmp_path) as camera,
        Mosquitto(tmp_path) as broker,
        broker.watching() as seen,
        Process(tmp_path, camera.section + broker.section + JOURNAL) as box,
    ):
        box.feed(box.scene(3))
        box.feed(box.scene(4, "speech", dry["speech"], PLACES_M["speech"]))
        wait_for(lambda: box.events() and box.client.status().cameras[0].connected)
        assert (box.levels("alarm"), camera.moves) == ([], [])
        for label in ("scream", "gunshot"):
            releases = box.levels("alarm").count(0)
            box.feed(box.scene(4, label, dry[label], PLACES_M[label]))
            wait_for(lambda label=label: aimed_at(camera, PLACES_M[label]))
            wait_for(lambda before=releases: box.levels("alarm").count(0) > before)
            wait_for(lambda: box.levels("alarm")[-1] == 0)
        assert box.stop() == 0  # which makes any move that is still owed
        assert aimed_at(camera, PLACES_M["gunshot"])
        wait_for(lambda: seen.on("availability") == ["online", "offline"])
    alarms = [event for event in box.events() if event["alarm"]]
    assert (alarms[0]["label"], alarms[-1]["label"]) == ("scream", "gunshot")
    assert [event for event in seen.on("event") if event["alarm"]] == alarms
    assert (box.levels("fault")[0], box.levels("fault")[-1]) == (1, 0)
    journal = Reader(load_site(box.site_file)).events(alarms_only=True)
    assert {entry.name for entry in journal} == {event["name"] for event in alarms}


def test_live_events_are_those_of_the_file_and_a_kill_sends_the_last_will(tmp_path):
    with Mosquitto(tmp_path) as broker, broker.watching() as seen:
        with Process(tmp_path, broker.section) as box:
            shot = box.scene(3, "gunshot", sounds.gunshot(np.random.default_rng(2)), (6, 5, 1.5))
            box.feed(scene := np.round(np.vstack([box.scene(2), shot]) * 32_767) / 32_768)
            wait_for(lambda: seen.on("event") and box.events() and box.events()[-1]["end_s"])
        wait_for(lambda: seen.on("availability") == ["online", "offline"])
    soundfile.write(file := tmp_path / "scene.wav", scene, RATE_HZ, "FLOAT")
    keys = ("start_s", "decided_s", "end_s", "label", "score", "azimuth_deg")
    filed = events_in(file, load_site(box.site_file), load_model())
    live = [[event[key] for key in keys] for event in box.events() if event["end_s"]]
    assert live == [[getattr(event, key) for key in keys] for event in filed]


def test_a_replay_marks_its_events_as_tests_everywhere_and_exits(tmp_path):
    shot = sounds.gunshot(np.random.default_rng(1))[:16_000]
    soundfile.write(file := tmp_path / "shot.wav", np.r_[np.zeros(4000), shot], 16_000)
    with Mosquitto(tmp_path) as broker, broker.watching() as seen:
        with Process(tmp_path, broker.section + JOURNAL, "--input", file) as box:
            assert box.process.wait(300) == 0
        wait_for(lambda: "offline" in seen.on("availability"))
    marks = [event["test"] for event in box.events() + seen.on("event")]
    marks += [entry.test for entry in Reader(load_site(box.site_file)).events()]
    assert len(marks) >= 5
    assert all(marks)
    assert box.levels("alarm") == [1, 0]


KERNELS = """
import gc, numba, numpy
from edge.listen.warm_up import warm_up
from edge.pipeline import Pipeline
from edge.recognise.model import load_model
from edge.simulate import sensor, sounds
from edge.site import Sensor, Site

def loaded():
    kernels = (k for k in gc.get_objects() if isinstance(k, numba.core.dispatcher.Dispatcher))
    return {(kernel.__name__, str(types)) for kernel in kernels for types in kernel.signatures}

square = [(0.023, 0.023, 0), (-0.023, 0.023, 0), (-0.023, -0.023, 0), (0.023, -0.023, 0)]
for layout in [{"layout": "ambix"}, {"layout": "array", "microphones_m": square}]:
    site, model, rng = Site(sensor=Sensor(**layout)), load_model(), numpy.random.default_rng(0)
    makers = [sounds.speech, sounds.scream, sounds.beep, sounds.gunshot]
    scene = [(3 + 2 * n, 3**n / 9 * make(rng), (1, 2, -1)) for n, make in enumerate(makers)]
    samples = sensor.SimulatedSensor(site.sensor).record(12, scene)
    warm_up(site, model, rate_hz=48_000, channels=4)
    warm, pipeline = loaded(), Pipeline(site, model, rate_hz=48_000, channels=4)
    assert sum((pipeline.process(block) for block in numpy.split(samples, 600)), [])
    assert loaded() == warm, loaded() - warm
"""


def test_no_kernel_is_left_for_the_first_event_to_load():
    subprocess.run([sys.executable, "-c", KERNELS], check=True)


@pytest.mark.slow
def test_a_real_time_device_that_comes_late_and_is_unplugged_is_found_again(tmp_path):
    rig = PulseSensor()
    with Process(tmp_path, wrapper=rig.wrapper) as box:
        wait_for(lambda: box.client.running() and box.client.status().model, timeout_s=300)
        with rig:
            for _ in range(2):
                rig.play(box.scene(20))
                wait_for(lambda: box.levels("fault")[-1:] == [1])
                rig.unplug()
                wait_for(lambda: box.levels("fault")[-1:] == [0])
                assert not box.client.status().listening
                rig.plug()
        assert box.levels("alarm") == []
