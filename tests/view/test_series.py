from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.view.series import MISSING, LevelSeries


def unpacked(series):
    return np.frombuffer(series.pack().tenths_db, np.int16).tolist()


def test_a_gap_stays_a_gap_and_silence_stays_a_number():
    series = LevelSeries(0.125)
    for at_s, level_db in [(10.0, -60.04), (10.125, -np.inf), (10.5, -3.26)]:
        series.add(at_s, level_db)
    assert series.pack().start_s == 10.0
    assert unpacked(series) == [-600, -1400, MISSING, MISSING, -33]


@given(st.lists(st.integers(-120, 0), min_size=1, max_size=200))
def test_a_full_trace_grows_coarser_and_keeps_every_peak_in_its_place(levels_db):
    series = LevelSeries(0.125)
    with patch("edge.view.series.MOST_VALUES", 16):
        for index, level_db in enumerate(levels_db):
            series.add(index / 8, level_db)
    each = round(series.step_s * 8)
    peaks = [10 * max(levels_db[at : at + each]) for at in range(0, len(levels_db), each)]
    assert unpacked(series) == peaks
    assert len(peaks) <= 16
