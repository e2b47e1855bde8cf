import csv
import hashlib
import io
import json
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
import soundfile

from edge.act.output import Outcome
from edge.cli import export, main
from edge.journal.evidence_key import evidence_fingerprint, sign
from edge.journal.incident import incident_around
from edge.journal.store import Store
from edge.recognise.bundle import read_bundle, shipped
from edge.site import parse_site
from tests.rigs.journal import NOON, JournalRig, event, wait_for

ODD_ZONE = """=1+1 <b>O'Neil's "corner"</b>"""
SECRETS = """
[[camera]]
host = "127.0.0.1"
username = "operator"
password_file = "camera.secret"
"""


@pytest.fixture
def box(tmp_path, capsys, monkeypatch):
    """A hold-up at 13:00:40 London time, and a stamp on the next day."""
    monkeypatch.chdir(tmp_path)
    box = JournalRig(
        tmp_path, "keep_incident_audio = true\nmax_mib = 8\naudio_expiry_days = 3660" + SECRETS
    )
    with box.start() as writer:
        writer.note("fault", "the sensor is \x1b[2Jmuffled")
        shot, scream = event(2, 40, position_m=(5, 2)), event(3, 45, "scream", position_m=(19, 11))
        box.hear(50, event(1, 20, "speech", clock="unset"), shot, scream)
        writer.report(Outcome(2, "alarm contact", "closed"))
        writer.publish(event(4, 86_400, "stamp", position_m=(1, 1)))

    def earshot(*words, status=0):
        assert main([*words, "--config", str(box.site_file)]) == status
        return capsys.readouterr()[bool(status)]

    box.earshot = earshot
    return box


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ([], [1, 2, 3, 4]),
        (["--alarm"], [2, 3]),
        (["--label", "Scream, stamp"], [3, 4]),
        (["--zone", "counter"], [2, 4]),
        (["--zone", ODD_ZONE], [3]),
        (["--day", "2027-07-05", "--zone", "Counter"], [2]),
        (["--from", "2027-07-05 13:00:40", "--to", "13:00:45"], [2]),
        (["--to", "2027-07-05"], [1, 2, 3]),
        (["--last", "2"], [3, 4]),
    ],
)
def test_search(box, search, found):
    lines = box.earshot("events", "--json", *search).splitlines()
    assert [json.loads(line)["id"] for line in lines] == found


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["events", "--zone", "' OR 1 --"], "there are 'Counter'"),
        (["events", "--label", "shot"], "'gunshot'"),
        (["events", "--from", "2027-07-06", "--to", "2027-07-04"], "is not after"),
        (["events", "--day", "14:00"], "takes a date"),
        (["events", "--vtt"], "--video-start"),
        (["events", "--video-start", "14:00", "--video-length", "99999999999d"], "a century"),
        (["mark", "aa-99", "true"], "no event is named"),
        (["mark", "aa-1", "true"], "was no alarm"),
        (["export", "last", "-o", "site.toml"], "exists"),
        (["record", "8h"], "no listener is running"),
    ],
)
def test_mistakes_get_one_line(box, words, cause):
    [line] = box.earshot(*words, status=1).splitlines()
    assert cause in line


def test_the_latest_are_found_though_an_alarm_overtook_them_on_the_way_in(tmp_path):
    box = JournalRig(tmp_path)
    with closing(Store(box.path)) as store:
        store.write([event(9, 90), *(event(number, number, "stamp") for number in range(1, 9))])
    assert box.names(last=2) == ["aa-8", "aa-9"]


def test_the_table_is_in_local_time_and_shows_doubt_and_outputs(box):
    _, speech, shot, *_ = box.earshot("events").splitlines()
    assert "unset" in speech
    for cell in ("2027-07-05 13:00:40", "ALARM", "aa-2", "Counter", "alarm contact closed"):
        assert cell in shot


def test_a_zone_name_stays_text_in_a_spreadsheet(box):
    [row] = csv.DictReader(io.StringIO(box.earshot("events", "--csv", "--label", "scream")))
    assert (row["name"], row["zone"], row["x_m"]) == ("aa-3", f"'{ODD_ZONE}", "19.0")


def test_notes_are_listed_without_escape_codes(box):
    assert "13:00:00+01:00  fault      the sensor is  [2Jmuffled" in box.earshot(
        "events", "--notes"
    )


