"""Run by root at each boot of the image: takes in what an installer put on the boot partition.

Nothing is written unless something has changed, and both file systems end read-only. It runs
without the launcher's copy of the kernels, so it must not import numba.
"""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

import msgspec
import tomlkit
from msgspec.structs import replace

from edge.durable import replacing, write_whole
from edge.errors import EarshotError
from edge.install.network import CONNECTION_FILE, TIME_FILE, parse_network
from edge.install.programs import call
from edge.install.site_template import JOURNAL_FILE, MODELS_FOLDER
from edge.site import load_site, parse_site
from edge.site.paths import BOX_MODEL_KEYS, BOX_SITE_FILE
from edge.update.signatures import trusted_keys

KEY_FILES = {
    "ssh_keys": "earshot_ssh_keys",
    "root_ssh_keys": "root_ssh_keys",
    "model_keys": BOX_MODEL_KEYS.name,
}
REPORT = "earshot-report.txt"
HOST_KEY = "etc/ssh/ssh_host_ed25519_key"


@contextmanager
def remounted(mount_point: Path) -> Iterator[None]:
    call("mount", "-o", "remount,rw", mount_point)
    try:
        yield
    finally:
        call("mount", "-o", "remount,ro", mount_point)


class Provisioner:
    def __init__(
        self,
        root: Path,
        writable: Callable[[Path], AbstractContextManager[object]] = remounted,
        run: Callable[..., object] = call,
    ) -> None:
        self._root, self._writable, self._run = root, writable, run
        self._boot = root / "boot/firmware"
        self._site_file = root / BOX_SITE_FILE.relative_to("/")

    def run(self) -> str:
        """Returns the report that it leaves. One bad file does not hold up the others."""
        steps: dict[str, Callable[[], str]] = {"host key": self._host_key}
        steps |= {name: partial(self._keys, name) for name in KEY_FILES}
        steps |= {"network.toml": self._network, "site.toml": self._site}
        steps |= {"site": self._default_site, "time zone": self._time_zone}
        lines = []
        for name, step in steps.items():
            try:
                lines.append(f"{name}: {step()}\n")
            except (EarshotError, OSError) as error:
                lines.append(f"{name}: NOT TAKEN: {error}\n")
        report = "".join(lines)
        self._update(self._boot, self._boot / REPORT, report)
        return report

    def _host_key(self) -> str:
        key = self._root / HOST_KEY
        if not key.exists():
            with self._writable(self._root):
                draft = key.with_name("draft_key")
                draft.unlink(missing_ok=True)
                call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", draft)
                os.sync()
                Path(f"{draft}.pub").replace(f"{key}.pub")
                draft.replace(key)
        fingerprint = call("ssh-keygen", "-l", "-f", key).split()[1]
        public = Path(f"{key}.pub").read_text().strip()
        return f"{fingerprint}\n  for known_hosts, after the box's address: {public}"

    def _keys(self, name: str) -> str:
        """The boot partition's file stands for the whole list, so an empty one revokes all."""
        target = self._root / "etc/earshot" / KEY_FILES[name]
        if source := self._given(name):
            text = _text(source)
            if "PRIVATE KEY" in text:
                raise EarshotError("this is a private key; remove it, and give the .pub file")
            _holders(name, text)
            self._update(self._root, target, text)
        holders = _holders(name, target.read_text("utf-8")) if target.exists() else []
        return ", ".join(holders) or "none"

    def _network(self) -> str:
        """It runs before NetworkManager starts, but after the host name and timesyncd have."""
        if not (source := self._given("network.toml")):
            return "none to take"
        root, network = self._root, parse_network(_text(source))
        self._update(root, root / CONNECTION_FILE, network.connection(), mode=0o600)
        if self._update(root, root / TIME_FILE, network.time_settings()):
            self._run("systemctl", "--no-block", "try-restart", "systemd-timesyncd")
        if name := network.host_name:
            others = re.sub(r"(?m)^127\.0\.1\.1\s.*\n?", "", (root / "etc/hosts").read_text())
            self._update(root, root / "etc/hosts", f"{others.rstrip()}\n127.0.1.1\t{name}\n")
            if self._update(root, root / "etc/hostname", f"{name}\n"):
                self._run("hostname", name)
        return str(network)

    def _time_zone(self) -> str:
        """The system follows the site, so that a time typed or logged there is the site's."""
        if not (zone := load_site(self._site_file).rules.time_zone):
            return "the system's; set `rules.time_zone`"
        link, target = self._root / "etc/localtime", Path("/usr/share/zoneinfo", zone)
        if not link.is_symlink() or link.readlink() != target:
            with self._writable(self._root):
                link.unlink(missing_ok=True)
                link.symlink_to(target)
        return zone

    def _site(self) -> str:
        """Taken once, so that a reboot does not undo the commissioning."""
        if not (source := self._given("site.toml")):
            return "none to take"
        text = _text(source)
        site = parse_site(text, source)
        document = tomlkit.parse(text)
        document["commissioned"] = False
        document.setdefault("journal", {"path": JOURNAL_FILE})
        # A file written on another machine names that machine's keys.
        document.setdefault("models", {"path": MODELS_FOLDER})["keys_file"] = str(BOX_MODEL_KEYS)
        # The live view reads its own files as a member of the group. The rest may be secrets.
        pictures, shared = self._named_by(site.floors), self._named_by([site.floors, site.view])
        named = self._named_by(replace(site, journal=None, models=None))
        given = {name: path for name in sorted(named) if (path := self._given(name))}
        for name, path in given.items():
            data = path.read_bytes() if name in pictures else _text(path).encode()
            self._store(name, data, 0o640 if name in shared else 0o600)
        if self._site_file.exists():
            self._site_file.replace(self._site_file.with_name("site.toml.old"))
        self._store("site.toml", tomlkit.dumps(document).encode(), 0o640)
        with self._writable(self._boot):
            for path in given.values():
                path.unlink()
            source.replace(self._boot / "site.toml.taken")
        return f"taken, with {', '.join(given) or 'no other file'}; now run `earshot commission`"

    def _default_site(self) -> str:
        if not self._site_file.exists():
            self._run("/usr/local/bin/earshot", "init", "--config", self._site_file, stdin="")
        return str(BOX_SITE_FILE)

    def _named_by(self, sections: object) -> set[str]:
        """The files on the boot partition that these parts of a site name."""
        paths: list[Path] = []
        msgspec.to_builtins(sections, enc_hook=paths.append)
        return {path.name for path in paths if path.parent == self._boot}

    def _given(self, name: str) -> Path | None:
        """Notepad adds .txt unasked, and a key may have kept its .pub."""
        paths = (self._boot / f"{name}{ending}" for ending in ("", ".txt", ".pub"))
        return next((path for path in paths if path.is_file()), None)

    def _store(self, name: str, data: bytes, mode: int) -> None:
        """In the service's own folder, where root must follow no link."""
        folder = self._site_file.parent
        owner = folder.stat()
        os.setegid(owner.st_gid)
        os.seteuid(owner.st_uid)
        try:
            write_whole(folder / name, data)
            (folder / name).chmod(mode)
        finally:
            os.seteuid(os.getuid())
            os.setegid(os.getgid())

    def _update(self, mount_point: Path, path: Path, text: str, mode: int | None = None) -> bool:
        """Whether it had to be written."""
        if path.exists() and path.read_bytes() == text.encode():
            return False
        with self._writable(mount_point):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(text.encode())
                if mode:
                    os.fchmod(file.fileno(), mode)
        return True


def _text(path: Path) -> str:
    """As Notepad or a PowerShell redirection may have saved it."""
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise EarshotError(f"{path.name} is not UTF-8 text; save it as UTF-8") from None


def _holders(name: str, text: str) -> list[str]:
    if name == "model_keys":
        return list(trusted_keys(text).values())
    if not re.search(r"^\s*[^#\s]", text, re.MULTILINE):
        return []
    try:
        return call("ssh-keygen", "-l", "-f", "-", stdin=text).splitlines()
    except EarshotError:
        raise EarshotError("it holds no OpenSSH public key, such as id_ed25519.pub") from None


def main() -> None:
    root = Path("/")
    print(Provisioner(root).run(), end="")
    if os.path.ismount("/etc/machine-id"):  # else each boot's logs would have a cap of their own
        with remounted(root):
            call("systemd-machine-id-setup", "--commit")


if __name__ == "__main__":
    main()
