"""`earshot report`: one page about a recording, or about a span of the journal."""

import argparse
import os
import shlex
from pathlib import Path

from edge.capture.files import Recording
from edge.cli.output_file import check_writable
from edge.cli.recordings import add_site_arguments, hear_with_progress, site_and_model, verifier_of
from edge.cli.site_option import default_site_file
from edge.cli.times import add_span_options, span
from edge.durable import write_whole
from edge.errors import EarshotError
from edge.site import load_site
from edge.update.verifier_file import VERIFIER_FILE
from edge.view.from_journal import journal_report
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
    check_writable(output)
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
    verifier = verifier_of(arguments)
    with Recording(arguments.file, arguments.track) as recording:
        steps = hear_with_progress(recording, site, model, verifier)
        data = from_recording(recording, steps, site, model.manifest)
    if not recording.read_s:
        raise EarshotError(f"{arguments.file}: no report was written")
    options = {
        "--config": arguments.config and arguments.config.name,
        "--layout": arguments.layout,
        "--track": recording.track_name and str(recording.track),
        "--model": arguments.model and Path(arguments.model).name,
        "--verifier": VERIFIER_FILE if verifier and verifier.name else "none",
    }
    # Names only: the folders would mean nothing to another examiner.
    given = [word for name, value in options.items() if value for word in (name, value)]
    command = shlex.join(["earshot", "report", arguments.file.name, *given, "-o", "report.html"])
    return report_page(data, command, site), bool(recording.damage)


def _of_journal(arguments: argparse.Namespace) -> bytes:
    if not (arguments.start or arguments.day):
        raise EarshotError("give a recording, or a span of the journal with --day or --from")
    if arguments.layout or arguments.model or arguments.verifier or arguments.track:
        raise EarshotError(
            "--layout, --track, --model and --verifier are for a recording, not for the journal"
        )
    site_file = arguments.config or default_site_file()
    site = load_site(site_file)
    start, end = span(arguments, site)
    assert start
    return journal_report(site, site_file, start, end)
