import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import alsaaudio
import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

from edge.capture.layouts import Layout
from edge.capture.mixer import Mixer
from edge.capture.ring import Ring
from edge.cli import main
from edge.geometry import angle_between_deg, unit_vector
from edge.install.sensor_calibration import calibrate_level
from edge.journal.connections import reading
from edge.journal.store import Store
from edge.listen.client import Client
from edge.locate import Locator
from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site import load_site
from edge.site.edit import edit_site
from tests.rigs.alsa import PulseSensor

SPOTS_M = [(6, 4, 1.4), (14, 4, 1.4), (10, 2.5, 1.2), (10, 7, 1.4)]
SQUARE = "microphones_m = [[-0.032, 0, 0], [0, -0.032, 0], [0.032, 0, 0], [0, 0.032, 0]]"
AMBIX, ARRAY = 'layout = "ambix"', f'layout = "array"\nmounting = "ceiling"\n{SQUARE}'
JOURNAL = "[journal]\npath = 'events.db'"
ANGLES = ("heading_deg", "tilt_deg", "roll_deg")
SITE = """\
[sensor]
device = "avs"
rate_hz = 16000
position_m = [10.0, 1.0, 2.9]  # by laser
heading_deg = 90.0
"""


@pytest.fixture
def site_file(tmp_path, request):
    (tmp_path / "site.toml").write_text(SITE + getattr(request, "param", AMBIX) + "\n")
    return tmp_path / "site.toml"


def claps(sensor, spots_m=SPOTS_M, each=3, loudness=0.2):
    rng, places_m = np.random.default_rng(0), np.repeat(spots_m, each, axis=0)
    heard = [(0.4 + 0.5 * n, loudness * sounds.clap(rng), at) for n, at in enumerate(places_m)]
    hall = Hall(reverberation_s=0.4)
    return SimulatedSensor(sensor, hall).record(0.5 * len(heard) + 0.5, heard, background_dbfs=-75)


def calibrate(site_file, samples, *words, spots_m=SPOTS_M):
    soundfile.write(site_file.with_name("a.wav"), samples, 16_000, "PCM_24")
    spots = [f"--spot={x},{y},{z}" for x, y, z in spots_m]
    files = ["--config", str(site_file), "--input", str(site_file.with_name("a.wav"))]
    return main(["calibrate", "sensor", *files, *spots, *words])


def assert_alike(saved, truth):
    found, true = Layout(saved, truth.capture_channels), Layout(truth, truth.capture_channels)
    assert found.to_room == pytest.approx(true.to_room, abs=np.radians(1.5))
    assert found.mix == pytest.approx(true.mix, abs=0.05)


@pytest.mark.parametrize(
    "site_file",
    [AMBIX, 'layout = "fuma"', 'layout = "avs"', 'layout = "a-format"', ARRAY],
    indirect=True,
    ids=["ambix", "fuma", "avs", "a-format", "array"],
)
def test_a_crooked_and_miswired_sensor_is_put_right(site_file, capsys):
    wiring = {"channel_map": [1, 0, 2, 3], "channel_gains": [1, 1, 1.4, -1]}
    truth = replace(load_site(site_file).sensor, heading_deg=104, tilt_deg=-8, roll_deg=5, **wiring)
    edit_site(site_file, ("sensor",), {"full_scale_db_spl": 120.0})
    assert calibrate(site_file, claps(truth)) == 0
    assert_alike(load_site(site_file).sensor, truth)
    assert load_site(site_file).sensor.full_scale_db_spl is None  # it was another channel's
    shown = capsys.readouterr().out
    for finding in (
        "channels 0 and 1 are swapped",
        "3 is inverted",
        "dB too weak",
        "remaining error",
    ):
        assert finding in shown
    assert "2.9]  # by laser\n" in site_file.read_text()


@pytest.mark.parametrize(
    "change",
    [
        {"heading_deg": -90},
        {"roll_deg": 180},
        {"channel_map": [2, 3, 0, 1]},
        {"channel_gains": [-1, 1, 1, 1]},
    ],
    ids=str,
)
def test_one_clap_from_each_of_three_spots_is_enough(site_file, change):
    spots_m = [(7, 2, 1.4), (13, 2, 1.4), (10, 6, 1.4)]
    truth = replace(load_site(site_file).sensor, **change)
    assert calibrate(site_file, claps(truth, spots_m, each=1), spots_m=spots_m) == 0
    assert_alike(load_site(site_file).sensor, truth)


