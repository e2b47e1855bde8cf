import contextlib
import re
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
import soundfile
from playwright.sync_api import expect

from edge.cli import main
from edge.durable import sha256_of
from edge.journal.entries import Action, Minute, Note, StoredFile
from edge.journal.store import Store
from edge.records import Event
from edge.simulate.sensor import SimulatedSensor
from edge.site import load_site
from tests.rigs.browser import MARKUP
from tests.rigs.listener import tone

START = datetime(
    2025, 3, 30, 0, 30, tzinfo=timezone.utc
)  # Warsaw goes from 02:00 to 03:00 at 01:00
SHOT_S = 2400.0


def at(seconds):
    return START + timedelta(seconds=seconds)


def event(number, start_s, label, **fields):
    times = {"start_s": start_s, "decided_s": start_s + 0.1, "time": at(start_s)}
    scores = {"score": 0.9, "scores": {label: 0.9}, "alarm": label == "gunshot"}
    return Event(
        id=number, name=f"run-{number}", label=label, model="pitch 1", **times | scores | fields
    )


def write(site_file, records):
    with contextlib.closing(Store(site_file.with_name("events.db"))) as store:
        store.write(records)


@pytest.fixture
def box(site_file, tmp_path):
    """An hour of journal, with ten minutes missing and a shot from 45°."""
    path = tmp_path / "site.toml"
    path.write_bytes(site_file.read_bytes())
    minutes = [Minute(at(60 * m), "set", 60, -60, -50, -45, 9) for m in range(60) if m // 10 != 1]
    shot = event(2, SHOT_S, "gunshot", azimuth_deg=45.0, elevation_deg=-18.3, position_m=(13, 4))
    closed = ("run-2", Action(at(SHOT_S), "alarm contact", "closed"))
    fault = Note(at(600), "set", "fault", MARKUP)
    write(path, [*minutes, event(1, 100.0, "stamp", clock="stepped"), shot, closed, fault])
    return path


def store_audio(box):
    """Two files that meet just after the shot."""
    site = load_site(box)
    samples = SimulatedSensor(site.sensor).record(6, [(2.5, tone("gunshot")[:, 0], (13, 4, 1.5))])
    site.journal.audio_folder.mkdir()
    paths = [site.journal.audio_folder / f"{half}.wav" for half in (0, 1)]
    for half, path in enumerate(paths):
        soundfile.write(path, samples[half * 48_000 :][:48_000], 16_000, "PCM_24")
        from_s, to_s = SHOT_S - 2.5 + 3 * half, SHOT_S + 0.5 + 3 * half
        times = {"start": at(from_s), "end": at(to_s), "expires": at(1e9), "clock": "set"}
        place = {"run": "run", "start_s": from_s, "end_s": to_s}
        write(
            box,
            [StoredFile(file=path.name, kind="incident", sha256=sha256_of(path), **times | place)],
        )
    return paths


def open_report(page, box, span=("--from", "2025-03-30 01:30", "--to", "03:30")):
    output = box.with_name("report.html")
    assert main(["report", "--config", str(box), *span, "-o", str(output)]) == 0
    page.goto(output.as_uri())
    return output.read_text("utf-8")


def test_times_are_the_sites_own_across_a_change_of_the_clocks(page, box):
    open_report(page, box)
    expect(page.locator(".banner")).to_contain_text("Gunshot at 03:10:00.000 CEST")
    expect(page.locator("#span")).to_have_text("03:09:45 to 03:10:15")
    page.click("#all")
    expect(page.locator("#span")).to_have_text("01:30:00 to 03:30:00")
    assert {"01:00", "03:00", "04:00"} <= set(page.locator("#hours text").all_text_contents())


def test_it_says_what_the_outputs_did_and_what_the_box_missed(page, box):
    open_report(page, box)
    expect(page.locator(".threat")).to_contain_text("Alarm contact: closed.")
    expect(page.locator(".caveats")).to_contain_text("For 10 min 0 s of this span")
    expect(page.locator(".caveats")).to_contain_text("unset or stepped for 1 event")
    expect(page.locator("#threshold .gap")).to_have_count(1)
    assert f"Fault: {MARKUP}" in page.text_content("main")


def test_there_is_no_audio_unless_the_site_stored_it(page, box):
    assert "data:audio" not in open_report(page, box)
    expect(page.locator(".threat")).to_contain_text("No audio of this event is stored")
    paths = store_audio(box)
    text = open_report(page, box)
    assert all(sha256_of(path) in text for path in paths)
    assert '"from_s":-0.5,"to_s":2.0' in text
    expect(page.locator(".threat [data-name] > svg")).to_have_count(3)
    expect(page.locator("#level .level")).to_have_count(2)


def test_audio_that_was_altered_is_left_out(page, box):
    first, _ = store_audio(box)
    first.write_bytes(first.read_bytes()[:-1] + b"!")
    assert "data:audio" not in open_report(page, box)
    expect(page.locator(".caveats")).to_contain_text("0.wav has changed since it was stored")


def test_a_days_file_that_is_still_being_written_is_left_out_in_plain_words(page, box):
    (folder := load_site(box).journal.audio_folder).mkdir()
    (folder / "open.flac").write_bytes(b"fLaC")
    write(
        box, [StoredFile("open.flac", "day", at(2300), at(2600), at(1e9), "set", "run", 2300, 2600)]
    )
    open_report(page, box)
    expect(page.locator(".caveats")).to_contain_text("open.flac is not finished")


def test_a_day_with_no_rows_is_not_called_a_quiet_day(page, box):
    open_report(page, box, ("--day", "2025-01-01"))
    expect(page.locator(".banner strong")).to_have_text("Nothing was recorded")
    expect(page.locator(".caveats")).to_contain_text("For 24 h 0 min of this span")


def test_a_report_up_to_now_does_not_run_into_the_future(box):
    write(box, [Note(datetime.now(timezone.utc), "set", "start", "")])
    assert main(["report", "--config", str(box), "--from", "10s", "-o", f"{box}.html"]) == 0
    assert re.search(r'"duration_s":1\d\.0', Path(f"{box}.html").read_text("utf-8"))


def test_too_long_a_span_is_refused(box, capsys):
    words = ["report", "--config", str(box), "--from", "2020-01-01", "-o", f"{box}.html"]
    assert main(words) == 1
    assert "92 days at most" in capsys.readouterr().err


def test_a_shot_during_a_trial_is_not_headed_no_alarm(page, box):
    write(box, [event(3, 7300.0, "gunshot", test=True)])
    open_report(page, box, ("--from", "2025-03-30 04:30", "--to", "04:35"))
    expect(page.locator(".banner strong")).to_have_text("Test alarms only")
