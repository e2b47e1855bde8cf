"""A journal, its audio and an evidence pack that release 0.1.0 wrote."""

import json
import shutil
from datetime import datetime, timezone
from pathlib import Path

import pytest

from edge.cli import main
from edge.journal.reader import Reader
from edge.site import load_site
from tests.rigs.journal import JournalRig


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("journal"), tmp_path / "copy"))
    return Path.cwd()


def test_its_events_marks_and_outcomes_are_read(folder, capsys):
    assert main(["events", "--json", "--config", "site.toml"]) == 0
    shot, scream = map(json.loads, capsys.readouterr().out.splitlines())
    assert (shot["label"], shot["mark"], shot["outcomes"][0]["action"]) == (
        "gunshot",
        True,
        "closed",
    )
    assert (scream["mark"], scream["marked"]["remark"]) == (False, "a child")


def test_it_is_reported_with_its_audio_and_says_that_it_has_no_settings(folder):
    assert main(["report", "--config", "site.toml", "--day", "2026-06-01", "-o", "day.html"]) == 0
    page = (folder / "day.html").read_text("utf-8")
    assert page.count("data:audio/mpeg") == 2
    assert "The journal has no settings for the events" in page


def test_a_listener_writes_on_in_it_and_its_held_audio_stays(folder):
    with JournalRig(folder).start("bb", datetime(2027, 1, 1, tzinfo=timezone.utc)):
        pass
    reader = Reader(load_site(folder / "site.toml"))
    assert (len(list(reader.events())), [clip.held for clip in reader.clips()]) == (2, [True])


def test_its_pack_still_checks_but_passes_for_no_boxs_key(folder, capsys):
    assert main(["verify", "incident.zip"]) == 0
    assert "format 1, which has no signature" in capsys.readouterr().out
    assert main(["verify", "incident.zip", "--fingerprint", "SHA256:any"]) == 1
