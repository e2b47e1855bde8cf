"""The evidence pack: a zip file with its members' checksums, and the box's signature of those."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import IO

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from edge.durable import replacing
from edge.errors import EarshotError
from edge.update.signatures import fingerprint

FORMAT = 2  # format 1 has no signature
SUMS, SIGNATURE, KEY, MANIFEST = "SHA256SUMS", "SHA256SUMS.sig", "evidence-key.pem", "manifest.json"
MOST_LIST_BYTES = 1 << 22  # of each of those


class PackManifest(msgspec.Struct):
    format: int
    earshot: str
    site: str
    exported: datetime
    exported_by: str
    models: dict[str, str] = {}
    verifiers: list[str] = []
    warnings: list[str] = []
    errors: list[str] = []  # evidence that was missing, altered or not held when it was packed


def write_pack(
    path: Path,
    contents: dict[str, bytes | Path],
    manifest: PackManifest,
    sign: Callable[[str], list[str]],
) -> None:
    """The whole pack or nothing. A failure to sign is added to `manifest.errors` afterwards."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        members = {**contents, MANIFEST: as_json(manifest)}
        sums = "".join(f"{_add(archive, name, each)}  {name}\n" for name, each in members.items())
        _add(archive, SUMS, sums.encode())
        try:
            key, signature = sign(sums)
        except EarshotError as error:
            manifest.errors.append(f"the pack is NOT signed: {error}")
        else:
            _add(archive, KEY, key.encode())
            _add(archive, SIGNATURE, bytes.fromhex(signature))


def verify(path: Path) -> tuple[PackManifest, str | None]:
    """The manifest, and the fingerprint of the key that signed. Raises if anything was changed."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [member.filename for member in archive.infolist() if not member.is_dir()]
            sums = _read(archive, SUMS)
            signer = _signer(archive, sums) if SIGNATURE in names else None
            listed = {line[66:]: line[:64] for line in sums.decode().splitlines()}
            expected = {*listed, SUMS, MANIFEST, *([SIGNATURE, KEY] if signer else [])}
            changes = [f"{name} was added" for name in names if name not in expected]
            changes += ["a name is in it twice"] * (len(set(names)) < len(names))
            for name, digest in {MANIFEST: "", **listed}.items():
                if name not in names:
                    changes.append(f"{name} was removed")
                elif _copy(archive.open(name)) != digest:
                    changes.append(f"{name} was changed")
            if changes:
                raise EarshotError(f"it is NOT as it was exported: {'; '.join(changes)}")
            manifest = msgspec.json.decode(_read(archive, MANIFEST), type=PackManifest)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise EarshotError(f"{path}: damaged, or no evidence pack ({error})") from error
    except EarshotError as error:
        raise EarshotError(f"{path}: {error}") from error
    if manifest.format > FORMAT:
        raise EarshotError(f"{path}: it is in format {manifest.format}, from a newer release")
    if manifest.format > 1 and not signer:
        raise EarshotError(f"{path}: its checksums hold, but it is NOT signed")
    return manifest, signer


def as_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def _signer(archive: zipfile.ZipFile, sums: bytes) -> str:
    try:
        if not isinstance(key := load_pem_public_key(_read(archive, KEY)), Ed25519PublicKey):
            raise InvalidSignature
        key.verify(_read(archive, SIGNATURE), sums)
    except (InvalidSignature, UnsupportedAlgorithm):
        raise EarshotError("it is NOT as it was exported: its signature fails") from None
    return fingerprint(key)


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist() or archive.getinfo(name).file_size > MOST_LIST_BYTES:
        raise ValueError(f"it has no usable {name}")
    return archive.read(name)


def _add(archive: zipfile.ZipFile, name: str, content: bytes | Path) -> str:
    member = zipfile.ZipInfo(name, max(datetime.now().timetuple()[:6], (1980, 1, 1, 0, 0, 0)))
    member.external_attr = 0o644 << 16
    with archive.open(member, "w", force_zip64=isinstance(content, Path)) as target:
        return _copy(
            io.BytesIO(content) if isinstance(content, bytes) else content.open("rb"), target
        )


def _copy(source: IO[bytes], target: IO[bytes] | None = None) -> str:
    """Returns the SHA-256 of the very bytes that it read."""
    digest = hashlib.sha256()
    with source:
        while chunk := source.read(1 << 20):
            digest.update(chunk)
            if target:
                target.write(chunk)
    return digest.hexdigest()
