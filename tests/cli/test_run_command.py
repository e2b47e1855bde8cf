import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from edge.act.printer import Printer
from edge.cli import main
from edge.records import Event


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("sys.setswitchinterval", lambda _: None)
    monkeypatch.chdir(tmp_path)
    soundfile.write("four.wav", np.zeros((1600, 4)), 16_000)
    soundfile.write("three.wav", np.zeros((1600, 3)), 16_000)
    (tmp_path / "cut.wav").write_bytes((tmp_path / "four.wav").read_bytes()[:5000])

    def run(text, *options):
        (tmp_path / "site.toml").write_text(text)
        return main(["run", "--config", "site.toml", *options])

    return run


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("[relay]\nalarm_pn = 17", [], "alarm_pn"),
        ("[relay]\nalarm_pin = 17\nchip = 'no-such-chip'", [], "cannot claim"),
        ("", ["--input", "gone.wav"], "gone.wav"),
        ("", ["--input", "cut.wav"], "truncated"),
        ("sensor.layout = 'ambix'", ["--input", "three.wav"], "channels"),
        ("", ["--input", "four.wav", "--model", "four.wav"], "damaged model"),
    ],
)
def test_bad_input_gets_one_line(run, capfd, text, options, cause):
    assert run(text, "--json", *options) == 1
    output = capfd.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert cause in output.err


def test_release_drives_the_pins_without_loading_the_pipeline(tmp_path):
    (site := tmp_path / "site.toml").write_text("[relay]\nalarm_pin = 17\nactive_low = true")
    script = f"""
import sys, gpiozero, edge.cli
edge.cli.main(["run", "--release", "--config", "{site}"])
assert gpiozero.Device.pin_factory.pin(17).state and "numba" not in sys.modules"""
    environment = os.environ | {"GPIOZERO_PIN_FACTORY": "mock"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_output_that_nobody_reads_is_dropped_and_counted():
    reader, writer = os.pipe()
    printer = Printer(writer, json=True, zone=None)
    printer.start()
    for number in range(2000):
        printer.publish(
            Event(id=number, start_s=0, decided_s=0, label="beep", score=1, alarm=False)
        )
    assert printer.dropped > 500
    os.close(reader)
    printer.close()
    os.close(writer)
