import base64
import hashlib
import io
import json
import os
import re
import shlex
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
from msgspec.structs import replace
from playwright.sync_api import expect

from edge.analysis import hear
from edge.capture.files import Recording
from edge.cli import main
from edge.recognise.bundle import read_bundle
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site, load_site
from edge.view.event_clip import ClipCutter
from edge.view.from_recording import from_recording
from edge.view.report import report_page
from tests.rigs.browser import MARKUP
from tests.rigs.listener import PitchModel, tone

MANIFEST = replace(read_bundle().manifest, name="pitch", version=1, weights_sha256="c0de")
SHOOTER_M = (13.0, 4.0, 1.5)  # at 45° from the sensor
HOLD_UP = [(3, "speech", (6, 3, 1.5)), (6, "gunshot", SHOOTER_M), (9, "scream", (7, 5, 1.5))]


def record(path, site, sounds, seconds=12, gain=1.0, channels=4):
    dry = [(at_s, gain * tone(label)[:, 0], place) for at_s, label, place in sounds]
    samples = SimulatedSensor(site.sensor).record(seconds, dry, background_dbfs=-80)
    soundfile.write(path, samples[:, :channels], 16_000)
    return path


def report_on(path, site):
    with Recording(path) as recording:
        data = from_recording(recording, hear(recording, site, PitchModel()), site, MANIFEST)
    path.with_suffix(".html").write_bytes(report_page(data, "earshot report", site))
    return path.with_suffix(".html")


