"""The wire format of ANSI/SIA DC-09 over TCP, from the side of the premises."""

import re
import secrets
import socket
import string
import time
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from edge.errors import EarshotError
from edge.site.outputs import Receiver
from edge.site.secret import read_secret

TIMEOUT_S = 10.0  # the standard allows 5 to 60
NAK_TRIES = 3
LARGEST_ANSWER_BYTES = 4105  # three hexadecimal digits give the length
TIME_FORMAT = "%H:%M:%S,%m-%d-%Y"
TIME = r"_(\d\d:\d\d:\d\d,\d\d-\d\d-\d{4})$"


class NotUnderstood(EarshotError):
    """The receiver answered DUH, so repeating the message is useless."""


class Transmitter:
    """Sends to one receiver, on a new connection each time, and keeps that receiver's time."""

    def __init__(self, receiver: Receiver, now: Callable[[], datetime]) -> None:
        self.receiver, self._now = receiver, now
        self.address = f"{receiver.host}:{receiver.port}"
        self._clock_error = timedelta()

    def poll(self) -> None:
        self._deliver("NULL", 0, lambda _: "]")

    def send(self, sequence: int, event: Callable[[datetime], str]) -> None:
        """`event` gives all that follows the account, given the receiver's time."""
        self._deliver("SIA-DCS", sequence, lambda now: f"#{self.receiver.account}|{event(now)}")

    def _deliver(self, token: str, sequence: int, data: Callable[[datetime], str]) -> None:
        receiver, cipher = self.receiver, self._cipher()
        route = f"R{receiver.receiver_number}" * bool(receiver.receiver_number.strip("0"))
        head = f'"{"*" * bool(cipher)}{token}"{sequence:04}{route}L{receiver.prefix}'
        for _ in range(NAK_TRIES):
            now = self._now() + self._clock_error
            tail = f"{data(now)}_{now:{TIME_FORMAT}}"
            if cipher:
                tail = _encrypt(cipher, tail if token == "NULL" else f"|{tail}")
            answer = self._exchange(frame(f"{head}#{receiver.account}[{tail}"))
            if not answer.startswith('"NAK"'):
                return self._require_ack(answer, sequence, cipher)
            if stamp := re.search(TIME, answer):
                with suppress(ValueError):
                    theirs = datetime.strptime(stamp[1], TIME_FORMAT).replace(tzinfo=timezone.utc)
                    self._clock_error = theirs - self._now()
        raise EarshotError("it rejects the message (NAK); check `account` and `key_file`")

    def _require_ack(self, answer: str, sequence: int, cipher: Cipher | None) -> None:
        if answer.startswith(f'"DUH"{sequence:04}'):
            raise NotUnderstood("it does not understand the message (DUH); ask the centre why")
        head = f'"{re.escape("*") * bool(cipher)}ACK"{sequence:04}'
        ack = re.fullmatch(rf"{head}\w*#0*{self.receiver.account.lstrip('0')}\[(.*)", answer, re.I)
        if not ack or (cipher and not re.search(rf"\]{TIME}", _decrypt(cipher, ack[1]))):
            raise EarshotError("its answer is no acknowledgement; check `account` and `key_file`")

    def _exchange(self, message: bytes) -> str:
        answer, deadline_s = b"", time.monotonic() + TIMEOUT_S
        try:
            with socket.create_connection(
                (self.receiver.host, self.receiver.port), TIMEOUT_S
            ) as link:
                link.sendall(message)
                while b"\r" not in answer and (piece := link.recv(LARGEST_ANSWER_BYTES)):
                    answer += piece
                    if len(answer) > LARGEST_ANSWER_BYTES or time.monotonic() > deadline_s:
                        break
        except TimeoutError:  # a receiver ignores what it cannot decrypt
            raise EarshotError(
                f"no answer in {TIMEOUT_S:g} s; check `host`, `port`, `account` and `key_file`"
            ) from None
        except OSError as error:
            raise EarshotError(
                f"cannot connect ({error.strerror}); check `host` and `port`"
            ) from None
        answer = answer[max(answer.find(b"\n"), 0) : answer.find(b"\r") + 1]
        if frame(body := answer[9:-1].decode("latin-1")).upper() != answer.upper():
            raise EarshotError("its answer is not DC-09; check `port`, `account` and `key_file`")
        return body

    def _cipher(self) -> Cipher | None:
        if not (path := self.receiver.key_file):
            return None
        digits = re.sub(r"^0[xX]|[\s:-]", "", read_secret(path))
        if not re.fullmatch(r"([0-9a-fA-F]{16}){2,4}", digits):
            raise EarshotError(f"{path}: an AES key has 32, 48 or 64 hexadecimal digits")
        return Cipher(algorithms.AES(bytes.fromhex(digits)), modes.CBC(bytes(16)))


def frame(body: str) -> bytes:
    data = body.encode("latin-1")
    return b"\n%04X%04X%b\r" % (crc(data), len(data), data)


def crc(data: bytes) -> int:
    """CRC-16/ARC."""
    value = 0
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0xA001 if value & 1 else 0)
    return value


def text_field(identifier: str, text: str) -> str:
    """Extended data, in the ASCII that all receivers take, less the format's own separators."""
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)
    )
    plain = re.sub(r"[^ -~]|[][|^]", "?", letters)[:100]
    return f"[{identifier}{plain}]" if plain else ""


def _encrypt(cipher: Cipher, text: str) -> str:
    """Random padding goes in front: 1 to 16 characters, none of them a separator."""
    padding = "".join(secrets.choice(string.ascii_letters) for _ in range(16 - len(text) % 16))
    return cipher.encryptor().update((padding + text).encode()).hex().upper()


def _decrypt(cipher: Cipher, digits: str) -> str:
    blocks = re.findall("[0-9a-fA-F]{32}", digits)
    return cipher.decryptor().update(bytes.fromhex("".join(blocks))).decode("latin-1")
