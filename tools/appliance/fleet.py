"""Many boxes over SSH: their status, a model for all at once, and a kit for a few at a time."""

import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from edge.errors import EarshotError
from edge.install.programs import call
from edge.update.push import Consent

HOST = re.compile(r"(?:([^@\s]+)@)?([\w.-]+|\[[\w:.%-]+\])(?::(\d+))?")
AT_ONCE = 32
KITS_AT_ONCE = 8
STATUS_S, PUSH_S, INSTALL_S = 60, 600, 3600
SSH_OPTIONS = (
    "StrictHostKeyChecking=yes",
    "BatchMode=yes",
    "ConnectTimeout=15",
    "ServerAliveInterval=15",
    "ForwardAgent=no",
    "LogLevel=ERROR",
)
INSTALL = """set -e; kit=$(mktemp -d -p /var/tmp); trap 'rm -rf "$kit"' EXIT; chmod 755 "$kit"
tar -x --no-same-owner -C "$kit"; sh "$kit/install.sh" """


class Reply(NamedTuple):
    state: str  # "ok", or what is amiss in one word
    text: str


class BoxHealth(msgspec.Struct):
    """What every release's `earshot status --json` has."""

    health: str
    site: str = ""
    version: str = ""
    model: str = ""
    listening: bool = False
    faults: list[str] = []
    warnings: list[str] = []
    modes: list[dict[str, str | None]] = []

    def __str__(self) -> str:
        modes = [f"not armed: {mode['name']}" for mode in self.modes]
        identity = [self.site, self.version and f"release {self.version}", self.model]
        parts = [", ".join(filter(None, identity)), *self.faults, *modes, *self.warnings]
        return "; ".join(filter(None, parts))


def destination(host: str, default_user: str = "earshot") -> list[str]:
    """As options, because ssh:// takes no IPv6 address."""
    if not (found := HOST.fullmatch(host)):
        raise EarshotError(f"{host!r} is not [USER@]NAME[:PORT]; put an IPv6 address in brackets")
    user, name, port = found.groups()
    return ["-l", user or default_user, *(["-p", port] if port else []), "--", name.strip("[]")]


class Fleet:
    """Each method prints a line for each box, and returns whether all were well."""

    def __init__(
        self, hosts: Sequence[str], *, user: str, ssh_config: str | None, site_file: str | None
    ) -> None:
        ssh = ["ssh", "-T", *(f"-o{option}" for option in SSH_OPTIONS)]
        ssh += ["-F", ssh_config] if ssh_config else []
        self._ssh = {host: [*ssh, *destination(host, user)] for host in hosts}
        self._site_option = ["--config", site_file] if site_file else []

    def show_status(self) -> bool:
        def status(host: str) -> Reply:
            health = self._health(host)
            return Reply("ok" if health.health == "ok" else health.health.upper(), str(health))

        return self._total(self._each(list(self._ssh), status), "are armed and well")

    def push_model(self, signed: bytes, consent: Consent) -> bool:
        words = ["earshot", "model", "install", "-", *self._site_option]
        words += ["--allow-older"] * consent.allow_older
        words += ["--replace-adapted"] * consent.replace_adapted
        words += ["--other-site"] * consent.other_site

        def push(host: str) -> Reply:
            return Reply("ok", _last_line(self._run(host, shlex.join(words), PUSH_S, signed)))

        return self._total(self._each(list(self._ssh), push), "took the model")

    def roll_out(self, kit: Path, *, first: int, settle_s: float) -> bool:
        """The first few go one at a time and the rest in groups. None starts after a failure."""
        if not (kit / "install.sh").is_file():
            raise EarshotError(f"{kit}: not a kit; make one with `python -m tools.build_kit`")
        waiting, done = list(self._ssh), 0
        with tempfile.NamedTemporaryFile() as archive:
            call("tar", "-cf", archive.name, "-C", kit, ".")
            while waiting and done + len(waiting) == len(self._ssh):
                size = 1 if done < first else KITS_AT_ONCE
                group, waiting = waiting[:size], waiting[size:]
                done += self._each(group, lambda host: self._upgrade(host, archive.name, settle_s))
        if waiting:
            print(f"Stopped. These were not touched: {' '.join(waiting)}")
        return self._total(done, "took the kit")

    def _upgrade(self, host: str, archive: str, settle_s: float) -> Reply:
        before = self._health(host)
        command = f"$([ $(id -u) = 0 ] || echo sudo -n) sh -c {shlex.quote(INSTALL)}"
        with Path(archive).open("rb") as kit:
            self._run(host, command, INSTALL_S, kit)
        time.sleep(settle_s)  # some faults take a while to show
        after = self._health(host)
        worse = not after.listening or len(after.faults) > len(before.faults)
        return Reply("FAILED", f"installed, but now: {after}") if worse else Reply("ok", str(after))

    def _health(self, host: str) -> BoxHealth:
        command = shlex.join(["earshot", "status", "--json", *self._site_option])
        said = self._run(host, command, STATUS_S, b"", fine=range(4))
        try:
            return msgspec.json.decode(said, type=BoxHealth)
        except msgspec.DecodeError:
            raise EarshotError(f"it gave no status: {_last_line(said)[:200]}") from None

    def _run(
        self, host: str, command: str, limit_s: int, data: bytes | IO[bytes], fine: range = range(1)
    ) -> str:
        """What it printed. Raises EarshotError with what the box, or ssh, complained of."""
        content, stream = (data, None) if isinstance(data, bytes) else (None, data)
        words = [*self._ssh[host], command]
        try:
            done = subprocess.run(
                words, input=content, stdin=stream, capture_output=True, timeout=limit_s
            )
        except subprocess.TimeoutExpired:
            raise EarshotError(f"no answer in {limit_s} s") from None
        if done.returncode in fine:
            return done.stdout.decode(errors="replace")
        said = done.stderr.decode(errors="replace")
        if "HOST IDENTIFICATION HAS CHANGED" in said:
            raise EarshotError("its host key has changed; find out why before you trust it")
        if "Host key verification failed" in said:
            raise EarshotError("its host key is unknown; add the box's line to your known_hosts")
        raise EarshotError(_last_line(said) or f"ended with status {done.returncode}")

    def _each(self, hosts: list[str], job: Callable[[str], Reply]) -> int:
        """How many went well."""

        def attempt(host: str) -> Reply:
            try:
                return job(host)
            except EarshotError as error:
                return Reply("FAILED", str(error))

        width, well = max(map(len, self._ssh)), 0
        with ThreadPoolExecutor(AT_ONCE) as pool:
            for host, (state, text) in zip(hosts, pool.map(attempt, hosts), strict=True):
                line = f"{host:{width}}  {state:6}  {text}"
                print("".join(filter(str.isprintable, line)), flush=True)
                well += state == "ok"
        return well

    def _total(self, well: int, what: str) -> bool:
        print(f"{well} of {len(self._ssh)} {what}")
        return well == len(self._ssh)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].removeprefix("earshot: ")
