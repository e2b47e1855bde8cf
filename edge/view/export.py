"""An incident as evidence: the journal's files and rows, a report, and a track for listening."""

import tempfile
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path

import soundfile
import tomlkit

from edge import __version__
from edge.durable import sha256_of
from edge.errors import EarshotError
from edge.journal.edits import Editor, Hold, Sign
from edge.journal.evidence import FORMAT, PackManifest, as_json, write_pack
from edge.journal.files import free_bytes
from edge.journal.incident import Incident, incident_around
from edge.journal.reader import Reader
from edge.journal.settings import public_settings
from edge.recognise.bundle import SUFFIX, read_bundle, shipped
from edge.site import Site
from edge.view.from_journal import journal_report
from edge.view.stored_files import consecutive_files, problem_with, write_mono


def export(
    path: Path, name: str, site: Site, site_file: Path, *, user: str, edit: Editor
) -> tuple[Incident, PackManifest]:
    """Hold the incident and pack it. A failing card is when evidence most needs copying, so what
    cannot be held, reported or signed is packed all the same, with an error in the manifest."""
    reader = Reader(site)
    event = reader.event(name)
    then = reader.site_at(event.time)
    incident = incident_around(Reader(site, zones=(then or site).zones), event)
    manifest = PackManifest(FORMAT, __version__, site.name, datetime.now(timezone.utc), user)
    manifest.verifiers = sorted({each.verifier for each in incident.events if each.verifier})
    if not then:
        manifest.warnings.append("the journal has no settings of that time; these are today's")
    try:
        edit(Hold(event.name))
    except EarshotError as error:
        manifest.errors.append(f"the incident is NOT held from expiry: {error}")
    contents: dict[str, bytes | Path] = {
        **_stored_files(reader, incident, manifest),
        **_models(site, incident, manifest),
        "journal.json": as_json(incident),
        "site.toml": tomlkit.dumps(public_settings(then or site)).encode(),
    }
    try:
        contents["report.html"] = journal_report(site, site_file, incident.start, incident.end)
    except EarshotError as error:
        manifest.errors.append(f"there is no report: {error}")
    size_bytes = sum(file.stat().st_size for file in contents.values() if isinstance(file, Path))
    shared = path.parent.stat().st_dev == reader.settings.path.stat().st_dev
    if shared and incident.clips and 1.5 * size_bytes > free_bytes(reader.settings):
        raise EarshotError(f"{path}: the journal needs what is left of this disk; use another")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".earshot-") as folder:
        for run in consecutive_files(
            [file for file in incident.clips if not problem_with(reader, file)]
        ):
            mono = Path(folder, run[0].file).with_suffix(".wav")
            try:
                write_mono(mono, reader, run, then or site)
                contents[f"mono/{mono.name}"] = mono
            except (EarshotError, soundfile.LibsndfileError) as error:
                manifest.warnings.append(f"{run[0].file} has no mono track: {error}")
        write_pack(path, contents, manifest, lambda checksums: edit(Sign(checksums)))
    return incident, manifest


def _stored_files(reader: Reader, incident: Incident, manifest: PackManifest) -> dict[str, Path]:
    files = {}
    for folder, stored in ("audio", incident.clips), ("pictures", incident.pictures):
        for file in stored:
            if not (path := reader.path_of(file)).exists():
                manifest.errors.append(problem_with(reader, file))
                continue
            files[f"{folder}/{file.file}"] = path
            if not file.sha256:
                manifest.warnings.append(f"{file.file} is not finished")
            elif file.sha256 != sha256_of(path):
                manifest.errors.append(f"{file.file} DOES NOT MATCH its SHA-256 in the journal")
    if not incident.clips:
        manifest.warnings.append("there is no audio: it was not kept, or has expired")
    return files


def _models(site: Site, incident: Incident, manifest: PackManifest) -> dict[str, Path]:
    """Every bundle that bears an event's model name: two may share a name and a version."""
    used = {event.model for event in incident.events}
    found = {path: name for path, name in _bundles(site) if name in used}
    manifest.models = {f"models/{path.name}": name for path, name in found.items()}
    manifest.warnings += [
        f"model {n!r} is not on the box" for n in sorted(used - {*found.values()})
    ]
    return {f"models/{path.name}": path for path in found}


def _bundles(site: Site) -> Iterator[tuple[Path, str]]:
    pushed = sorted(site.models.path.glob(f"*{SUFFIX}")) if site.models else []
    for path in [*shipped().values(), *pushed]:
        try:
            manifest = read_bundle(path).manifest
        except EarshotError:
            continue  # if it was the one that is wanted, the pack says that it is missing
        yield path, f"{manifest.name} {manifest.version}"
