"""Who may watch and who may review: passwords, the certificate, and a brake on guessing."""

import hmac
import ipaddress
import os
import socket
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from werkzeug.exceptions import TooManyRequests

from edge.errors import EarshotError
from edge.journal.evidence_key import make_secret_once
from edge.site import Site
from edge.site.paths import state_folder
from edge.site.secret import read_secret

SHORTEST_PASSWORD = 12
MOST_GUESSES, GUESSES_FOR_S = 10, 300.0


@dataclass(frozen=True)
class Access:
    """All that the server reads from files, so that it can be checked before it is used."""

    password: str | None  # a guard's
    reviewers: dict[str, str]  # passwords by name
    fingerprint: str  # of the certificate, or empty for plain HTTP
    tls: ssl.SSLContext | None = field(compare=False)


def load_access(site: Site, site_file: Path) -> Access:
    view = site.view
    password = _password(view.password_file) if view.password_file else None
    reviewers = {reviewer.name: _password(reviewer.password_file) for reviewer in view.reviewers}
    if reviewers and not site.journal:
        raise EarshotError("reviewers need a `[journal]` to review")
    if len({password, *reviewers.values()}) <= len(reviewers):
        raise EarshotError("each reviewer needs a password unlike the others' and the guard's")
    if not view.https:
        return Access(password, reviewers, "", None)
    certificate = view.certificate_file or _own_certificate(site, site_file)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        tls.load_cert_chain(certificate, view.key_file, password="")
        digest = x509.load_pem_x509_certificate(certificate.read_bytes()).fingerprint(
            hashes.SHA256()
        )
    except (OSError, ValueError) as error:
        raise EarshotError(
            f"{certificate}: give a PEM certificate, and its key with no passphrase ({error})"
        ) from error
    return Access(password, reviewers, digest.hex(), tls)


def own_names(site: Site) -> list[str]:
    return [socket.gethostname(), f"{socket.gethostname()}.local", *site.view.names]


def _password(path: Path) -> str:
    if len(password := read_secret(path)) < SHORTEST_PASSWORD:
        raise EarshotError(f"{path}: use {SHORTEST_PASSWORD} characters or more")
    return password


def _own_certificate(site: Site, site_file: Path) -> Path:
    """It never expires, and needs no clock: people know it by its fingerprint."""

    def make() -> bytes:
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Earshot")])
        names = [x509.DNSName(name) for name in ["localhost", *own_names(site)] if name.isascii()]
        loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
        term = datetime(2025, 1, 1), datetime(9999, 12, 31, 23, 59, 59)
        certificate = (
            x509.CertificateBuilder(
                subject, subject, key.public_key(), x509.random_serial_number(), *term
            )
            .add_extension(x509.SubjectAlternativeName([*names, loopback]), critical=False)
            .sign(key, hashes.SHA256())
        )
        secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        return certificate.public_bytes(Encoding.PEM) + secret

    # systemd gives the view a folder of its own, since it cannot write to the listener's.
    path = Path(os.environ.get("STATE_DIRECTORY") or state_folder(site_file)) / "view.pem"
    try:
        make_secret_once(path, make)
    except OSError as error:
        raise EarshotError(f"{path}: cannot make a certificate: {error.strerror}") from error
    return path


class PasswordCheck:
    """Refuses an address that has lately tried too many passwords, even if it then has it right.

    One wrong password counts once, so a page that still sends the old one locks nobody out.
    """

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._monotonic = monotonic
        self._guesses: dict[tuple[str, int], float] = {}  # when, by address and hash
        self._turn = threading.Lock()

    def passes(self, address: str, name: str, given: str, right: str | None) -> bool:
        with self._turn:
            now_s = self._monotonic()
            self._guesses = {k: s for k, s in self._guesses.items() if now_s - s < GUESSES_FOR_S}
            if sum(tried == address for tried, _ in self._guesses) >= MOST_GUESSES:
                raise TooManyRequests("Too many wrong passwords. Wait five minutes.")
            if right and hmac.compare_digest(given.encode(), right.encode()):
                return True
            self._guesses[address, hash((name, given))] = now_s
            return False