@pytest.mark.parametrize(
    "site_file",
    [f"{AMBIX}\nchannels = 6\nchannel_map = [1, 2, 3, 4]"],
    indirect=True,
    ids=["spare channels"],
)
def test_calibrating_again_finds_nothing_more(site_file, capsys):
    wiring = {"channel_map": [1, 4, 3, 2], "channel_gains": [1, 0.7, 1, 1]}
    samples = claps(truth := replace(load_site(site_file).sensor, **wiring))
    samples[:, 0] = np.sign(samples[:, 1])  # a spare channel with a gain control of its own
    assert calibrate(site_file, samples) == calibrate(site_file, samples) == 0
    assert_alike(load_site(site_file).sensor, truth)
    assert capsys.readouterr().out.count("wiring and gains as stated") == 1


@pytest.mark.parametrize(
    ("spots_m", "spoil", "advice"),
    [
        (SPOTS_M[:2], 1, "three or more spots"),
        ([(6, 4, 1.4), (10, 4, 1.4), (14, 4, 1.4)], 1, "add one off their line"),
        ([(6, 4, 2.9), (10, 7, 2.9), (14, 4, 2.9)], 1, "one plane"),
        ([*SPOTS_M[:3], (10, 1, 2.5)], 1, "within 1 m"),
        ([*SPOTS_M[:3], (3, 1, 0)], 1, "check the spots"),
        ([*SPOTS_M, (3, 1, 0)], 1, "claps came from 4"),
        (SPOTS_M, 0, "claps came from 0"),
        (SPOTS_M, 100, "clap more softly"),
        (SPOTS_M, [1, 1, 0, 1], "channel 2 is dead"),
    ],
)
def test_what_cannot_settle_the_answer_is_refused_with_advice(
    site_file, capsys, spots_m, spoil, advice
):
    before, samples = site_file.read_text(), claps(load_site(site_file).sensor, each=1)
    assert calibrate(site_file, np.clip(samples * spoil, -1, 1), spots_m=spots_m) == 1
    assert advice in capsys.readouterr().err
    assert site_file.read_text() == before


def test_a_recording_of_endless_knocks_is_refused(site_file, capsys):
    knock = claps(load_site(site_file).sensor, SPOTS_M[:1], each=1)[3200:11_200]
    assert calibrate(site_file, np.tile(knock, (210, 1))) == 1
    assert "more than 200 claps" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("site_file", [AMBIX, ARRAY], indirect=True, ids=["ambix", "array"])
def test_random_sensors_are_solved_from_spots_that_are_a_little_out(site_file, capsys):
    stated, text, errors_deg = load_site(site_file).sensor, site_file.read_text(), []
    for rng in np.random.default_rng(0).spawn(30):
        angles = dict(zip(ANGLES, rng.uniform((80, -10, -10), (100, 10, 10)).tolist(), strict=True))
        order = [0, *rng.permutation([1, 2, 3]).tolist()] if rng.random() < 0.3 else [0, 1, 2, 3]
        gains = [1, *(10 ** rng.uniform(-0.15, 0.15, 3) * rng.choice([1, 1, 1, -1], 3)).tolist()]
        truth = replace(stated, channel_map=order, channel_gains=gains, **angles)
        site_file.write_text(text)
        assert calibrate(site_file, claps(truth, SPOTS_M + rng.normal(0, 0.05, (4, 3)))) == 0
        errors_deg.append(error_at_a_new_spot_deg(load_site(site_file), truth, rng))
    with capsys.disabled():
        print(f"\nmedian {np.median(errors_deg):.1f}°, worst {max(errors_deg):.1f}°")
    assert np.median(errors_deg) < 3


def error_at_a_new_spot_deg(site, truth, rng):
    sensor, bearing = SimulatedSensor(truth), (rng.uniform(10, 170), rng.uniform(-45, -15))
    ring = Ring(16_000, 4)
    ring.write(sensor.record(1, [(0.5, 0.2 * sounds.clap(rng), sensor.place(*bearing, 4))]))
    heard = Locator(site, rate_hz=16_000, channels=4).locate(ring, 8000, 10_000)
    found = unit_vector(heard.azimuth_deg, heard.elevation_deg)
    return angle_between_deg(found, unit_vector(*bearing))


def tone(frequency_hz, amplitude=0.01, seconds=4):
    wave = amplitude * np.sin(2 * np.pi * frequency_hz * np.arange(seconds * 16_000) / 16_000)
    return np.outer(wave, [1, 0, 0, 1]) + 0.02


def then_off(samples):
    return np.concatenate([samples, tone(1000, 0.0001, seconds=2)])


@pytest.mark.parametrize(
    ("site_file", "frequency_hz", "option", "expected_db"),
    [
        (AMBIX, 1000, "--level-dba=97", 120),
        (AMBIX, 100, "--level-db-spl=97", 120),
        (AMBIX, 100, "--level-dba=77.9", 120),  # the standard's table: -19.1 dB at 100 Hz
        ('layout = "fuma"', 1000, "--level-dba=97", 117),
    ],
    indirect=["site_file"],
)
def test_a_meters_reading_sets_the_full_scale(site_file, frequency_hz, option, expected_db):
    samples = then_off(tone(frequency_hz, 0.1))
    assert calibrate(site_file, samples, option, spots_m=[]) == 0
    assert load_site(site_file).sensor.full_scale_db_spl == pytest.approx(expected_db, abs=0.15)


