import json

import pytest

from edge.cli import main
from edge.cli.demo import Show
from edge.recognise.bundle import DEFAULT
from edge.recognise.model import load_model
from edge.simulate.holdup import CUES


def test_the_demo_names_and_places_each_sound(capsys):
    assert main(["demo", "--json"]) == 0
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    talk, blow, *threats = (event["label"] for event in events)
    assert (talk, threats) == ("speech", ["gunshot", "scream", "gunshot"])
    assert blow in {"stamp", "other"}  # to the model, many a harmless blow is both
    assert [event["alarm"] for event in events] == [False, False, True, True, True]
    talk_deg, *others_deg = (event["azimuth_deg"] for event in events)
    assert talk_deg == pytest.approx(CUES[0].bearing_deg[0], abs=15)  # speech has no sharp onset
    assert others_deg == pytest.approx([cue.bearing_deg[0] for cue in CUES[1:]], abs=5)


def test_the_demo_says_it_is_synthetic_and_shows_contacts_and_camera(capsys):
    main(["demo"])
    notice, _, _, talk, _, shot, scream, _ = capsys.readouterr().out.splitlines()
    assert "Synthetic" in notice
    assert "ALARM" not in talk
    assert " by the door  0." in shot
    assert "ALARM      turns to" in shot
    assert scream.endswith("held on the gunshot")


def test_the_building_gives_one_event_a_sound_and_names_its_place(capsys):
    assert main(["demo", "--building", "--json"]) == 0
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    alarms = [event for event in events if event["alarm"]]
    places = [event["zone"] or event["room"] for event in alarms]
    assert places == ["by the door", "the queue", "the counter", "Office"]
    hip = alarms[2]
    assert [*hip["position_m"], hip["height_m"]] == pytest.approx([13, 4, 0.9], abs=0.3)


def test_the_demo_says_when_it_starts_again():
    show = Show(load_model(DEFAULT), building=False, narrated=False)
    show.play()
    assert not show.status().warnings
    show.play()
    assert "started again" in show.status().warnings[0]
    assert not next(event for event in show.status().events if event.alarm).confirmed
