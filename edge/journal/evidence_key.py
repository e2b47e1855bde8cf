"""The key with which a box signs its evidence. It is made on the box, and never leaves it."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from edge.durable import sync
from edge.site.paths import state_folder
from edge.update.signatures import fingerprint, read_private_key


def evidence_key(site_file: Path) -> Ed25519PrivateKey:
    """Made at its first use."""
    path = state_folder(site_file) / "evidence.key"
    form = Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    make_secret_once(path, lambda: Ed25519PrivateKey.generate().private_bytes(*form))
    return read_private_key(path, ask_passphrase=str)


def evidence_fingerprint(site_file: Path) -> str:
    """For the handover record, against which `earshot verify` checks a pack."""
    return fingerprint(evidence_key(site_file).public_key())


def sign(text: str, site_file: Path) -> list[str]:
    """The public key as PEM, and the signature in hexadecimal."""
    key = evidence_key(site_file)
    public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    return [public.decode(), key.sign(text.encode()).hex()]


def make_secret_once(path: Path, make: Callable[[], bytes]) -> None:
    """The file is whole or absent, and its owner's alone. Of two makers, the first wins."""
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
            draft.write(make())
            os.fsync(draft)
            with suppress(FileExistsError):
                os.link(draft.name, path)
        sync(path.parent)
