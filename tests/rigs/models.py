"""Tiny real models, signed, and a site that takes them."""

from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from edge.recognise.bundle import Manifest, read_bundle, write_bundle
from edge.recognise.model import seal
from edge.recognise.spectrogram import PLANES, Spectrogram
from edge.site import load_site
from edge.update.signatures import make_key, read_private_key, sign
from tools.training.tflite import Graph

SECTION = '[models]\npath = "models"\nkeys_file = "maker.key.pub"\n'
NEWER = 1000  # than any shipped model


def tiny_model(path, version=NEWER, hidden=(), **fields):
    """Calls every sound a gunshot. `hidden` layers, by their widths, only make it bigger."""
    frontend = Spectrogram()
    graph = Graph(8, frontend.bands, PLANES)
    rows, widths = graph.reduce("MEAN", graph.input, 1, 2), [PLANES, *hidden]
    for before, width in pairwise(widths):
        weights = np.random.default_rng(version).standard_normal((width, before)) / before
        rows = graph.dense(rows, weights, np.zeros(width))
    logits = graph.dense(rows, np.full((2, widths[-1]), 0.1), [5.0, 0.0])
    settings = {
        "name": "tiny",
        "labels": ["gunshot", "other"],
        "windows_s": [0.1],
        "thresholds": {},
    }
    manifest = Manifest(version=version, frontend=frontend, **settings | fields)
    write_bundle(path, seal(manifest, graph.serialise(logits)))
    return path


class Maker:
    """Someone with a key, which the site file in `folder` trusts if the name is the default."""

    def __init__(self, folder, name="maker"):
        self.folder, self.site_file = folder, folder / "site.toml"
        self.public = make_key(folder / f"{name}.key", name, "")
        self.key = read_private_key(folder / f"{name}.key", str)
        if not self.site_file.exists():
            self.site_file.write_text(SECTION)
        self.site = load_site(self.site_file)

    def file(self, version=NEWER, **fields):
        path = tiny_model(self.folder / f"tiny-{version}.model", version, **fields)
        path.write_bytes(sign(path.read_bytes(), self.key))
        return path

    def shipped_as(self, version):
        """The real model, under another version, signed."""
        bundle, path = read_bundle(), self.folder / f"earshot-{version}.model"
        write_bundle(path, replace(bundle, manifest=replace(bundle.manifest, version=version)))
        return sign(path.read_bytes(), self.key)

    def signed(self, version=NEWER, **fields):
        return self.file(version, **fields).read_bytes()
