import contextlib
import io
import re
import zipfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
import soundfile
from PIL import Image
from playwright.sync_api import expect

from edge.act.output import Picture
from edge.cli import main
from edge.durable import sha256_of
from edge.journal import edits
from edge.journal.entries import STILL_HEARING, Action, Minute, Note, StoredFile
from edge.journal.files import keep_picture
from edge.journal.settings import encode_settings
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


def settings(site, at_s):
    return Note(at(at_s), "set", "settings", encode_settings(site))


@pytest.fixture
def box(site_file, tmp_path):
    """An hour of journal, with ten minutes missing and a shot from 45°."""
    path = tmp_path / "site.toml"
    path.write_bytes(site_file.read_bytes())
    minutes = [Minute(at(60 * m), "set", 60, -60, -50, -45, 9) for m in range(60) if m // 10 != 1]
    shot = event(2, SHOT_S, "gunshot", azimuth_deg=45.0, elevation_deg=-18.3, position_m=(13, 4))
    closed = ("run-2", Action(at(SHOT_S), "alarm contact", "closed"))
    fault = Note(at(600), "set", "fault", MARKUP)
    recovered = Note(at(1200), "set", "recovered", MARKUP)
    write(
        path,
        [
            settings(load_site(path), 0),
            *minutes,
            event(1, 100.0, "stamp", clock="stepped"),
            shot,
            closed,
            fault,
            recovered,
        ],
    )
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
    expect(page.locator(".banner strong")).to_have_text("No verdict: nothing was heard")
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
    write(box, [event(3, 3010.0, "gunshot", test=True)])
    open_report(page, box, ("--from", "2025-03-30 03:20", "--to", "03:25"))
    expect(page.locator(".banner strong")).to_have_text("Test alarms only")


QUIET_SPAN = ("--from", "2025-03-30 03:20", "--to", "03:25")


def test_only_a_span_that_was_all_heard_is_green(page, box):
    open_report(page, box, QUIET_SPAN)
    expect(page.locator(".banner.ok")).to_contain_text("No alarm")
    expect(page.locator(".banner")).to_contain_text("Heard: 5 min 0 s of 5 min 0 s")
    write(box, [Note(at(2500), "set", "start", ""), Note(at(2501), "set", "mode", "replay")])
    open_report(page, box, QUIET_SPAN)
    expect(page.locator(".banner.warning ~ .caveats")).to_contain_text("not armed: replay")


def test_a_fault_from_before_the_span_makes_it_deaf_throughout(page, box):
    write(box, [Note(at(2500), "set", "fault", "the sensor is dead")])
    open_report(page, box, QUIET_SPAN)
    expect(page.locator(".banner.fault")).to_contain_text("deaf or faulty throughout")
    expect(page.locator(".caveats")).to_contain_text("FAULT for 5 min 0 s: the sensor is dead")
    expect(page.locator("dt:text-is('Faults') + dd")).to_have_text("1 noted")
    write(box, [Note(at(3060), "set", "start", "")])
    open_report(page, box, QUIET_SPAN)
    expect(page.locator(".banner strong")).to_have_text(
        "No alarm in the 4 min 0 s heard, of 5 min 0 s"
    )


def test_held_audio_that_was_deleted_is_missing_evidence(page, box):
    paths = store_audio(box)
    edits.apply(edits.Hold("run-2"), load_site(box), box)
    for path in paths:
        path.unlink()
    open_report(page, box)
    expect(page.locator(".caveats")).to_contain_text(
        "EVIDENCE IS MISSING: 0.wav was stored and held"
    )
    expect(page.locator(".threat")).to_contain_text("EVIDENCE IS MISSING")


def test_old_evidence_keeps_the_settings_of_its_time(page, box):
    store_audio(box)
    before = open_report(page, box)
    moved = box.read_text("utf-8").replace("[10.0, 1.0, 2.9]", "[2.0, 9.0, 2.9]")
    box.write_text(moved.replace("= 90.0", "= 0.0\nfull_scale_db_spl = 130.0"), "utf-8")
    write(box, [settings(load_site(box), 3000), event(3, 3100.0, "gunshot", azimuth_deg=0.0)])
    first_half = ("--from", "2025-03-30 01:30", "--to", "03:15")
    after = open_report(page, box, first_half)
    assert re.findall('"(?:plans|clips)":.*?]}]', after) == re.findall(
        '"(?:plans|clips)":.*?]}]', before
    )
    assert ("heading_deg = 90.0" in after, "130.0" in page.text_content("pre")) == (True, False)
    open_report(page, box)
    page.click("#all")
    expect(page.locator(".caveats")).to_contain_text("changed at 2025-03-30 03:20:00 CEST: sensor")
    old, new = (sensor.bounding_box()["x"] for sensor in page.locator("#map use.sensor").all())
    assert old > new + 100


def test_an_alarm_marked_false_leaves_the_headline_and_says_who_and_why(page, box):
    edits.apply(edits.AddMarks(["run-2"], "false", "Ann", MARKUP), load_site(box), box)
    open_report(page, box)
    expect(page.locator(".banner.warning strong")).to_contain_text("1 alarm, marked false")
    for part in (".threat", "#events"):
        expect(page.locator(part)).to_contain_text("Marked as a false alarm by Ann, 20")
        expect(page.locator(part)).to_contain_text(MARKUP)


def test_shots_in_a_minute_that_a_power_cut_lost_are_not_hatched(page, box):
    shots = [event(n, 7210.0 + n, "gunshot", confirmed=n > 3, verifier="yamnet") for n in (3, 9)]
    write(box, [Note(at(7200), "set", "start", ""), *shots])
    open_report(page, box, ("--from", "2025-03-30 04:30", "--to", "04:31"))
    expect(page.locator(".banner")).to_contain_text("2 alarms, CONFIRMED: gunshot × 2")
    expect(page.locator(".banner")).to_contain_text("Heard: 19.1 s of 1 min 0 s")
    expect(page.locator("dt:text-is('Verifier') + dd")).to_have_text("yamnet")
    last = page.locator("#level use.gunshot").last.bounding_box()
    assert page.locator("#level .gap").bounding_box()["x"] >= last["x"] + last["width"] / 2


def test_a_listener_that_has_just_started_is_not_called_deaf(page, box):
    began_s = (datetime.now(timezone.utc) - START).total_seconds() - 9
    write(box, [Note(at(began_s), "set", "start", ""), event(3, began_s + 4, "gunshot")])
    open_report(page, box, ("--from", f"{at(began_s):%Y-%m-%d %H:%M:%S}Z"))
    expect(page.locator(".banner")).to_contain_text("may not be in the journal yet")
    expect(page.locator("#level .gap")).to_have_count(0)


def test_the_log_and_a_typed_time_tell_apart_the_hour_that_comes_twice(page, box):
    first_s = (datetime(2025, 10, 26, 0, 30, tzinfo=timezone.utc) - START).total_seconds()
    write(box, [Note(at(first_s + later_s), "set", "gap", "lost") for later_s in (0, 3600)])
    open_report(page, box, ("--day", "2025-10-26"))
    assert {"2025-10-26 02:30:00 CEST", "2025-10-26 02:30:00 CET"} <= {
        *page.locator("dt").all_inner_texts()
    }
    page.fill("#time", "02:30")
    for at_s in (9000, 12_600):
        page.keyboard.press("Enter")
        expect(page.locator("#slider")).to_have_value(str(at_s))


@pytest.fixture
def busy(page, box):
    """403 events, with a burst of eight shots whose bearings have no distance."""
    chatter = [
        event(n, 1300.0 + 5 * n, "stamp", azimuth_deg=90.0, position_m=(n % 19, n % 13))
        for n in range(20, 413)
    ]
    burst = [
        event(n, 3000 + n / 10, "gunshot", azimuth_deg=120 + n / 4, bearing_error_deg=8.0)
        for n in range(3, 11)
    ]
    write(box, chatter + burst)
    open_report(page, box)
    return page


def test_paper_gets_every_event_and_the_whole_map_whatever_was_on_screen(busy):
    busy.fill("#slider", "2390")
    expect(busy.locator("#map use.gunshot")).to_have_count(0)
    busy.evaluate("""addEventListener("beforeprint", () => (window.printed =
        ["#events tbody tr", "#map use.gunshot"].map((all) =>
            document.querySelectorAll(all).length)))""")
    assert len(re.findall(rb"/Type /Page\b", busy.pdf(format="A4"))) > 10
    assert busy.evaluate("printed") == [403, 2]
    expect(busy.locator("#now")).to_have_text("03:09:50.0")


def test_a_burst_is_one_star_with_its_count_in_one_tint(busy):
    busy.click("#all")
    first = busy.locator("#map .marker:has(.gunshot)", has_text="×8")
    expect(first).to_have_attribute("data-at", "3000.3")
    first.locator("use").click()  # which fails if anything covers it
    expect(busy.locator("#map .threats .area").first).to_have_css("fill-opacity", "1")
    expect(busy.locator("#map .threats")).to_have_css("opacity", "0.35")


def test_chatter_is_paged_and_filtered_and_never_hides_a_threat(busy):
    busy.click("#all")
    expect(busy.locator("#events .alarmed")).to_have_count(9)
    expect(busy.locator("#listed")).to_contain_text("100 of 403")
    busy.click("#more")
    expect(busy.locator("#events tbody tr")).to_have_count(403)
    busy.select_option("#kind", "alarm")
    busy.fill("#words", "ONERROR")
    expect(busy.locator("#listed")).to_have_text("1 of 403, that pass the filter")
    expect(busy.locator("#map .marker")).to_have_count(1)


def test_a_crowd_of_everyday_sounds_is_dots_on_the_map(busy):
    busy.click("#all")
    expect(busy.locator("#map .marker")).to_have_count(2)
    assert busy.get_attribute("#map .dots", "d").count("M") == 19 * 13


def test_past_its_limit_it_keeps_what_is_near_an_alarm_and_calls_no_stretch_silent(
    page, box, monkeypatch
):
    monkeypatch.setattr("edge.view.report_data.MOST_EVENTS", 20)
    write(box, [event(n, 1205.0 + 10 * n, "stamp") for n in range(3, 200)])
    open_report(page, box)
    expect(page.locator("#events use.stamp")).to_have_count(4)
    expect(page.locator("#listed")).to_contain_text("5 of 199, in this stretch, with lesser sounds")
    page.fill("#time", "03:20")
    page.keyboard.press("Enter")
    expect(page.locator("#events")).to_contain_text("no room for the lesser sounds here")


def test_a_cameras_picture_is_in_its_alarms_section(page, box):
    Image.new("RGB", (1920, 1080)).save(jpeg := io.BytesIO(), "JPEG")
    site, picture = load_site(box), Picture(2, "Front door", jpeg.getvalue())
    write(box, [keep_picture(site.journal, picture, event(2, SHOT_S, "gunshot"), at(SHOT_S + 3))])
    unreadable = Picture(2, "Back", b"no JPEG")
    write(box, [keep_picture(site.journal, unreadable, event(2, SHOT_S, "gunshot"), at(SHOT_S))])
    open_report(page, box)
    expect(page.locator(".threat figure")).to_have_text(
        ["Front door, 2025-03-30 03:10:03 CEST", re.compile("Back.*not a readable picture")]
    )
    expect(page.locator(".threat img")).to_have_js_property("naturalWidth", 960)


def test_a_cameras_fault_is_told_but_is_not_deafness(page, box):
    write(box, [Note(at(2500), "set", "fault", f"camera 1 is dead{STILL_HEARING}")])
    write(box, [Note(at(3060), "set", "recovered", "camera 1 is dead")])
    open_report(page, box, QUIET_SPAN)
    expect(page.locator(".banner.warning")).to_contain_text("Heard: 5 min 0 s of 5 min 0 s")
    expect(page.locator(".caveats")).to_contain_text("FAULT for 1 min 0 s: camera 1 is dead")


def test_a_trials_alarm_that_was_marked_true_leads_and_earlier_marks_are_told(page, box):
    write(box, [event(3, 3010.0, "gunshot", test=True)])
    for verdict, user in [("false", "Bo"), ("true", "Ann")]:
        edits.apply(edits.AddMarks(["run-3"], verdict, user), load_site(box), box)
    open_report(page, box, QUIET_SPAN)
    expect(page.locator(".banner.alarm strong")).to_have_text("1 alarm: gunshot × 1")
    expect(page.locator(".threat")).to_contain_text(
        re.compile("false alarm by Bo.*true alarm by Ann")
    )


def test_a_flood_of_gaps_does_not_push_a_review_off_the_list(page, box):
    write(box, [Note(at(3001 + n / 10), "set", "gap", "lost", 0.01) for n in range(600)])
    write(box, [Note(at(3200), "set", "review", "Ann listened")])
    open_report(page, box, QUIET_SPAN)
    expect(page.locator("main")).to_contain_text("Review: Ann listened.101 more are not listed")


def test_an_alarm_from_a_clock_that_ran_ahead_is_reported_and_exported(box):
    ahead_s = (datetime.now(timezone.utc) - START).total_seconds() + 9e6
    write(box, [event(3, ahead_s, "gunshot"), event(4, 3500.0, "stamp")])
    assert main(["export", "run-3", "--config", str(box), "-o", f"{box}.zip"]) == 0
    with zipfile.ZipFile(f"{box}.zip") as pack:
        assert "1 alarm: gunshot" in pack.read("report.html").decode()
