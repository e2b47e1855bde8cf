"""`earshot report`: one page about a recording, or about a span of the journal."""

import argparse
import os
import shlex
from datetime import datetime, timedelta, timezone
from pathlib import Path

from edge.capture.files import Recording
from edge.cli.recordings import add_site_arguments, hear_with_progress, site_and_model
from edge.cli.site_option import default_site_file
from edge.cli.times import add_span_options, span
from edge.durable import write_whole
from edge.errors import EarshotError
from edge.journal.reader import Reader
from edge.site import load_site
from edge.view.from_journal import from_journal
from edge.view.from_recording import from_recording
from edge.view.report import report_page


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="sound or video; omit it for the journal"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.html")
    add_site_arguments(parser)
    add_span_options(parser)


def run(arguments: argparse.Namespace) -> int:
    output = arguments.output
    if output.suffix.lower() not in (".html", ".htm"):  # nor can a slip then overwrite evidence
        raise EarshotError(f"{output}: a report's name ends in .html")
    if output.is_dir() or not os.access(output.absolute().parent, os.W_OK):
        raise EarshotError(f"{output}: cannot write there; check the folder and its permissions")
    page, damaged = _of_recording(arguments) if arguments.file else (_of_journal(arguments), False)
    write_whole(output, page)
    print(f"Wrote {os.fsencode(output).decode(errors='replace')} ({len(page) / 1e6:.1f} MB)")
    return int(damaged)


def _of_recording(arguments: argparse.Namespace) -> tuple[bytes, bool]:
    if arguments.start or arguments.end or arguments.day:
        raise EarshotError("--from, --to and --day choose from the journal; give them or a FILE")
    if arguments.file.is_fifo():
        raise EarshotError(f"{arguments.file}: a report needs a file that it can hash, not a pipe")
    site, model = site_and_model(arguments)
    with Recording(arguments.file) as recording:
        steps = hear_with_progress(recording, site, model)
        dossier = from_recording(recording, steps, site, model.manifest)
    if not recording.read_s:
        raise EarshotError(f"{arguments.file}: no report was written")
    options = {
        "--config": arguments.config and arguments.config.name,
        "--layout": arguments.layout,
        "--model": arguments.model and Path(arguments.model).name,
    }
    command = _command([arguments.file.name], options)
    return report_page(dossier, command), bool(recording.damage)


def _of_journal(arguments: argparse.Namespace) -> bytes:
    if not (arguments.start or arguments.day):
        raise EarshotError("give a recording, or a span of the journal with --day or --from")
    if arguments.layout or arguments.model:
        raise EarshotError(
            "--layout and --model are for a recording; the journal is as it was heard"
        )
    site_file = arguments.config or default_site_file()
    site = load_site(site_file)
    start, end = span(arguments, site)
    # The future holds nothing, but a copied journal may be ahead of this machine's clock.
    now = datetime.now(timezone.utc)
    last = Reader(site).last_time() or now
    latest = last + timedelta(minutes=1) if last > now else now
    end = min(end or latest, latest)
    if not start or start >= end:
        raise EarshotError("that span has not begun yet")
    start, end = (
        start.replace(microsecond=0),
        end + timedelta(microseconds=-end.microsecond % 10**6),
    )
    times = [site.local(time).isoformat(" ") for time in (start, end)]
    command = _command([], {"--config": site_file.name, "--from": times[0], "--to": times[1]})
    return report_page(from_journal(site, start, end), command)


def _command(files: list[str], options: dict[str, str | None]) -> str:
    """With names only: the folders would mean nothing to another examiner."""
    given = [word for name, value in options.items() if value for word in (name, value)]
    return shlex.join(["earshot", "report", *files, *given, "-o", "report.html"])
