from pathlib import Path

import numpy as np
import pytest

from edge.records import Event
from tools.evaluation import scoring
from tools.training.corpus import Clip
from tools.training.trials import WINDOW, Trial


def trial(truth, *answers, group="g"):
    events = [
        Event(id=1, start_s=at_s, decided_s=at_s, label=label, score=1, alarm=alarm)
        for at_s, label, alarm in answers
    ]
    return Trial(Clip(Path(f"{group}.wav"), truth, group), 1.0, 20.0, events, np.zeros(1, WINDOW))


def test_the_answer_is_the_first_alarm_or_else_the_nearest_event():
    assert trial("other", (1, "stamp", False), (2, "scream", True)).answer.label == "scream"
    assert trial("other", (0.5, "chair", False), (1.1, "stamp", False)).answer.label == "stamp"


def test_a_threat_needs_its_label_and_the_alarm():
    answers = [(1, "gunshot", True), (1, "gunshot", False), (1, "scream", True)]
    assert [scoring.is_missed(trial("gunshot", a)) for a in answers] == [False, True, True]


def test_no_failure_in_300_bounds_the_rate_near_one_percent():
    assert scoring.upper_bound(0, 300) == pytest.approx(3 / 300, rel=0.01)


def test_the_report_counts_false_alarms_and_names_the_culprit():
    quiet = [trial("stamp", (1, "stamp", False), group=str(n)) for n in range(99)]
    report = scoring.report([*quiet, trial("other", (1, "gunshot", True), group="slam")])
    assert "everyday sounds: 10.0 (" in report
    assert "slam.wav" in report
