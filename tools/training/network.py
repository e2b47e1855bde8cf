"""The default model's network, and its export.

Every layer is causal, so one pass over a training window teaches every length of look.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.recognise.spectrogram import HOPS_PER_STEP, PLANES
from edge.records import LABELS
from tools.training.pool import FRONTEND
from tools.training.tflite import Graph, weights_of

# Of each convolution: channels in and out, kernel (time, band), and stride.
SPECTRAL_LAYERS = [
    (PLANES + 1, 32, (4, 5), (2, 2)),
    (32, 64, (3, 3), (2, 2)),
    (64, 64, (3, 3), (1, 2)),
    (64, 64, (3, 3), (1, 1)),
    (64, 160, (1, 3), (1, 1)),
]
# Between them the bands are pooled, so that a pattern counts the same at any pitch.
TEMPORAL_LAYERS = [(320, 160, (1, 1), (1, 1)), *[(160, 160, (3, 1), (1, 1))] * 2]
WIDTH = 160


class Layer(nn.Module):
    def __init__(
        self, before: int, after: int, kernel: tuple[int, int], stride: tuple[int, int]
    ) -> None:
        super().__init__()
        self.earlier, self.beside = kernel[0] - stride[0], kernel[1] // 2
        self.convolution = nn.Conv2d(before, after, kernel, stride, (0, self.beside), bias=False)
        self.normalisation = nn.BatchNorm2d(after)
        self.adds = before == after and stride == (1, 1)

    def forward(self, image: Tensor) -> Tensor:
        padded = functional.pad(image, (0, 0, self.earlier, 0)) if self.earlier else image
        result = functional.relu(self.normalisation(self.convolution(padded)), inplace=True)
        return image + result if self.adds else result

    def export(self, graph: Graph, image: int) -> int:
        norm = self.normalisation
        weights, bias = nn.utils.fusion.fuse_conv_bn_weights(
            self.convolution.weight, None, norm.running_mean, norm.running_var,
            norm.eps, norm.weight, norm.bias,
        )  # fmt: skip
        padded = graph.pad(image, (self.earlier, 0), (self.beside, self.beside), (0, 0))
        stride = self.convolution.stride
        kernel = weights.permute(0, 2, 3, 1).detach()
        result = graph.convolve(padded, kernel, bias.detach(), stride, relu=True)
        return graph.apply("ADD", image, result, options="Add") if self.adds else result

    def adopt(self, kernel: Tensor, bias: Tensor) -> None:
        """Take exported weights. The next batch splits the normalisation back out of them."""
        lengths = kernel.flatten(1).norm(dim=1).clamp(min=1e-6)  # Adam's steps suit unit filters
        self.convolution.weight.copy_(kernel.permute(0, 3, 1, 2) / lengths[:, None, None, None])

        def split(norm: nn.BatchNorm2d, images: tuple[Tensor]) -> None:
            variance, mean = torch.var_mean(images[0], (0, 2, 3))
            norm.running_var, norm.running_mean = variance, mean
            norm.weight.copy_(lengths * (variance + norm.eps).sqrt())
            norm.bias.copy_(lengths * mean + bias)
            hook.remove()

        hook = self.normalisation.register_forward_pre_hook(split)


class Network(nn.Module):
    """Gives logits for the labels, then for finer kinds of sound that only training uses."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.spectral = nn.Sequential(*(Layer(*layer) for layer in SPECTRAL_LAYERS))
        self.temporal = nn.Sequential(*(Layer(*layer) for layer in TEMPORAL_LAYERS))
        self.summary = nn.Linear(2 * WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, outputs)
        # These bring each plane near zero mean and unit spread, and add one that says the band.
        offsets = torch.tensor([1.75, 1.75, 0.6, 0]).repeat(FRONTEND.bands, 1)
        offsets[:, PLANES] = torch.linspace(-1, 1, FRONTEND.bands)
        self.register_buffer("offsets", offsets)
        self.register_buffer("scales", torch.tensor([0.7, 0.7, 3, 0]))

    def forward(self, features: Tensor) -> Tensor:
        """From (batch, hops, bands, planes) to (batch, steps, outputs), each from all so far."""
        image = functional.pad(features, (0, 1)) * self.scales + self.offsets
        image = self.spectral(image.permute(0, 3, 1, 2))
        image = torch.cat([image.mean(3, keepdim=True), image.amax(3, keepdim=True)], dim=1)
        steps = self.temporal(image)[..., 0].float()
        mean = steps.cumsum(2) / torch.arange(1, steps.shape[2] + 1, device=steps.device)
        pooled = torch.cat([mean, steps.cummax(2).values], dim=1).transpose(1, 2)
        embedding = functional.relu(self.summary(functional.dropout(pooled, 0.2, self.training)))
        return self.head(embedding)

    @torch.no_grad()
    def adopt(self, exported: bytes, features: Tensor) -> "Network":
        """Answer for the labels as an exported network does. `features` are a typical batch."""
        _, *layers, summary, head = (tuple(map(torch.tensor, w)) for w in weights_of(exported))
        for layer, weights in zip([*self.spectral, *self.temporal], layers, strict=True):
            layer.adopt(*weights)
        for dense, weights in [(self.summary, summary), (self.head, head)]:
            for part, learnt in zip(dense.parameters(), weights, strict=True):
                part[: len(learnt)] = learnt
        self.eval()(features)
        return self.train()

    def export(self, temperature: float) -> bytes:
        """The last step's logits for the labels, divided by `temperature`."""
        graph = Graph(4 * HOPS_PER_STEP, FRONTEND.bands, PLANES)
        # A convolution adds the fourth plane in a fraction of the time that padding takes.
        scaling = self.scales.diag()[:, None, None, :PLANES]
        image = graph.convolve(graph.input, scaling, torch.zeros(PLANES + 1), (1, 1), relu=False)
        image = graph.apply("ADD", image, graph.constant(self.offsets), options="Add")
        for layers, axis in [(self.spectral, 2), (self.temporal, 1)]:
            for layer in layers:
                image = layer.export(graph, image)
            pools = [graph.reduce(name, image, axis, keep=True) for name in ("MEAN", "REDUCE_MAX")]
            image = graph.apply("CONCATENATION", *pools, options="Concatenation", axis=3)
        embedding = graph.dense(image, *(p.detach() for p in self.summary.parameters()), relu=True)
        head = [part.detach()[: len(LABELS)] / temperature for part in self.head.parameters()]
        return graph.serialise(graph.dense(embedding, *head))