def test_cctv_labels_count_from_the_videos_first_frame(box):
    video = ["--video-start", "2027-07-05 13:00:40.5", "--video-length", "10m"]
    labels = [line.split("\t") for line in box.earshot("events", "--audacity", *video).splitlines()]
    assert [(float(start), float(end)) for start, end, _ in labels] == [(0, 0.5), (4.5, 5.5)]
    subtitles = box.earshot("events", "--vtt", *video)
    assert "00:00:04.500 --> 00:00:06.500\nALARM scream 90%, =1+1 &lt;b&gt;" in subtitles


def test_searching_does_not_import_numba(box):
    script = "import sys; from edge.cli import main; main(); sys.exit('numba' in sys.modules)"
    command = [sys.executable, "-c", script, "events", "--config", box.site_file]
    assert "aa-2" in subprocess.check_output(command, text=True)


def test_a_mark_can_be_corrected_and_both_are_kept(box):
    box.earshot("mark", "LAST", "Drill")
    assert "aa-3 (scream, 2027-07-05 13:00:45)" in box.earshot(
        "mark", "aa-3", "false", "--remark=child"
    )
    assert [entry.mark for entry in box.reader.events(alarms_only=True)] == [None, "false"]
    assert [(m.verdict, m.remark) for m in box.reader.marks("aa-3")] == [
        ("drill", ""),
        ("false", "child"),
    ]
    assert json.loads(box.earshot("events", "--json", "--last=1", "--alarm"))["mark"] is False


def test_a_mark_names_the_incidents_other_alarms_and_takes_them_all_at_once(box):
    assert "in this incident: aa-2\n" in box.earshot("mark", "last", "false")
    assert "aa-1 (speech)" in box.earshot("mark", "aa-2", "aa-1", "true", status=1)
    assert [entry.mark for entry in box.reader.events(alarms_only=True)] == [None, "false"]
    assert "Still" not in box.earshot("mark", "aa-2", "aa-3", "last", "drill")
    assert [len(box.reader.marks(name)) for name in ("aa-2", "aa-3")] == [1, 2]


def test_a_mark_promises_no_adaptation_from_audio_that_is_gone(box):
    [clip] = box.reader.clips()
    box.reader.path_of(clip).unlink()
    assert "There is no audio of it" in box.earshot("mark", "last", "false")


def test_marking_glass_false_promises_no_adaptation(tmp_path, capsys):
    box = JournalRig(tmp_path)
    with box.start() as writer:
        writer.publish(event(1, 10, "glass", alarm=True))
    assert main(["mark", "last", "false", "--config", str(box.site_file)]) == 0
    assert "only shots and screams" in capsys.readouterr().out


def test_export_holds_the_incident_and_packs_it_with_hashes_and_no_secrets(box):
    printed = box.earshot("export", "aa-3")
    path, [clip] = box.path.with_name("incident-aa-3.zip"), box.reader.clips()
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    del files["SHA256SUMS.sig"], files["evidence-key.pem"]
    sums = dict(line.split("  ")[::-1] for line in files.pop("SHA256SUMS").decode().splitlines())
    assert sums == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert (sums[f"audio/{clip.file}"], clip.held) == (clip.sha256, True)
    assert [entry["id"] for entry in json.loads(files["journal.json"])["events"]] == [1, 2, 3]
    assert not any(secret in b"".join(files.values()) for secret in (b'operator"', b".secret"))
    assert parse_site(files["site.toml"].decode(), path).zones == box.site.zones
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert (digest in printed, digest in box.notes()) == (True, True)


def test_export_packs_the_model_that_classified(box):
    path = next(iter(shipped().values()))
    manifest = read_bundle(path).manifest
    box.site_file.write_text(box.site_file.read_text() + '[models]\npath = "."\nkeys_file = "k"')
    shutil.copy(path, "namesake.model")
    box.write(event(9, 5000, model=f"{manifest.name} {manifest.version}")).earshot("export", "last")
    with zipfile.ZipFile("incident-aa-9.zip") as archive:
        assert archive.read(f"models/{path.name}") == path.read_bytes()
        assert "models/namesake.model" in archive.namelist()
        assert "there is no audio" in str(json.loads(archive.read("manifest.json"))["warnings"])


def test_export_tells_of_audio_that_was_changed(box, caplog):
    with box.reader.path_of(*box.reader.clips()).open("ab") as file:
        file.write(b"x")
    box.earshot("export", "last", status=1)
    assert "DOES NOT MATCH" in caplog.text


