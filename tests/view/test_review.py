"""The review pages over HTTPS, on a real listener that writes for a server which may not."""

import io
import os
import re
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest
import requests
import soundfile
from msgspec.structs import replace
from PIL import Image
from playwright.sync_api import expect

from edge.act.output import Picture
from edge.cli import main
from edge.errors import EarshotError
from edge.journal import edits
from edge.journal.evidence_key import evidence_fingerprint
from edge.journal.files import keep_picture
from edge.journal.reader import Reader
from edge.journal.store import Store
from edge.site import Site, load_site
from edge.site.view import Reviewer, View
from edge.view import review
from edge.view.access import load_access
from edge.view.server import serving
from tests.rigs.browser import MARKUP, watched_page
from tests.rigs.listener import RELAY, Running, wait_for

ANN, GUARD = "a reviewer's password", "the guard's password"
SITE = """
[journal]
path = "events.db"
max_mib = 8
keep_incident_audio = true
[view]
port = 0
password_file = "guard.secret"
[[view.reviewer]]
name = "Ann Lee"
password_file = "ann.secret"
"""


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """A shot with a picture, and a scream. A restart has sealed their audio."""
    folder = tmp_path_factory.mktemp("box")
    (folder / "ann.secret").write_text(ANN)
    (folder / "guard.secret").write_text(GUARD)
    Image.new("RGB", (64, 48)).save(jpeg := io.BytesIO(), "JPEG")
    with Running(folder, RELAY + SITE) as box:
        for count, label in enumerate(["gunshot", "scream"], 1):
            box.sensor.play(label)
            wait_for(lambda: sum(bool(e.end_s) for e in box.client.status().events) == count)  # noqa: B023
    site = load_site(box.site_file)
    shot, _ = Reader(site).events(alarms_only=True)
    stamp = replace(shot, name="other-1", label="stamp", alarm=False)
    with closing(Store(site.journal.path)) as store:
        picture = Picture(shot.id, "Door", jpeg.getvalue())
        store.write([keep_picture(site.journal, picture, shot, shot.time), stamp])
    with Running(folder, RELAY + SITE) as box, pytest.MonkeyPatch.context() as patch:
        patch.setattr(review, "os", SimpleNamespace(access=lambda *_: False, W_OK=os.W_OK))
        box.reader = Reader(site)
        box.shot, box.scream = box.reader.events(alarms_only=True)
        with serving(site, box.client.status, box.site_file) as box.url:
            yield box


@pytest.fixture
def page(browser, box):
    with watched_page(browser, ignore_https_errors=True) as page:
        page.goto(box.url + "review/")
        page.fill("[name=name]", " ann lee")
        page.fill("[name=password]", ANN)
        page.keyboard.press("Enter")
        expect(page.locator("tbody tr")).to_have_count(2)
        yield page


@pytest.fixture
def http(box):
    with requests.Session() as session:
        session.trust_env, session.verify = (
            False,
            box.site_file.with_name("site.state") / "view.pem",
        )
        yield session


def reviews(box):
    return [note.text for note in box.reader.notes(kind="review")]


def test_a_reviewer_sees_the_picture_and_each_listen_is_journalled(page, box):
    page.click("tr:has(.gunshot) a")
    expect(page.locator("figure img")).to_have_js_property("naturalWidth", 64)
    assert "data:audio" not in page.content()
    page.click("button:text-is('Listen')")
    page.wait_for_function("() => document.querySelector('audio')?.duration > 1")
    assert f"Ann Lee listened to {box.shot.name}" in reviews(box)


def test_many_alarms_are_marked_at_once_under_the_reviewers_name(page, box):
    page.check("#every")
    page.fill("[name=remark]", MARKUP)
    page.click("button[value=drill]")
    expect(page.get_by_role("status")).to_have_text("Marked 2 alarms as a drill.")
    expect(page.locator("tbody")).to_contain_text(MARKUP)
    marks = [alarm.marked for alarm in box.reader.events(alarms_only=True)]
    assert [(m.verdict, m.user, m.remark) for m in marks] == [("drill", "Ann Lee", MARKUP)] * 2


def test_acknowledging_clears_the_live_view_and_leaves_the_box_armed(page, box):
    page.evaluate("document.querySelector('[name=seen]').value = 'an earlier alarm'")
    page.click("button:text-is('Acknowledge')")
    expect(page.get_by_role("status")).to_contain_text("NOT acknowledged")
    page.click("button:text-is('Acknowledge')")
    expect(page.get_by_role("status")).to_contain_text("Acknowledged.")
    page.click("text=Live view")
    expect(page.locator("#banner strong")).to_contain_text("Listening")
    wait_for(lambda: any("Ann Lee" in note.text for note in box.reader.notes(kind="acknowledged")))
    assert not box.client.status().modes


