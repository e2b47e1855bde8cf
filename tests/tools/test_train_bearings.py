from itertools import islice

import numpy as np
import pytest

from edge.locate.arrivals import CELLS
from edge.locate.network import COLUMNS
from edge.recognise.model import Network

torch = pytest.importorskip("torch")
train = pytest.importorskip("tools.bearings.fit")


@pytest.fixture(scope="module")
def examples():
    return list(islice(train.draw_examples([], [], np.random.default_rng(0)), 96))


def test_the_exported_network_computes_what_pytorch_does(examples):
    network = train.fit(examples, 1, np.random.default_rng(0))
    inputs = np.random.default_rng(0).random((CELLS, sum(COLUMNS)), np.float32)
    expected = network(torch.tensor(inputs)).detach().ravel().numpy()
    assert Network(train.export(network)).logits(inputs) == pytest.approx(expected, rel=1e-3)


def test_fitting_lowers_the_error(examples):
    def mean_error(epochs):
        weights = train.export(train.fit(examples, epochs, np.random.default_rng(0)))
        return np.log1p(train.errors_and_radii_deg(weights, examples)[0]).mean()

    assert mean_error(25) < mean_error(1) - 0.1
