import pytest

from edge.decide.merge import continues
from edge.detect.detector import OnsetKind
from tests.rigs.detections import detection

TAIL = {"kind": OnsetKind.SUSTAINED, "rise_db": -2}


@pytest.mark.parametrize(
    ("first", "second", "at_s", "keys", "merged"),
    [
        ("speech", "speech", 0.4, {}, True),
        ("speech", "speech", 0.4, {"azimuth": 90}, False),
        ("speech", "speech", 11, {}, False),
        ("speech", "stamp", 0.4, {}, False),
        ("stamp", "other", 0.4, {"dbfs": -30, "azimuth": 90}, True),
        ("scream", "scream", 0.4, {"azimuth": 10}, True),
        ("scream", "scream", 0.4, {"azimuth": 90}, False),
        ("scream", "scream", 0.8, {"azimuth": 90, **TAIL}, True),
        ("shout", "scream", 0.8, TAIL, False),
        ("gunshot", "scream", 0.8, {"dbfs": -50, **TAIL}, False),
        ("scream", "gunshot", 0.1, {}, False),
        ("gunshot", "gunshot", 0.08, {"rise_db": 4}, False),
        ("gunshot", "gunshot", 0.2, {"rise_db": 0}, True),
        ("gunshot", "gunshot", 0.8, {"dbfs": -35, **TAIL}, True),
        ("gunshot", "gunshot", 0.8, TAIL, False),
    ],
)
def test_what_is_more_of_an_earlier_sound(first, second, at_s, keys, merged):
    assert continues(detection(first, 1), detection(second, 1 + at_s, **keys)) is merged


@pytest.mark.parametrize("label", ["gunshot", "scream"])
def test_a_sure_threat_is_never_merged_into_a_doubtful_one(label):
    assert not continues(detection(label, 1, score=0.4), detection(label, 1.8, dbfs=-40, **TAIL))
