import re

import numpy as np
import pytest

from tools.bearings.tables import TABLES
from tools.bearings.trials import TrialMaker


def table(name, sounds):
    head, *rows = TABLES[name](TrialMaker([], sounds, np.random.default_rng(0)))
    return [dict(zip(head, row, strict=True)) for row in rows]


def median_deg(cell):
    return float(re.match(r"[\d.]+", cell)[0])


def test_the_first_arrival_beats_the_histogram_on_shots():
    shots = table("cost", 5)[0]
    assert median_deg(shots["first arrival"]) < 1 < median_deg(shots["histogram"])


@pytest.mark.slow
def test_the_square_is_as_accurate_as_the_peers_which_do_find_the_source():
    for row in table("square", 20):
        peers_deg = [median_deg(row[peer]) for peer in ("NormMUSIC, azimuth", "SRP, azimuth")]
        assert median_deg(row["first arrival"]) <= min(peers_deg) < 15
