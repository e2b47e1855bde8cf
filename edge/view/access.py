"""Who may watch and who may review: passwords, the certificate, and a limit on guessing."""

import hmac
import os
import socket
import ssl
import threading
import time
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from werkzeug.exceptions import TooManyRequests

from edge.errors import EarshotError
from edge.journal.evidence_key import make_secret_once
from edge.site import Site
from edge.site.paths import BOX_SITE_FILE, state_folder
from edge.site.secret import read_secret
from edge.site.view import View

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
    password, reviewers = read_passwords(site)
    if not site.view.https:
        return Access(password, reviewers, "", None)
    path = site.view.certificate_file or _own_certificate(site, site_file)
    certificate, tls = _load_certificate(path, site.view.key_file)
    return Access(password, reviewers, certificate.fingerprint(hashes.SHA256()).hex(), tls)


def check_access(site: Site, site_file: Path) -> str:
    """For `earshot check`: what `earshot serve` or a browser would refuse. It makes no file."""
    view = site.view
    password, reviewers = read_passwords(site)
    address = listening_address(view, password)
    files = [view.password_file, view.certificate_file, view.key_file]
    for path in filter(None, files + [reviewer.password_file for reviewer in view.reviewers]):
        if site_file.resolve() == BOX_SITE_FILE.resolve() and not path.stat().st_mode & 0o044:
            raise EarshotError(f"the web server cannot read {path}; `chmod g+r` it")
    found = [f"{'HTTPS' if view.https else 'plain HTTP'} on {address}"]
    found += [
        "a guard's password" * bool(password),
        f"reviewers {', '.join(reviewers)}" * bool(reviewers),
    ]
    if view.certificate_file:
        certificate, _ = _load_certificate(view.certificate_file, view.key_file)
        if (expires := certificate.not_valid_after_utc) < datetime.now(timezone.utc):
            raise EarshotError(f"{view.certificate_file} expired on {expires:%Y-%m-%d}; renew it")
        found.append(f"a certificate until {expires:%Y-%m-%d}")
    return "; ".join(filter(None, found))


def listening_address(view: View, password: str | None) -> IPv4Address | IPv6Address:
    """IPv4, if the host has both."""
    try:
        *_, (host, *_) = min(socket.getaddrinfo(view.host, view.port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError) as error:
        raise EarshotError(f"cannot serve on {view.host}: {error}") from error
    if password is None and not ip_address(host).is_loopback:
        raise EarshotError(f"other machines can reach {view.host}; set `view.password_file`")
    return ip_address(host)


def read_passwords(site: Site) -> tuple[str | None, dict[str, str]]:
    view = site.view
    password = _password(view.password_file) if view.password_file else None
    reviewers = {reviewer.name: _password(reviewer.password_file) for reviewer in view.reviewers}
    if reviewers and not site.journal:
        raise EarshotError("reviewers need a `[journal]` to review")
    if len({password, *reviewers.values()}) <= len(reviewers):
        raise EarshotError("each reviewer needs a password unlike the others' and the guard's")
    return password, reviewers


def _load_certificate(path: Path, key_file: Path | None) -> tuple[x509.Certificate, ssl.SSLContext]:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        tls.load_cert_chain(path, key_file, password="")
        return x509.load_pem_x509_certificate(path.read_bytes()), tls
    except (OSError, ValueError) as error:
        raise EarshotError(
            f"{path}: give a PEM certificate, and its key with no passphrase ({error})"
        ) from error


def own_names(site: Site) -> list[str]:
    return [socket.gethostname(), f"{socket.gethostname()}.local", *site.view.names]


def normalised(text: str) -> str:
    """Keyboards and editors differ in how they write an accent or a space."""
    return unicodedata.normalize("NFKC", text.strip())


def _password(path: Path) -> str:
    if len(password := read_secret(path)) < SHORTEST_PASSWORD:
        raise EarshotError(f"{path}: use {SHORTEST_PASSWORD} characters or more")
    if any(unicodedata.category(letter) == "Cc" for letter in password):  # nobody could type it
        raise EarshotError(f"{path}: write only the password, on one line, and save it as UTF-8")
    return normalised(password)


def _own_certificate(site: Site, site_file: Path) -> Path:
    """It never expires, and needs no clock: people know it by its fingerprint."""

    def make() -> bytes:
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Earshot")])
        names = [x509.DNSName(name) for name in ["localhost", *own_names(site)] if name.isascii()]
        loopback = x509.IPAddress(ip_address("127.0.0.1"))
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
        self._lock = threading.Lock()

    def passes(self, address: str, name: str, given: str, right: str | None) -> bool:
        with self._lock:
            now_s = self._monotonic()
            self._guesses = {k: s for k, s in self._guesses.items() if now_s - s < GUESSES_FOR_S}
            if sum(tried == address for tried, _ in self._guesses) >= MOST_GUESSES:
                raise TooManyRequests("Too many wrong passwords. Wait five minutes.")
            if right and hmac.compare_digest(normalised(given).encode(), right.encode()):
                return True
            self._guesses[address, hash((name, given))] = now_s
            return False
