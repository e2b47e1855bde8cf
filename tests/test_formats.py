import csv
import io
import json
import re

import av
import pytest
from msgspec.structs import replace

from edge.formats import WRITERS, clock
from edge.records import Event

SHOT = Event(
    id=1,
    start_s=3661.25,
    decided_s=3661.4,
    end_s=3662.0,
    label="gunshot",
    score=0.987,
    alarm=True,
    azimuth_deg=-41.6,
    elevation_deg=-12.0,
    bearing_error_deg=2.0,
    position_m=(4.0, 7.25),
)
HOSTILE = '=cmd|"<b>a</b>" --> &\n\n\tb\x1b[2J'


def written(style, *rows):
    out = io.StringIO(newline="")
    WRITERS[style](iter(rows), out)
    return out.getvalue()


def test_the_table_lines_up_under_its_header():
    talk = replace(SHOT, label="speech", alarm=False, azimuth_deg=None, position_m=None)
    header, shot, speech = written("table", (SHOT, {}), (talk, {})).splitlines()
    assert " ".join(shot.split()) == "01:01:01.250 gunshot 0.99 ALARM -42° ±2° -12° 4.0, 7.2 m"
    assert header.index("label") == shot.index("gunshot") == speech.index("speech")
    assert "ALARM" not in speech


def test_a_player_reads_the_subtitles_at_the_right_times():
    text = written("vtt", (SHOT, {"zone": HOSTILE}), (replace(SHOT, start_s=3700, end_s=3705), {}))
    with av.open(io.BytesIO(text.encode()), format="webvtt") as file:
        cues = [packet for packet in file.demux() if packet.size]
        assert [(cue.pts, cue.duration) for cue in cues] == [(3_661_250, 2000), (3_700_000, 5000)]
        assert (
            bytes(cues[0]).decode().startswith('ALARM gunshot 99%, azimuth -42°, =cmd|"&lt;b&gt;')
        )
    assert text.count("-->") == 2


def test_an_audacity_label_is_three_fields_on_one_line():
    start, end, caption = written("audacity", (SHOT, {"zone": HOSTILE})).split("\t")
    assert (float(start), float(end)) == (3661.25, 3662.0)
    assert caption[:-1].isprintable()


def test_a_spreadsheet_gets_numbers_as_numbers_and_names_as_text():
    (row,) = csv.DictReader(io.StringIO(written("csv", (SHOT, {"zone": HOSTILE})), newline=""))
    assert (row["azimuth_deg"], row["y_m"], row["zone"]) == ("-41.6", "7.25", f"'{HOSTILE}")


@pytest.mark.parametrize("name", ["a;=1+1", "a; @SUM(1)", 'a;"=1', "a\t+1", "a\n-1", "＝1"])
def test_no_formula_begins_wherever_a_spreadsheet_splits_the_cells(name):
    cells = re.split("[,;\t\n]", written("csv", (SHOT, {"zone": name})).partition("\n")[2])[:2]
    assert not any(cell.lstrip('" ').startswith(tuple("=+-@＝")) for cell in cells)


def test_json_keeps_names_exactly_and_the_table_keeps_them_harmless():
    assert json.loads(written("json", (SHOT, {"zone": HOSTILE})))["zone"] == HOSTILE
    assert written("table", (SHOT, {"zone": HOSTILE})).replace("\n", "", 2).isprintable()


@pytest.mark.parametrize(
    ("style", "start"), [("table", "No events."), ("vtt", "WEBVTT\n"), ("csv", "id,time,start_s")]
)
def test_no_events_still_make_a_valid_file(style, start):
    assert written(style).startswith(start)


def test_rounding_carries_into_the_minutes():
    assert clock(3599.9996) == "01:00:00.000"


@pytest.mark.parametrize("style", ["table", "vtt", "audacity"])
def test_a_confirmed_event_says_so(style):
    assert "CONFIRMED" in written(style, (replace(SHOT, confirmed=True), {}))
    assert "CONFIRMED" not in written(style, (SHOT, {}))


def test_csv_says_whether_an_event_was_confirmed():
    text = written("csv", (SHOT, {}), (replace(SHOT, confirmed=True), {}))
    assert [row["confirmed"] for row in csv.DictReader(io.StringIO(text))] == ["False", "True"]
