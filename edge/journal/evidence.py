"""An incident as one zip file that another examiner can check and analyse again."""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path

import msgspec
import tomlkit

from edge import __version__
from edge.durable import replacing
from edge.errors import EarshotError
from edge.journal.edits import user
from edge.journal.incident import Incident
from edge.journal.retention import free_bytes
from edge.journal.settings import public_settings
from edge.site import Site
from edge.site.journal import Journal

FORMAT = 1


def pack(path: Path, incident: Incident, site: Site, site_file: Path) -> tuple[list[str], bool]:
    """Write the whole pack or nothing. Returns its warnings, and whether the audio is as sealed."""
    assert site.journal
    audio = {f"audio/{clip.file}": site.journal.audio_folder / clip.file for clip in incident.clips}
    _check_room(path, site.journal, sum(file.stat().st_size for file in audio.values()))
    used = {event.model for event in incident.events}
    models = dict(_model_files(site, used))
    warnings = [
        f"model {name!r} is no longer on the box" for name in sorted(used - {*models.values()})
    ]
    if site_file.stat().st_mtime > incident.end.timestamp():
        warnings.append("the site file was saved after the incident; these are today's settings")
    if not audio:
        warnings.append("there is no audio: it was not kept, or has expired")
    contents: dict[str, bytes | Path] = {
        **audio,
        **{f"models/{model.name}": model for model in models},
        "journal.json": _json(incident),
        "site.toml": tomlkit.dumps(public_settings(site)).encode(),
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        digests = {name: _add(archive, name, content) for name, content in contents.items()}
        changed = [
            c.file for c in incident.clips if c.sha256 not in ("", digests[f"audio/{c.file}"])
        ]
        warnings += [f"{name} DOES NOT MATCH its SHA-256 in the journal" for name in changed]
        warnings += [f"{clip.file} is not finished" for clip in incident.clips if not clip.sha256]
        manifest = {
            "format": FORMAT,
            "earshot": __version__,
            "site": site.name,
            "exported": datetime.now(timezone.utc),
            "exported_by": user(),
            "models": {f"models/{model.name}": name for model, name in models.items()},
            "warnings": warnings,
        }
        digests["manifest.json"] = _add(archive, "manifest.json", _json(manifest))
        _add(archive, "SHA256SUMS", "".join(f"{d}  {n}\n" for n, d in digests.items()).encode())
    return warnings, not changed


def _check_room(path: Path, settings: Journal, size_bytes: int) -> None:
    shared = path.parent.stat().st_dev == settings.path.stat().st_dev
    if shared and size_bytes > max(0, free_bytes(settings)):
        raise EarshotError(f"{path}: the journal needs what is left of this disk; use another")


def _model_files(site: Site, names: set[str]) -> Iterator[tuple[Path, str]]:
    """Every bundle that bears one of the names: two may share a name and a version."""
    from edge.recognise.bundle import SUFFIX, read_bundle, shipped

    pushed = sorted(site.models.path.glob(f"*{SUFFIX}")) if site.models else []
    for path in [*shipped().values(), *pushed]:
        try:
            manifest = read_bundle(path).manifest
        except EarshotError:
            continue  # if it was the one that is wanted, the pack says that it is missing
        if (name := f"{manifest.name} {manifest.version}") in names:
            yield path, name


def _add(archive: zipfile.ZipFile, name: str, content: bytes | Path) -> str:
    """The hash is of the very bytes that went in."""
    digest = hashlib.sha256()
    member = zipfile.ZipInfo(name, max(datetime.now().timetuple()[:6], (1980, 1, 1, 0, 0, 0)))
    member.external_attr = 0o644 << 16
    source = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
    with source, archive.open(member, "w", force_zip64=isinstance(content, Path)) as target:
        while chunk := source.read(1 << 20):
            digest.update(chunk)
            target.write(chunk)
    return digest.hexdigest()


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
