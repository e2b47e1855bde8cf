import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from edge.cli import main
from edge.records import Prediction
from edge.simulate import sounds
from edge.simulate.sensor import SimulatedSensor
from edge.site.sensor import Sensor
from tests.capture.test_video import film


class AllLoudIsGlass:
    name, windows_s = "fake", (0.15, 0.5)

    def classify(self, sound):
        label = "glass" if sound.level_dbfs > -60 else "other"
        return Prediction(label, {label: 0.9}, 0.5)


def scene(azimuth_deg=60, background_dbfs=-70, layout="ambix"):
    sensor = SimulatedSensor(Sensor(layout=layout))
    clap = 0.3 * sounds.clap(np.random.default_rng(0)), sensor.place(azimuth_deg, 0)
    return sensor.record(8, [(1.5, *clap), (6, *clap)], background_dbfs=background_dbfs)


@pytest.fixture
def analyze(tmp_path, monkeypatch, capsys, caplog):
    """Runs the command in a folder that holds good.wav; gives status, events and complaints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("edge.cli.recordings.site_model", lambda site: AllLoudIsGlass())
    soundfile.write("good.wav", scene(), 48_000)

    def run(*words):
        caplog.clear()
        status, (out, err) = (
            main(["analyze", "--verifier=none", "--json", *words]),
            capsys.readouterr(),
        )
        return status, list(map(json.loads, out.splitlines())), caplog.messages + err.splitlines()

    return run


def column(events, key):
    return [event[key] for event in events]


def test_each_event_is_printed_once_in_its_final_form(analyze):
    status, events, complaints = analyze("good.wav", "--layout", "AmbiX")
    assert (status, complaints, column(events, "id")) == (0, [], [1, 2])
    assert column(events, "start_s") == pytest.approx([1.5, 6], abs=0.02)
    assert column(events, "azimuth_deg") == pytest.approx([60, 60], abs=1)
    assert all(event["end_s"] > event["start_s"] for event in events)


def test_no_layout_means_no_bearing(analyze):
    assert column(analyze("good.wav")[1], "azimuth_deg") == [None, None]


@pytest.mark.parametrize(("channels", "rate_hz"), [(1, 8000), (2, 44_100)])
def test_a_short_clip_that_starts_with_its_sound_yields_it(analyze, channels, rate_hz):
    shot = (
        np.resize(sounds.gunshot(np.random.default_rng(0)), 16_000)
        * np.linspace(0.5, 0, 16_000) ** 2
    )
    resampled = np.interp(np.arange(rate_hz) * 16_000 / rate_hz, np.arange(16_000), shot)
    soundfile.write("clip.wav", np.tile(resampled[:, None], channels), rate_hz)
    status, events, _ = analyze("clip.wav", "--layout", "ambix")
    assert (status, events[0]["azimuth_deg"]) == (0, None)
    assert events[0]["start_s"] < 0.02


def test_bad_files_get_a_line_each_and_do_not_stop_the_others(analyze, tmp_path):
    soundfile.write("three.wav", scene()[:, :3], 48_000)
    (tmp_path / "cut.wav").write_bytes((tmp_path / "good.wav").read_bytes()[:1_500_001])
    status, events, lines = analyze("no.wav", "three.wav", "cut.wav", "good.wav", "--layout=ambix")
    assert (status, column(events, "file")) == (1, ["cut.wav", "good.wav", "good.wav"])
    starts = ["no.wav: No such file", "three.wav: 3 channels", "cut.wav: truncated; 3.91 s"]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts


def test_an_unread_file_is_not_said_to_hold_no_events(tmp_path, capsys):
    assert main(["analyze", "--verifier=none", str(tmp_path / "no.wav")]) == 1
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("offset", [0.0, 0.3])
@pytest.mark.parametrize("rate_hz", [44_100, 48_000])
def test_silence_and_dc_raise_no_event(analyze, offset, rate_hz):
    soundfile.write("flat.wav", np.full((4 * rate_hz, 4), offset), rate_hz)
    assert analyze("flat.wav", "--layout", "avs")[:2] == (0, [])


def test_a_site_file_from_notepad_turns_the_bearing_and_sets_the_rules(analyze, tmp_path):
    text = '[sensor]\nlayout = "AmbiX"\nheading_deg = 90\n[rules.open]\nglass = "alarm"\n'
    (tmp_path / "site.toml").write_text(
        text + '[journal]\npath = "j.db"', "utf-8-sig", newline="\r\n"
    )
    _, events, _ = analyze("good.wav", "--config", "site.toml")
    assert column(events, "azimuth_deg") == pytest.approx([150, 150], abs=1)
    assert column(events + analyze("good.wav")[1], "alarm") == [True, True, False, False]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["good.wav", "site.toml"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--layout=b-format", "choose from avs"),
        ("--layout=array", "microphones_m"),
        ("--model=good.wav", "good.wav"),
        ("--config=good.wav", "no site file"),
    ],
)
def test_a_bad_option_is_one_line(analyze, words, cause):
    status, events, (line,) = analyze("good.wav", words)
    assert (status, events) == (1, [])
    assert cause in line


@pytest.mark.parametrize("dead", [0, 1])
def test_a_failed_channel_is_reported_and_costs_the_bearing_but_not_the_event(analyze, dead):
    soundfile.write("dead.wav", scene() * (np.arange(4) != dead), 48_000)
    _, events, (line,) = analyze("dead.wav", "--layout", "ambix")
    assert column(events, "azimuth_deg") == [None, None]
    assert f"channel {dead} (counting from 0) is dead" in line


@pytest.mark.parametrize("azimuth_deg", [0, 45, 90])
def test_digital_silence_between_sounds_on_an_axis_keeps_the_bearing(analyze, azimuth_deg):
    soundfile.write("pure.wav", scene(azimuth_deg, background_dbfs=-400), 48_000)
    _, events, _ = analyze("pure.wav", "--layout", "ambix")
    assert column(events, "azimuth_deg") == pytest.approx([azimuth_deg] * 2, abs=1)


def test_the_real_command_reads_a_pipe_and_keeps_standard_output_clean(tmp_path):
    soundfile.write(tmp_path / "a.wav", scene(), 48_000)
    command = [sys.executable, "-m", "edge", "analyze", "--verifier=none", "/dev/stdin", "--json"]
    result = subprocess.run(command, input=(tmp_path / "a.wav").read_bytes(), capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert [round(json.loads(line)["start_s"], 1) for line in result.stdout.splitlines()] == [
        1.5,
        6,
    ]


def test_a_terminal_gets_a_progress_bar(analyze, monkeypatch):
    monkeypatch.setattr("edge.cli.recordings.LONG_S", 5)
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "w") as stderr, os.fdopen(screen, "rb", 0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        assert len(analyze("good.wav")[1]) == 2
        print(file=stderr, flush=True)  # so that the read cannot block
        assert b"good.wav:   0%" in shown.read(4096)


def test_each_spell_of_fault_is_written_with_its_start_end_and_reason(analyze, tmp_path):
    sound = scene()
    soundfile.write("cut.wav", np.concatenate([sound, 0 * sound, sound[::-1], 0 * sound]), 48_000)
    assert analyze("cut.wav", "--layout", "ambix", "--faults", "faults")[0] == 0
    first, last = map(json.loads, (tmp_path / "faults").read_text().splitlines())
    assert 8 < first["start_s"] <= 12 < 16 < first["end_s"] <= 20
    assert (last["end_s"], "silent" in last["reason"]) == (None, True)
    analyze("good.wav", "--faults", "faults")
    assert (tmp_path / "faults").read_text() == ""


def test_faults_are_never_written_over_a_recording(analyze):
    status, _, complaints = analyze("--faults", "good.wav", "good.wav")
    assert (status, soundfile.info("good.wav").duration) == (1, 8)
    assert "holds something else" in complaints[0]


def test_every_track_is_heard_and_a_sound_on_two_is_told_once(analyze, tmp_path):
    both = scene()[::3, :1].T
    first = np.concatenate([both[:, :64_000], both[:, 64_000:80_000], both[:, :16_000]], axis=1)
    film(tmp_path / "two.mkv", both, "pcm_s16le", seconds=8, before=[first])
    status, events, complaints = analyze("two.mkv")
    assert (status, column(events, "id"), column(events, "track")) == (0, [1, 2], [1, 2])
    assert complaints[-1] == "two.mkv: 8.0 s of sound were heard in 8.0 s, on track 2 of 2"
    assert column(analyze("two.mkv", "--track", "2")[1], "track") == [2, 2]


@pytest.mark.parametrize(("layout", "channels"), [("ambix", 9), ("ambix", 16), ("fuma", 9)])
def test_the_first_order_of_higher_ambisonics_is_used(analyze, layout, channels):
    soundfile.write("a.wav", np.pad(scene(layout=layout), [(0, 0), (0, channels - 4)]), 48_000)
    status, events, complaints = analyze("a.wav", "--layout", layout)
    assert (status, complaints) == (0, [])
    assert column(events, "azimuth_deg") == pytest.approx([60, 60], abs=1)


def test_a_file_with_no_height_gives_an_azimuth_and_no_fault(analyze, tmp_path):
    soundfile.write("a.wav", scene() * [1, 1, 0, 1], 48_000)
    _, events, (note,) = analyze("a.wav", "--layout", "ambix", "--faults", "faults")
    assert column(events, "azimuth_deg") == pytest.approx([60, 60], abs=1)
    assert (column(events, "elevation_deg"), "no height" in note) == ([None, None], True)
    assert (tmp_path / "faults").read_text() == ""


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("words", [[], ["--layout", "ambix"]])
def test_a_header_that_declares_fuma_is_believed(analyze, tmp_path, channels, words):
    soundfile.write("a.amb", scene(layout="fuma")[:, :channels], 48_000, format="WAVEX")
    pcm, b_format = "00001000800000aa00389b71", "2107d3118644c8c1ca000000"  # the GUIDs' ends
    data = (tmp_path / "a.amb").read_bytes()
    (tmp_path / "a.amb").write_bytes(data.replace(*map(bytes.fromhex, (pcm, b_format)), 1))
    _, events, notes = analyze("a.amb", *words)
    assert column(events, "azimuth_deg") == pytest.approx([60, 60], abs=1)
    assert any("as its header says, not ambix" in note for note in notes) == bool(words)
