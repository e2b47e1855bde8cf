"""`earshot verify`: check that an evidence pack is as a box exported it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge.errors import EarshotError
from edge.formats import one_line
from edge.journal.evidence import verify


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("pack", type=Path, metavar="ZIP", help="as `earshot export` wrote it")
    parser.add_argument(
        "--fingerprint", metavar="SHA256:...", help="of the evidence key in the handover record"
    )


def run(arguments: Namespace) -> int:
    manifest, signer = verify(arguments.pack)
    expected = arguments.fingerprint
    if expected is not None:
        expected = "SHA256:" + "".join(expected.split()).rpartition(":")[2].rstrip("=")
        if signer != expected:
            found = f"signed by ANOTHER key, {signer}" if signer else "NOT signed"
            raise EarshotError(f"{arguments.pack}: it is {found}")
        standing = f"It was signed by that box's key, {signer}."
    elif signer:
        standing = (
            f"It was signed by {signer}. That proves nothing until you compare it with the "
            "evidence key in the handover record, or give --fingerprint."
        )
    else:
        standing = (
            "It is in format 1, which has no signature, so anyone could have redone its checksums. "
            "Compare the zip's SHA-256 with that in the box's journal."
        )
    lines = [
        f"Every file matches its checksum. {standing}",
        f"Exported from {manifest.site} by {manifest.exported_by}, "
        f"{manifest.exported:%Y-%m-%d %H:%M:%S %Z}, with Earshot {manifest.earshot}.",
        *(f"Warning at export: {warning}" for warning in manifest.warnings),
        *(f"ERROR at export: {error}" for error in manifest.errors),
    ]
    print(*map(one_line, lines), sep="\n")
    return int(bool(manifest.errors))
