"""A model as one file of data: a zip of `manifest.json` and weights."""

import hashlib
import zipfile
import zlib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from edge.errors import EarshotError
from edge.recognise.descriptors import Descriptors
from edge.recognise.shot_frames import ShotFrames
from edge.recognise.spectrogram import Spectrogram
from edge.records import Label

FORMAT = 2  # format 1 lacked only optional parts
SUFFIX = ".model"
DEFAULT = "earshot"
BEARINGS = "bearings.tflite"
SHIPPED_BEARINGS = Path(str(files("edge.models"))) / BEARINGS
TRAINABLE, THREAT_EXAMPLES = "trainable.npz", "threats.npz"  # for training and adapting it
LARGEST_BYTES = 16 * 2**20  # of the file, and of each member unpacked

DEFAULT_THRESHOLD = 0.5

Probability = Annotated[float, Meta(ge=0, le=1)]
LogOdds = Annotated[float, Meta(ge=-100, le=100)]
WindowLength = Annotated[float, Meta(ge=0.08, le=1.5)]
Curve = list[tuple[float, LogOdds]]  # a measure, and the log-odds that it adds to a label


class Provenance(Struct, frozen=True):
    recipe: dict[str, Any]
    seed: int
    commit: str | None
    data_sha256: str


class Manifest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    name: str
    version: int
    frontend: Spectrogram | Descriptors | ShotFrames  # turns a sound into the network's input
    labels: list[Label]  # of the network's logits; an embedding of the sound may follow them
    windows_s: Annotated[list[WindowLength], Meta(min_length=1)] = field(name="looks_s")
    thresholds: dict[Label, Probability]  # for a label that is not listed, DEFAULT_THRESHOLD
    calibrated_thresholds: dict[Label, Probability] = {}  # these instead, if the level is known
    source_level_evidence: dict[Label, Curve] = {}  # by dB SPL at 1 m, where that is known
    prominence_evidence: dict[Label, Curve] = {}  # otherwise by dB over what came before
    clip_level_evidence: dict[Label, Curve] = {}  # if nothing did, by dBFS
    # Added to the threshold's log-odds, by the seconds heard.
    threshold_offsets: dict[Label, Curve] = field(default_factory=dict, name="caution")
    adapted_to: str | None = None  # the site, if the model was adapted to one
    parent: str | None = None  # the model that it was adapted from
    units: dict[Label, list[list[float]]] = {}  # weights on the embedding, and a bias
    sources: list[str] = []
    provenance: Provenance | None = None
    weights_sha256: str = ""
    bearings_sha256: str = ""  # empty if the bundle has no bearing network
    known_answer: list[float] = []  # the logits for `model.probe_sound()`

    def thresholds_for(self, *, calibrated: bool) -> dict[Label, float]:
        listed = self.thresholds | (self.calibrated_thresholds if calibrated else {})
        return dict.fromkeys(self.labels, DEFAULT_THRESHOLD) | listed


class Bundle(Struct, frozen=True):
    manifest: Manifest
    weights: bytes
    bearings: bytes | None = None  # the bearing network; None stands for the shipped one
    extras: dict[str, bytes] = {}  # members that a box does not read


class _Format(Struct):
    format: int


def shipped() -> dict[str, Path]:
    folder = Path(str(files("edge.models")))
    return {path.stem: path for path in sorted(folder.glob(f"*{SUFFIX}"))}


def read_bundle(name_or_path: str | Path = DEFAULT, *, extras: bool = False) -> Bundle:
    """Read a shipped model by its name, or any other by its path."""
    path = shipped().get(str(name_or_path), Path(name_or_path))
    if not path.is_file():
        raise EarshotError(f"{path}: no such model; give a file or one of {', '.join(shipped())}")
    try:
        with zipfile.ZipFile(path) as archive:
            if (
                max(path.stat().st_size, *(m.file_size for m in archive.infolist()), 0)
                > LARGEST_BYTES
            ):
                raise EarshotError(f"{path}: a model may be {LARGEST_BYTES >> 20} MiB at most")
            text, weights = archive.read("manifest.json"), archive.read("weights.tflite")
            bearings = archive.read(BEARINGS) if BEARINGS in archive.namelist() else None
            names = {TRAINABLE, THREAT_EXAMPLES}.intersection(archive.namelist() if extras else [])
            members = {name: archive.read(name) for name in sorted(names)}
        if not 1 <= (found := msgspec.json.decode(text, type=_Format).format) <= FORMAT:
            raise EarshotError(f"{path}: model format {found}; this release reads up to {FORMAT}")
        manifest = msgspec.json.decode(text, type=Manifest)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError) as error:
        raise EarshotError(f"{path}: damaged model ({error})") from error
    if (_digest(weights), _digest(bearings)) != (manifest.weights_sha256, manifest.bearings_sha256):
        raise EarshotError(f"{path}: damaged model (the weights do not match their checksum)")
    return Bundle(manifest, weights, bearings, members)


def write_bundle(path: Path, bundle: Bundle) -> None:
    bearings = bundle.bearings or SHIPPED_BEARINGS.read_bytes()
    manifest = replace(bundle.manifest, format=FORMAT, bearings_sha256=_digest(bearings))
    text = msgspec.json.format(msgspec.json.encode(manifest))
    members = {"manifest.json": text, "weights.tflite": bundle.weights, BEARINGS: bearings}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | bundle.extras).items():
            # A bare ZipInfo has a fixed date, so equal models are equal files.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def _digest(weights: bytes | None) -> str:
    return "" if weights is None else hashlib.sha256(weights).hexdigest()
