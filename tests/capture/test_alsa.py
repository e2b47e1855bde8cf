import resource
import signal
import sys
import time

import alsaaudio
import numpy as np
import pytest

from edge.capture.alsa import Capture, capture_devices
from edge.capture.source import Gap
from edge.errors import EarshotError
from edge.site.sensor import SAMPLE_FORMATS, Sensor
from tests.rigs.alsa import CardSensor, FileSensor, PulseSensor

NOISE = np.random.default_rng(0).integers(-32768, 32768, (9600, 4)) / 32768


def use_config(text, tmp_path, monkeypatch):
    rig = FileSensor(tmp_path, NOISE)
    (tmp_path / "asound.conf").write_text(text)
    rig.install(monkeypatch)


def read_for_ever(capture):
    while True:
        capture.read(960)


@pytest.mark.parametrize("sample_format", SAMPLE_FORMATS)
def test_every_format_arrives_bit_exact(sample_format, tmp_path, monkeypatch):
    FileSensor(tmp_path, NOISE, sample_format).install(monkeypatch)
    with Capture(Sensor(device="avs", sample_format=sample_format)) as capture:
        blocks = [capture.read(960) for _ in range(10)]
    assert {(block.shape, block.dtype.name) for block in blocks} == {((960, 4), "float32")}
    assert np.array_equal(np.concatenate(blocks), NOISE)


def test_a_real_time_device_is_bit_exact_and_its_removal_is_an_error(monkeypatch):
    with PulseSensor().install(monkeypatch) as rig, Capture(Sensor(device="avs")) as capture:
        capture.read(960)
        rig.play(NOISE)
        heard = np.empty((0, 4))
        while len(heard) < len(NOISE):
            block = capture.read(960)
            heard = np.concatenate([heard, block[block.any(axis=1)]])
        assert np.array_equal(heard, NOISE)
        rig.unplug()
        with pytest.raises(EarshotError, match="unplugged"):
            read_for_ever(capture)


def test_a_stall_is_an_error_and_not_a_hang(monkeypatch):
    with PulseSensor().install(monkeypatch) as rig, Capture(Sensor(device="avs")) as capture:
        capture.read(960)
        rig.server.send_signal(signal.SIGSTOP)
        with pytest.raises(EarshotError, match="stalled"):
            read_for_ever(capture)
        rig.unplug()


@pytest.mark.parametrize(
    ("slave", "sensor", "complaint"),
    [
        (
            "type multi; slaves.a { pcm { type null }; channels 2 }; "
            "bindings { 0 { slave a; channel 0 } 1 { slave a; channel 1 } }",
            Sensor(device="avs"),
            "gives 2 channels at 48000 Hz, not 4",
        ),
        (
            "type mulaw; slave { pcm { type null }; format S16_LE }",
            Sensor(device="avs"),
            "gives MU_LAW samples",
        ),
        ("type null", Sensor(device="hw:CARD=Absent"), "hw:CARD=Absent was not found"),
    ],
)
def test_a_device_that_will_not_do_is_refused_in_one_line(
    slave, sensor, complaint, tmp_path, monkeypatch, capfd
):
    use_config(f"pcm.avs {{ {slave} }}", tmp_path, monkeypatch)
    with pytest.raises(EarshotError, match=complaint):
        Capture(sensor)
    assert capfd.readouterr().err == ""


def wakes():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


@pytest.mark.parametrize("step_s", [0.001, 0.02])
def test_a_long_read_sleeps_through_its_periods(step_s, tmp_path, monkeypatch):
    CardSensor(tmp_path, [NOISE], step_s=step_s).install(monkeypatch)
    with Capture(Sensor(device="avs")) as capture:
        before, block = wakes(), capture.read(9600)
        assert wakes() - before <= 4  # of ten periods
    assert capture.sample_format == "s24_3le"  # which is all that this card has
    assert np.array_equal(block[:9600], NOISE)


def test_a_read_longer_than_the_cards_buffer_loses_nothing(tmp_path, monkeypatch):
    CardSensor(tmp_path, [NOISE], buffer_s=0.4).install(monkeypatch)
    with Capture(Sensor(device="avs")) as capture:
        assert np.array_equal(capture.read(28_800)[:28_800], np.tile(NOISE, (3, 1)))


def test_an_overrun_is_a_counted_gap_as_long_as_the_time_lost(tmp_path, monkeypatch):
    card = CardSensor(tmp_path, [NOISE], buffer_s=0.4).install(monkeypatch)
    with Capture(Sensor(device="avs")) as capture:
        before = capture.read(960)
        time.sleep(0.6)
        asked_s, gap, resumed_s = time.monotonic(), capture.read(960), time.monotonic()
        after = capture.read(960)
    assert isinstance(gap, Gap)
    assert asked_s - 0.1 < card.began_s + (len(before) + gap.frames) / 48_000 < resumed_s + 0.1
    assert len(after) >= 960


def test_a_busy_device_says_so(monkeypatch):
    def busy(*_, **__):
        raise alsaaudio.ALSAAudioError("Device or resource busy [hw:CARD=AVS]")

    monkeypatch.setattr(alsaaudio, "PCM", busy)
    with pytest.raises(EarshotError, match="hw:CARD=AVS is busy"):
        Capture(Sensor(device="hw:CARD=AVS"))


def test_a_plain_install_is_told_which_extra_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "alsaaudio", None)
    with pytest.raises(EarshotError, match=r"earshot\[box\]"):
        Capture(Sensor())


def test_cards_are_listed_by_name_and_not_by_number(monkeypatch):
    names = ["null", "hw:CARD=AVS,DEV=0", "plughw:CARD=AVS,DEV=0", "dsnoop:CARD=AVS,DEV=0"]
    monkeypatch.setattr(alsaaudio, "pcms", lambda _: names)
    monkeypatch.setattr(alsaaudio, "cards", lambda: ["AVS"])
    monkeypatch.setattr(alsaaudio, "card_indexes", lambda: [2])
    monkeypatch.setattr(alsaaudio, "card_name", {2: ("Probe", "Probe at usb-1")}.get)
    assert capture_devices() == [("hw:CARD=AVS,DEV=0", "Probe")]
