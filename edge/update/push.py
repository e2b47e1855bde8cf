"""What a push carries, by SSH or on a stick. Both ends use this."""

import secrets
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec
from msgspec import Struct

from edge.durable import write_whole
from edge.errors import EarshotError
from edge.recognise.bundle import LARGEST_BYTES

STICK_MODEL = "push.model"
STICK_ORDER = "push.json"
STICK_RESULTS = "results.txt"


class Consent(Struct, frozen=True):
    allow_older: bool = False
    replace_adapted: bool = False
    other_site: bool = False


class StickOrder(Struct, frozen=True):
    format: Literal[1]
    id: str  # a box acts on each order once, so a stick left in it undoes no later change
    consent: Consent


def read_limited(stream: BinaryIO) -> bytes:
    data = stream.read(LARGEST_BYTES + 1)
    if len(data) > LARGEST_BYTES:
        raise EarshotError(f"a model may be {LARGEST_BYTES >> 20} MiB at most")
    return data


def stick_folder(stick: Path) -> Path:
    if not stick.is_dir():
        raise EarshotError(f"{stick}: no such folder; give the place where the stick is mounted")
    return stick / "earshot"


def write_stick(stick: Path, signed: bytes, consent: Consent) -> None:
    folder = stick_folder(stick)
    folder.mkdir(exist_ok=True)
    (folder / STICK_ORDER).unlink(missing_ok=True)  # its consent was for another model
    write_whole(folder / STICK_MODEL, signed)
    order = StickOrder(1, secrets.token_hex(8), consent)
    write_whole(folder / STICK_ORDER, msgspec.json.encode(order))