def write_video(path, sound, picture_s):
    with av.open(str(path), "w") as file:
        video = file.add_stream("mpeg4", rate=1, width=16, height=16)
        audio = file.add_stream("pcm_f32le", rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
        frame.sample_rate = 16_000
        black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
        for black.pts in range(picture_s):
            file.mux(video.encode(black))
        file.mux([*video.encode(), *audio.encode(frame), *audio.encode()])


def data_of(report):
    return json.loads(re.search(r'id="data">(.*?)</script>', report.read_text("utf-8"))[1])


@pytest.fixture(scope="module")
def site(site_file):
    return load_site(site_file)


@pytest.fixture(scope="module")
def report(site, site_file):
    return report_on(record(site_file.with_name('=<b>"it\'s".wav'), site, HOLD_UP), site)


@pytest.fixture
def opened(page, report):
    page.goto(report.as_uri())
    return page


def test_the_page_leads_with_the_alarms_and_says_how_to_check_them(opened, report):
    expect(opened.locator(".banner strong")).to_have_text("2 alarms: gunshot × 1, scream × 1")
    text = opened.text_content("main")
    assert hashlib.sha256(report.with_suffix(".wav").read_bytes()).hexdigest() in text
    assert "pitch 1, weights' SHA-256 c0de" in text
    assert "heading_deg = 90.0" in text
    assert "machine estimates" in opened.inner_text(".caution")
    assert not re.search("the-login|camera.secret", report.read_text("utf-8"))


def test_names_stay_text(opened):
    assert opened.text_content("h1") == '=<b>"it\'s".wav'
    assert MARKUP in opened.text_content("header")
    assert "".join(opened.locator("#map :is(text, li)").all_text_contents()).count(MARKUP) == 2
    assert MARKUP in opened.text_content("#events")
    assert opened.locator("img, h1 b").count() == 0


def test_the_shot_is_drawn_where_it_was_fired_inside_its_area_of_doubt(opened):
    walls, shot = (
        opened.locator(f"#map .{part}").bounding_box() for part in ("walls", "alarm >> nth=-1")
    )
    across = (shot["x"] + shot["width"] / 2 - walls["x"]) / walls["width"]
    down = (shot["y"] + shot["height"] / 2 - walls["y"]) / walls["height"]
    assert (20 * across, 15 * (1 - down)) == pytest.approx(SHOOTER_M[:2], abs=0.3)
    assert opened.evaluate("""() => {
        const {x, y} = document.querySelector("#map use.gunshot");
        const doubt = [...document.querySelectorAll("#map .chosen")].at(-1);
        return doubt.isPointInFill(new DOMPoint(x.baseVal.value, y.baseVal.value)) }""")


def test_the_slider_and_buttons_replay_the_incident(opened):
    opened.fill("#slider", "4")
    expect(opened.locator("#map .marker")).to_have_count(1)
    opened.click("#next")
    expect(opened.locator("#map .focus")).to_have_text("Gunshot")
    expect(opened.locator("#now")).to_have_text(re.compile(r"0:0(5\.9|6\.0)"))
    opened.click("#closer")
    expect(opened.locator("#events tbody tr")).to_have_count(1)
    opened.click("#play")
    expect(opened.locator("#play")).to_have_text("Replay")
    expect(opened.locator("#now")).to_have_text(re.compile(r"0:0(7\.9|8\.0)"))


def test_each_threat_has_pictures_and_sound_that_the_browser_can_decode(opened):
    expect(opened.locator(".threat [data-name] > svg")).to_have_count(6)
    assert opened.evaluate("""async () => {
        const image = new Image(), audio = document.querySelector("audio");
        image.src = document.querySelector(".threat image").href.baseVal;
        await Promise.all([image.decode(), audio.play()]);
        return [image.height, audio.duration] }""") == pytest.approx([128, 2.5], abs=0.2)


def test_a_clip_holds_the_sound_and_the_direction_of_its_own_event(report):
    azimuth, _ = data_of(report)["clips"][0]["angles"]
    assert np.argmax(list(base64.b64decode(azimuth["weights"]))) - 179 == pytest.approx(45, abs=3)
    mp3 = re.findall('audio/mpeg;base64,(.*?)"', report.read_text("utf-8"))[1]
    sound, rate_hz = soundfile.read(io.BytesIO(base64.b64decode(mp3)))
    assert np.abs(sound).argmax() / rate_hz == pytest.approx(0.55, abs=0.08)
    assert np.abs(np.fft.rfft(sound, rate_hz)).argmax() == pytest.approx(1000, abs=10)


def test_a_clip_after_a_gap_is_cut_at_its_event():
    cutter, click = ClipCutter(Site(), rate_hz=16_000, channels=1), np.zeros((16_000, 1), "f4")
    click[4000] = 1
    for block, end_s in [(0 * click, 1), (click[:0], 3600), (click, 3601)]:
        cutter.hear(block, end_s)
    cutter.want(SimpleNamespace(id=1, start_s=3600.25, azimuth_deg=None, elevation_deg=None))
    [(_, clip)] = cutter.cut(last=True)
    assert (clip.from_s, clip.to_s) == (-0.5, 0.75)


def test_a_marker_or_a_row_leads_to_its_sound_and_one_plays_at_a_time(opened):
    playing = "[...document.querySelectorAll('audio')].map((audio) => !audio.paused)"
    opened.evaluate("document.querySelectorAll('audio').forEach((audio) => (audio.loop = true))")
    opened.click("#map use.scream")
    opened.click("#chosen .listen")
    assert opened.evaluate(playing) == [False, True]
    opened.click("#events tr:has(.gunshot) .listen")
    opened.wait_for_function(f"() => {playing}.join() === 'true,false'")
    opened.click("#events tr:has(.scream) a")
    expect(opened.locator(".threat:target")).to_contain_text("Scream at")


def test_the_keyboard_reaches_the_rows_and_a_time_can_be_typed(opened):
    opened.focus("#chosen a")
    for key in ("Tab", "ArrowDown", "ArrowDown"):
        opened.keyboard.press(key)
    expect(opened.locator("#events .current:focus")).to_contain_text("Scream")
    opened.fill("#time", "0:04,5")
    opened.keyboard.press("Enter")
    expect(opened.locator("#now")).to_have_text("0:04.5")
    opened.fill("#time", "7:00")
    opened.keyboard.press("Enter")
    assert "Give a time in this report" in opened.evaluate("time.validationMessage")


def test_only_the_cards_say_what_score_was_needed(opened):
    assert "needed" in opened.text_content(".threat")
    assert "needed" not in opened.text_content("section:has(pre) dl")


@pytest.mark.parametrize(
    ("name", "loud_s", "length_s", "title", "account"),
    [
        ("muted.mkv", 0, 6, "No verdict: nothing was heard", "0 s of 6 s"),
        ("stops.mkv", 2, 2, r"No alarm in the 2(\.\d+)? s heard, of 6 s", "s of 6 s"),
        ("nan.wav", 0, 6, "No verdict: nothing was heard", "0 s of 6 s"),
    ],
)
def test_it_says_how_much_was_heard(page, tmp_path, name, loud_s, length_s, title, account):
    sound = np.zeros(16_000 * length_s, np.float32)
    sound[: 16_000 * loud_s] = 1e-3 * np.random.default_rng(0).standard_normal(16_000 * loud_s)
    if name.endswith(".wav"):
        soundfile.write(tmp_path / name, sound + np.nan, 16_000, "FLOAT")
    else:
        write_video(tmp_path / name, sound, picture_s=6)
    page.goto(report_on(tmp_path / name, Site()).as_uri())
    expect(page.locator(".banner:not(.ok) strong")).to_have_text(re.compile(title))
    expect(page.locator(".banner")).to_contain_text(account)


def test_it_fits_a_phone_and_prints(opened):
    opened.set_viewport_size({"width": 360, "height": 700})
    opened.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    assert 2 <= len(re.findall(rb"/Type /Page\b", opened.pdf(format="A4"))) <= 4


@pytest.mark.parametrize(
    ("sounds", "channels", "headline", "why_no_map"),
    [
        (HOLD_UP, 1, "2 alarms", "mono or stereo"),
        (HOLD_UP, 4, "2 alarms", "order of the channels"),
        ([], 4, "No alarm", "order of the channels"),
    ],
)
def test_without_a_site_file(page, site, tmp_path, sounds, channels, headline, why_no_map):
    page.goto(
        report_on(record(tmp_path / "a.wav", site, sounds, channels=channels), Site()).as_uri()
    )
    expect(page.locator(".banner")).to_contain_text(headline)
    expect(page.locator("#replay")).to_contain_text(why_no_map)
    expect(page.locator("#level .marker")).to_have_count(len(sounds))


def test_clipping_and_lossy_coding_are_declared(site, tmp_path):
    loud = report_on(record(tmp_path / "a.wav", site, HOLD_UP, gain=50), site).read_text("utf-8")
    lossy = report_on(record(tmp_path / "b.ogg", site, [], 1), site).read_text("utf-8")
    assert ("signal clips" in loud, "is lossy" in loud) == (True, False)
    assert ("signal clips" in lossy, "is lossy" in lossy) == (False, True)


def test_past_its_limits_it_keeps_the_gravest_and_counts_the_rest(site, tmp_path, monkeypatch):
    for module in ("report_data", "report"):
        monkeypatch.setattr(f"edge.view.{module}.MOST_EVENTS", 2)
        monkeypatch.setattr(f"edge.view.{module}.MOST_THREATS", 1)
    report = report_on(record(tmp_path / "a.wav", site, HOLD_UP), site)
    data = data_of(report)
    assert [event["label"] for event in data["events"]] == ["gunshot", "scream"]
    assert [bool(clip) for clip in data["clips"]] == [True]
    assert data["hours"]["counts"] == {"gunshot": [1], "scream": [1], "speech": [1]}
    assert "Only 1 of the 2 threats" in report.read_text("utf-8")


def test_the_command_in_a_report_makes_the_same_report(page, site, site_file, monkeypatch):
    monkeypatch.chdir(site_file.parent)
    recording = record(site_file.with_name("till 3.wav"), site, HOLD_UP)
    assert main(["report", str(recording), "--config", str(site_file), "-o", "first.html"]) == 0
    page.goto(site_file.with_name("first.html").as_uri())
    assert main(shlex.split(page.text_content("dt:text-is('Command') + dd"))[1:]) == 0
    first, second = (site_file.with_name(name) for name in ("first.html", "report.html"))
    assert first.read_bytes() == second.read_bytes()


def test_a_truncated_file_with_a_name_that_is_not_utf8_is_reported(site, tmp_path):
    whole, cut = record(tmp_path / "a.wav", site, [], 2), tmp_path / os.fsdecode(b"caf\xe9.wav")
    cut.write_bytes(whole.read_bytes()[:100_000])
    assert main(["report", str(cut), "-o", str(tmp_path / "a.html")]) == 1
    assert "truncated" in (tmp_path / "a.html").read_text("utf-8").lower()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("missing.wav -o a.html", "No such file"),
        ("a.wav -o a.wav", "ends in .html"),
        ("a.wav -o nowhere/a.html", "cannot write"),
        ("a.wav --day today -o a.html", "choose from the journal"),
        ("-o a.html", "give a recording"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["report", *words.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())
