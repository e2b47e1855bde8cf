"""The verifier's file: fetched from its publisher, checked against its hash, and found again."""

import hashlib
import io
import os
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

from edge.durable import write_whole
from edge.errors import EarshotError
from edge.recognise.model import Network
from edge.recognise.verifier import Verifier
from edge.site.paths import BOX_SITE_FILE

URL = "https://www.kaggle.com/api/v1/models/google/yamnet/tfLite/classification-tflite/1/download"
SHA256 = "10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de"
VERIFIER_FILE, ARCHIVE_MEMBER = "yamnet.tflite", "1.tflite"
LARGEST_BYTES = 8 * 2**20  # twice its size
NO_VERIFIER = "no verifier: `earshot model fetch` adds one, which cuts false alarms and misses"


def fetched_path() -> Path:
    if BOX_SITE_FILE.parent.is_dir():  # a box's service cannot see any home
        return BOX_SITE_FILE.with_name(VERIFIER_FILE)
    data_home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return Path(data_home, "earshot", VERIFIER_FILE)


def obtain(source: str = URL) -> bytes:
    """The model from a URL or a file, either of which may hold the publisher's archive of it."""
    if source.startswith(("http://", "https://")):
        data = _download(source)
    else:
        with Path(source).open("rb") as file:
            data = file.read(LARGEST_BYTES)
    unpackable = tarfile.TarError, KeyError, EOFError, OSError
    with suppress(*unpackable), tarfile.open(fileobj=io.BytesIO(data)) as archive:
        member = archive.extractfile(ARCHIVE_MEMBER)
        data = member.read(LARGEST_BYTES) if member else data
    if hashlib.sha256(data).hexdigest() != SHA256:
        raise EarshotError(f"{source}: not Google's YAMNet TFLite 1 (its SHA-256 differs)")
    return data


def fetch(source: str = URL) -> Path:
    data, path = obtain(source), fetched_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, data)
    return path


def load_verifier(source: str) -> Verifier:
    return Verifier(Network(obtain(source)).logits)


def choose_verifier(option: str | None = None) -> Verifier | None:
    """By the `--verifier` option; without one, that which was fetched or came with the kit.

    One that was named must load. One that was only found carries its `failure`.
    """
    if option is not None:
        return None if option.lower() == "none" else load_verifier(option)
    for path in fetched_path(), Path(sys.prefix, VERIFIER_FILE):
        if os.path.lexists(path):
            try:
                return load_verifier(str(path))
            except (EarshotError, OSError) as error:
                return Verifier(None, f"{error}; run `earshot model fetch`")
    return None


def _download(url: str) -> bytes:
    import requests

    try:
        with requests.get(url, stream=True, timeout=30) as reply:
            reply.raise_for_status()
            return reply.raw.read(LARGEST_BYTES, decode_content=True)
    except Exception as error:  # requests and urllib3 share no base class
        hint = "download it elsewhere, and give the file"
        raise EarshotError(f"cannot download {url} ({type(error).__name__}); {hint}") from error