def test_the_evidence_is_downloaded_signed_whole_and_journalled(page, box, capsys):
    page.click("tr:has(.scream) a")
    with page.expect_download() as download:
        page.click("[name=evidence]")
    pack = download.value.path()
    assert main(["verify", str(pack), "--fingerprint", evidence_fingerprint(box.site_file)]) == 0
    assert "by Ann Lee" in capsys.readouterr().out
    with zipfile.ZipFile(pack) as archive:
        names = {name.partition("/")[0]: name for name in archive.namelist()}
        mono = soundfile.info(archive.open(names["mono"]))
        assert b"data:image/webp" in archive.read("report.html")
    assert (mono.channels, mono.subtype, "pictures" in names) == (1, "PCM_16", True)
    assert f"Ann Lee downloaded the evidence of {box.scream.name}" in reviews(box)[-1]
    assert all(file.held for file in box.reader.files())


def test_the_report_of_the_listed_days_is_downloaded_and_journalled(page, box):
    with page.expect_download() as download:
        page.click("text=Download the report of these days")
    assert box.shot.name in download.value.path().read_text("utf-8")
    assert "Ann Lee downloaded the report of 20" in reviews(box)[-1]


def test_signing_out_ends_the_session_for_a_copied_cookie_too(page, box, http):
    [cookie] = page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Strict")
    copied = {cookie["name"]: cookie["value"]}
    assert http.get(box.url + "status", cookies=copied).status_code == 200
    page.click("text=Sign out")
    expect(page.locator("[name=password]")).to_be_visible()
    assert http.get(box.url + "status", cookies=copied).status_code == 401


def test_a_guards_password_only_watches(box, http):
    http.auth = "Ann Lee", GUARD
    assert http.get(box.url + "status").status_code == 200
    assert (
        http.post(box.url + "review/sign-in", {"name": "Ann Lee", "password": GUARD}).status_code
        == 403
    )
    for path in ("mark", "acknowledge", "download", f"alarm/{box.shot.name}"):
        assert http.post(f"{box.url}review/{path}").url.endswith("/sign-in")


def test_a_form_needs_its_own_origin_and_its_token(box, http):
    listed = http.post(box.url + "review/sign-in", {"name": "Ann Lee", "password": ANN})
    [token] = set(re.findall('name="token" value="(.*?)"', listed.text))
    form, before = {"name": box.shot.name, "verdict": "false"}, box.reader.marks(box.shot.name)
    foreign = {"Origin": "https://other.example"}
    assert http.post(box.url + "review/mark", form).status_code == 403
    assert (
        http.post(box.url + "review/mark", form | {"token": token}, headers=foreign).status_code
        == 403
    )
    assert box.reader.marks(box.shot.name) == before
    assert http.get(box.url + "review/?from=yesterday").status_code == 400
    assert "No event is named" in http.get(box.url + "review/alarm/none").text


def test_a_sound_that_was_no_alarm_is_neither_shown_nor_downloaded(box, http):
    listed = http.post(box.url + "review/sign-in", {"name": "Ann Lee", "password": ANN})
    form = {"token": re.search('name="token" value="(.*?)"', listed.text)[1], "name": "other-1"}
    for path in ("alarm/other-1", "download"):
        assert "was no alarm" in http.post(f"{box.url}review/{path}", form | {"evidence": ""}).text


def test_altered_audio_is_told_before_anyone_asks_to_listen(page, box):
    path = box.reader.path_of(*box.reader.clips())
    whole = path.read_bytes()
    path.write_bytes(whole + b"!")
    try:
        page.click("tr:has(.gunshot) a")
        expect(page.locator(".banner.fault")).to_contain_text("has changed since it was stored")
    finally:
        path.write_bytes(whole)


def test_review_is_off_until_the_site_names_reviewers(tmp_path, http):
    with Running(tmp_path, '[journal]\npath = "events.db"') as plain:
        with pytest.raises(EarshotError, match="no reviewers"):
            plain.client.edit(edits.Sign(""))
        with serving(Site(view=View(port=0)), plain.client.status) as url:
            assert http.get(url + "review/sign-in").status_code == 404


def test_a_reviewer_may_not_share_the_guards_password(box):
    site = load_site(box.site_file)
    site.view.reviewers.append(Reviewer("Bo", site.view.password_file))
    with pytest.raises(EarshotError, match="unlike the others'"):
        load_access(site, box.site_file)
