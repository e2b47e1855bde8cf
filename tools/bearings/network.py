"""The bearing network: how far to trust each first arrival, and how to allow for its echoes.

It never names a direction. It only weighs and combines what is left of each cell once a plane wave
is taken out, so a lone plane wave is found exactly. Tensors are shaped (..., cells, columns).
"""

import torch
from torch import Tensor
from torch.nn import Linear, Module

from edge.locate.image_sources import GEOMETRY
from edge.locate.intensity import FEATURES, RESIDUALS
from edge.locate.network import COLUMNS

WIDTH, GAINS = 40, 16
LEAST = 1e-5
# These bring each kind of input to about unit size.
RESIDUAL_SCALES = torch.tensor([3] * 6 + [0.4] * 3 + [1] * 3)
SUMMARY_SCALE = 0.3


class TorchBearingNetwork(Module):
    def __init__(self, feature_means: Tensor, whitening: Tensor) -> None:
        super().__init__()
        self.feature_means, self.whitening = feature_means, whitening
        self.features = Linear(FEATURES, WIDTH)
        self.own, self.overall = Linear(WIDTH, WIDTH, False), Linear(WIDTH, WIDTH, False)
        self.vote = Linear(WIDTH, 1, False)
        self.residuals = Linear(RESIDUALS, WIDTH, False)
        self.geometry = Linear(GEOMETRY, WIDTH, False)
        self.hidden = Linear(WIDTH, WIDTH)
        self.heads = Linear(WIDTH, 3 + 3 + GAINS, False)  # by axis a trust and a doubt; the gains
        self.parts, self.echoes = Linear(6, GAINS, False), Linear(GAINS, 3, False)
        self.radius = Linear(9 + GEOMETRY, 3, False)

    def forward(self, inputs: Tensor) -> Tensor:
        """As `edge.locate.network` lays out its input and output."""
        features, bins, residuals, geometry = inputs.split(COLUMNS, -1)
        weights, state = self.weigh(features, bins)
        step, radius_deg = self.refine(state, bins, residuals, geometry[..., :1, :])
        return torch.cat([weights, step.mT, radius_deg], -2)

    def weigh(self, features: Tensor, bins: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's share of the vote, and what `refine` needs to know of the cell."""
        hidden = self.features((features - self.feature_means) @ self.whitening).relu()
        state = self.own(hidden) + self.overall(hidden.mean(-2, keepdim=True))
        return _shares(self.vote(state.relu()), bins)[0], state

    def refine(
        self, state: Tensor, bins: Tensor, residuals: Tensor, geometry: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The step toward the source along each axis, and the error radius after it."""
        hidden = state + self.residuals(residuals * RESIDUAL_SCALES) + self.geometry(geometry)
        trusts, doubts, gains = self.heads(self.hidden(hidden.relu()).relu()).split(
            [3, 3, GAINS], -1
        )
        steps = residuals[..., :3] - self.echoes(gains * self.parts(residuals[..., :6]))
        shares, totals = _shares(trusts, bins)
        step = _over_cells(shares * steps)
        # The radius only describes the bearing, so its loss must not reach the step.
        spread = _over_cells(shares * (steps - step) ** 2)
        summary = (torch.cat([totals, spread, step**2], -1).detach() + LEAST).log()
        overall = self.radius(torch.cat([summary * SUMMARY_SCALE, geometry], -1))
        return step, (overall + _over_cells(shares.detach() * doubts)).exp().sum(-1, keepdim=True)


def _shares(logits: Tensor, bins: Tensor) -> tuple[Tensor, Tensor]:
    """Weights that sum to one. A room errs alike at one frequency, so repeats count for less."""
    weights = logits.clamp(-30, 30).exp()
    weights = weights * (bins @ (bins.mT @ weights)).rsqrt()
    totals = _over_cells(weights)
    return weights / totals, totals


def _over_cells(values: Tensor) -> Tensor:
    return values.sum(-2, keepdim=True)
