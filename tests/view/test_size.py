import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import requests
import soundfile
from msgspec.structs import replace

from edge.formats import clock
from edge.records import LABELS, Event
from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site import load_site
from edge.view.event_clip import ClipCutter
from edge.view.report import report_page
from edge.view.report_data import MOST_EVENTS, ReportData
from edge.view.series import LevelSeries
from edge.view.wording import describe

DAY_S = 13 * 3600
MEASURED = """
import re, time, edge.cli
edge.cli.main()
peak_kib = re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]
print(time.process_time(), int(peak_kib) / 1024)
"""
WORDY = Event(
    id=0,
    start_s=1.0,
    decided_s=1.1,
    label="gunshot",
    score=0.987,
    alarm=True,
    reason="gunshot scored 0.987, reaching the 0.800 needed",
    azimuth_deg=-123.4,
    elevation_deg=-12.3,
    bearing_error_deg=12.3,
    position_m=(12.34, 4.56),
    clipped=True,
    scores=dict.fromkeys(LABELS, 0.1),
)


def test_the_worst_13_hours_stay_under_25_mb(site_file):
    """An alarm every two seconds, each with a spectrogram of noise, which packs worst."""
    site, rng = load_site(site_file), np.random.default_rng(0)
    cutter = ClipCutter(site, rate_hz=16_000, channels=4)
    for end_s in (1, 2, 3):
        cutter.hear(0.1 * rng.standard_normal((16_000, 4), np.float32), end_s)
    cutter.want(WORDY)
    [(_, clip)] = cutter.cut()

    def words(event, site, at_s):
        return describe(event, site, at_s, clock(at_s))

    level, threshold = LevelSeries(0.125), LevelSeries(1.0)
    for series in (level, threshold):
        series.add(0, -60)
        series.add(DAY_S, -60)
    charts = {"levels": [level], "threshold": threshold, "peak_valley": threshold}
    data = ReportData(settings=[(0, site)], title="", duration_s=DAY_S, describe=words, **charts)
    for number in range(DAY_S // 2):
        event = replace(WORDY, id=number, start_s=2.0 * number)
        data.add(event, event.start_s)
        data.add_clips([(event, clip)] * data.has_room_for_clip(event))
    assert len(data.events()) == MOST_EVENTS
    size = len(report_page(data, "", site))
    print(f"{size / 1e6:.1f} MB")
    assert size < 25e6


def measure(*words):
    """The CPU seconds and peak resident MiB of an `earshot` command."""
    printed = subprocess.check_output([sys.executable, "-c", MEASURED, *words], text=True)
    return map(float, printed.split()[-2:])


def write_day(path, site, hours):
    """Every three minutes: two shots, a scream and four everyday sounds. 16 kHz, 460 MB an hour."""
    rng = np.random.default_rng(0)
    script = [(sounds.speech, 0.02), (sounds.stamp, 0.1)] * 2
    script += [(sounds.gunshot, 10), (sounds.scream, 0.5), (sounds.gunshot, 10)]
    heard = [
        (20 + 10 * turn, gain * make(rng), (*rng.uniform((6, 3), (14, 7)), 1.5))
        for turn, (make, gain) in enumerate(script)
    ]
    samples = SimulatedSensor(site.sensor, Hall()).record(180, heard)
    samples = (32767 * samples).astype(np.int16)
    with soundfile.SoundFile(path, "w", 16_000, 4, "PCM_16", format="RF64") as file:
        for _ in range(round(20 * hours)):
            file.write(samples)


@pytest.mark.slow
def test_ten_times_the_recording_takes_little_more_memory(site_file, tmp_path):
    recording, report, peaks_mib = tmp_path / "day.wav", tmp_path / "day.html", []
    words = ["report", recording, "--config", site_file, "-o", report]
    for hours in (0.05, 1.3, 13):
        write_day(recording, load_site(site_file), hours)
        used_s, peak_mib = measure(*words)
        recording.unlink()
        peaks_mib.append(peak_mib)
        threats = report.read_text("utf-8").count('class="threat"')
        print(f"{hours} h: {used_s:.1f} s of CPU, {peak_mib:.0f} MiB resident,", end=" ")
        print(f"{report.stat().st_size / 1e6:.1f} MB with {threats} threats")
    assert report.stat().st_size < 25e6
    assert threats > 200
    assert peaks_mib[2] < peaks_mib[1] + 100


def cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.slow
def test_what_viewers_cost_the_listener(site_file, tmp_path):
    def watch(_):
        with requests.Session() as http:
            http.trust_env, answers = False, []
            for _ in range(30):
                answers.append(http.get(url + "status"))
                time.sleep(0.5)
            return answers

    write_day(recording := tmp_path / "day.wav", load_site(site_file), 0.05)
    plain = tmp_path / "site.toml"
    plain.write_text('[sensor]\nlayout = "ambix"\nrate_hz = 16000\n[view]\nport = 0')
    earshot, pipe = [sys.executable, "-m", "edge"], {"stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([*earshot, "run", "--config", plain, "--input", recording], **pipe) as box,
        subprocess.Popen([*earshot, "serve", "--config", plain], **pipe) as server,
    ):
        try:
            url = server.stdout.readline().split()[-1]
            box.stdout.readline()
            for viewers in (0, 1, 20):
                before, began_s = np.array([cpu_s(box), cpu_s(server)]), time.monotonic()
                with ThreadPoolExecutor(20) as pool:
                    answers = [a for each in pool.map(watch, range(viewers)) for a in each]
                time.sleep(0 if viewers else 15)
                used = ([cpu_s(box), cpu_s(server)] - before) / (time.monotonic() - began_s)
                print(f"{viewers} viewers: listener {used[0]:.1%}, server {used[1]:.1%} of a core")
                assert all(answer.json()["listening"] for answer in answers)
        finally:
            box.terminate()
            server.terminate()