def test_an_export_in_mid_incident_waits_for_the_rest_of_the_audio(box, monkeypatch):
    def the_rest(_):
        box.hear(70)
        wait_for(lambda: box.reader.clips()[-1].sha256)

    monkeypatch.setattr(export, "time", SimpleNamespace(time=time.time, sleep=the_rest))
    with box.start("bb", later := NOON + timedelta(days=2)):
        box.hear(9, event(1, 5, run="bb", began=later))
        wait_for(lambda: len(box.reader.clips()) == 2)
        box.earshot("export", "last")
    with zipfile.ZipFile("incident-bb-1.zip") as archive:
        assert soundfile.info(archive.open(archive.namelist()[0])).duration == 66


def test_every_alarm_of_a_chain_gives_the_same_incident(tmp_path):
    box = JournalRig(tmp_path).write(
        event(1, 0), event(2, 95, end_s=105), event(3, 194), event(4, 286)
    )
    for name in ("aa-2", "aa-3"):
        assert set(incident_around(box.reader, box.reader.event(name)).marks) == {"aa-2", "aa-3"}


def repack(path, **changes):
    with zipfile.ZipFile(path) as old:
        files = {name: old.read(name) for name in old.namelist()} | changes
    with zipfile.ZipFile("changed.zip", "w") as new:
        for name, data in files.items():
            if data is not None:
                new.writestr(name, data)
    return "changed.zip"


def test_verify_finds_any_change_and_any_other_key(box, capsys, tmp_path):
    key = box.earshot("export", "last", "-o", "a.zip").partition("Signed by ")[2].split()[0]
    assert key == evidence_fingerprint(box.site_file)
    assert main(["verify", repack("a.zip"), "--fingerprint", f" {key[7:]}\n"]) == 0
    with zipfile.ZipFile("a.zip") as archive:
        old, new = (hashlib.sha256(d).hexdigest() for d in (archive.read("site.toml"), b"x"))
        sums = archive.read("SHA256SUMS").decode().replace(old, new)
    redone, (other_key, signature) = (
        {"site.toml": "x", "SHA256SUMS": sums},
        sign(sums, tmp_path / "b"),
    )
    for changes, cause in [
        ({"site.toml": "x"}, "site.toml was changed"),
        ({"report.html": None}, "report.html was removed"),
        ({"more.txt": "x"}, "more.txt was added"),
        (redone, "its signature fails"),
        (redone | {"SHA256SUMS.sig": None, "evidence-key.pem": None}, "NOT signed"),
        (
            redone | {"SHA256SUMS.sig": bytes.fromhex(signature), "evidence-key.pem": other_key},
            "ANOTHER key",
        ),
        ({"SHA256SUMS": None}, "no evidence pack"),
    ]:
        assert main(["verify", repack("a.zip", **changes), "--fingerprint", key]) == 1
        assert cause in capsys.readouterr().err


def test_openssl_checks_the_signature_without_earshot(box):
    box.earshot("export", "last", "-o", "a.zip")
    shutil.unpack_archive("a.zip", "pack")
    words = "-verify -pubin -inkey evidence-key.pem -rawin -in SHA256SUMS -sigfile SHA256SUMS.sig"
    assert b"Success" in subprocess.check_output(["openssl", "pkeyutl", *words.split()], cwd="pack")


def test_export_tells_of_audio_that_was_deleted(box, capsys):
    box.reader.path_of(*box.reader.clips()).unlink()
    box.earshot("export", "last", "-o", "a.zip", status=1)
    assert main(["verify", "a.zip"]) == 1
    assert "EVIDENCE IS MISSING" in capsys.readouterr().out


def test_a_hold_can_be_released(box):
    box.earshot("export", "aa-2")
    box.earshot("export", "aa-3", "--release")
    assert [clip.held for clip in box.reader.clips()] == [False]


def test_record_has_the_running_listener_keep_that_long(tmp_path, capsys):
    from tests.rigs.listener import Running

    with Running(tmp_path, '[journal]\npath = "events.db"\nmax_mib = 8') as running:
        assert main(["record", "2s", "--config", str(running.site_file)]) == 0
        wait_for(lambda: not running.client.status().recording_s)
    [clip] = JournalRig(tmp_path).reader.clips()
    assert (clip.kind, clip.end_s - clip.start_s) == ("day", pytest.approx(2))
    assert "Recording until" in capsys.readouterr().out