@pytest.mark.parametrize(
    ("samples", "advice"),
    [
        (tone(1000, seconds=2), "3 s of steady sound"),
        (np.concatenate([tone(1000, 0.001), tone(1000, seconds=2)]), "not steady"),
        (tone(1000, 2).clip(-1, 1), "clipped"),
        (tone(1000, 0), "almost nothing"),
        (tone(1000), "did not rise"),
        (np.pad(tone(1000), [(32_000, 0), (0, 0)]), "did not rise"),
        (then_off(tone(1000, 0.9)), "lower the sensor's gain"),
        (then_off(tone(1000)) / 100, "raise the sensor's gain"),
    ],
    ids=["short", "unsteady", "clipped", "silent", "no quiet", "padded", "too hot", "too cold"],
)
def test_a_sound_that_cannot_set_the_level_is_refused(site_file, capsys, samples, advice):
    assert calibrate(site_file, samples, "--level-dba=77", spots_m=[]) == 1
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize(("answer", "saved_db"), [("", 110), ("yes", 120)])
def test_a_large_change_is_questioned_and_journalled(site_file, monkeypatch, answer, saved_db):
    site_file.write_text(f"{site_file.read_text()}full_scale_db_spl = 110.0\n{JOURNAL}")
    site = load_site(site_file)
    Store(site.journal.path).close()
    monkeypatch.setattr("builtins.input", lambda _: answer)
    calibrate(site_file, then_off(tone(1000)), "--level-dba=77", spots_m=[])
    assert load_site(site_file).sensor.full_scale_db_spl == saved_db
    with reading(site.journal.path) as database:
        notes = database.execute("SELECT text FROM notes WHERE kind = 'calibration'").fetchall()
    assert ("full_scale_db_spl 110.0 to 120.0" in str(notes)) == bool(answer)


@contextmanager
def live(site_file, monkeypatch, *, listener):
    """A sensor in real time, held by a real listener or by nobody."""
    with PulseSensor(rate_hz=16_000).install(monkeypatch) as rig, ExitStack() as stack:
        if listener:
            command = [sys.executable, "-m", "edge", "run", "--config", site_file]
            process = stack.enter_context(subprocess.Popen(command))
            stack.callback(process.terminate)
            while not (Client(site_file).running() and Client(site_file).status().elapsed_s):
                assert process.poll() is None
                time.sleep(0.1)
        yield rig


either_way = pytest.mark.parametrize(
    "listener", [False, pytest.param(True, marks=pytest.mark.slow)]
)


@either_way
def test_live_it_asks_for_each_spot_and_listens_there(site_file, monkeypatch, listener):
    truth = replace(load_site(site_file).sensor, heading_deg=70)
    spots_m = [(7, 2, 1.4), (13, 2, 1.4), (10, 6, 1.4)]
    typed = iter(["7,2,1.4", "oops", "1300 200 140", "13 2 1.4", "(10, 6, 1.4)", ""])
    places_m = iter(spots_m)

    def installer(prompt):
        if "go to" not in prompt:
            return next(typed)
        assert not listener or Client(site_file).status().arming != armed
        rig.stop()
        rig.play(np.tile(claps(truth, [next(places_m)])[2400:26_400], (40, 1)))
        return ""

    with live(site_file, monkeypatch, listener=listener) as rig:
        armed = listener and Client(site_file).status().arming
        monkeypatch.setattr("builtins.input", installer)
        assert main(["calibrate", "sensor", "--config", str(site_file)]) == 0
        assert not listener or Client(site_file).status().arming == armed
    assert_alike(load_site(site_file).sensor, truth)


@either_way
def test_a_live_level_records_the_gain_that_the_installer_set(site_file, monkeypatch, listener):
    site_file.write_text(site_file.read_text() + "mixer = {Capture = [9000, 9000, 9000, 9000]}")
    typed, full_gain = iter(["", "7 7", "77,0 dBA", ""]), {"Capture": [65_536] * 4}

    def installer(prompt):
        if "off" in prompt:
            rig.stop()
            rig.play(SimulatedSensor(load_site(site_file).sensor).background(30, -70))
        return next(typed)

    monkeypatch.setattr("builtins.input", installer)
    monkeypatch.setattr("edge.install.sensor_calibration.ROOM_S", 4)
    with live(site_file, monkeypatch, listener=listener) as rig:
        rig.play(tone(1000, seconds=60))
        Mixer(alsaaudio, "avs").restore(full_gain)
        calibrate_level(site_file)
    sensor = load_site(site_file).sensor
    assert (sensor.full_scale_db_spl, sensor.mixer) == (pytest.approx(120, abs=0.15), full_gain)
