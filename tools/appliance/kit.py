"""The kit: every wheel and package that a box needs, sealed, with its installer."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from edge.durable import sha256_of
from edge.errors import EarshotError
from edge.install.programs import call
from edge.update.verifier_file import VERIFIER_FILE

PROJECT = Path(__file__).resolve().parents[2]
INSTALLER = Path(__file__).with_name("install.sh")
BUILT = ("onvif-zeep", "pyalsaaudio")  # these are published only as source
COMPILER = ("base-files", "coreutils", "dash", "gcc", "libc6-dev", "libasound2-dev")
GLIBC_MINOR = 28  # the least that every ready-made wheel is published for
PIP = (sys.executable, "-m", "pip", "--quiet")
UV = (sys.executable, "-m", "uv", "--quiet")


class Target(NamedTuple):
    suite: str
    python: str
    alsa: str
    debian: bool = True  # otherwise the kit carries no packages, and the system must have them

    @property
    def packages(self) -> list[str]:
        return ["python3", "libstdc++6", "tzdata", "fdisk", "alsa-utils", self.alsa]


TARGETS = {
    "bookworm": Target("bookworm", "3.11", "libasound2"),
    "trixie": Target("trixie", "3.13", "libasound2t64"),
    "jetpack6": Target("jammy", "3.10", "libasound2", debian=False),
}


def build_kit(
    target: Target, kit: Path, cache: Path, mirrors: list[str], verifier: bytes | None
) -> None:
    if kit.exists():
        raise EarshotError(f"{kit} exists; remove it or choose another folder")
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        scratch = Path(folder).resolve()
        draft = scratch / "kit"
        print("Building the earshot wheel")
        wheel = _own_wheel(scratch / "source", draft / "wheels")
        pins = _pins(target, f"earshot[box,notify] @ {wheel.as_uri()}\npip")
        print(f"Fetching {len(pins)} wheels")
        unbuilt = [pin for pin in pins if pin.split("==")[0] in BUILT]
        _fetch_wheels(target, [pin for pin in pins if pin not in unbuilt], draft / "wheels")
        built = cache / "+".join([target.suite, *unbuilt])  # kept, since emulation is slow
        if not built.exists():
            print(f"Building {', '.join(unbuilt)}")
            _build_wheels(target, unbuilt, scratch / "compiler", mirrors).rename(built)
        shutil.copytree(built, draft / "wheels", dirs_exist_ok=True)
        if target.debian:
            print("Fetching the system packages")
            _fetch_packages(target, draft / "packages", scratch / "packages", mirrors)
        shutil.copytree(PROJECT / "systemd", draft / "systemd")
        shutil.copytree(PROJECT / "docs", draft / "docs")
        if verifier:
            (draft / VERIFIER_FILE).write_bytes(verifier)
        shutil.copy(INSTALLER, draft / "install.sh")
        (draft / "target").write_text(
            f"suite={target.suite}\npackages='{' '.join(target.packages)}'\n"
        )
        seal(draft)
        shutil.move(draft, kit)


def seal(kit: Path) -> None:
    """Pin every wheel by its hash for pip, and list every file's hash for the installer."""
    hashes = {path: sha256_of(path) for path in sorted(kit.rglob("*")) if path.is_file()}
    (requirements := kit / "requirements.txt").write_text(
        "".join(
            f"{'=='.join(path.name.split('-')[:2])} --hash=sha256:{digest}\n"
            for path, digest in hashes.items()
            if path.suffix == ".whl"
        )
    )
    hashes[requirements] = sha256_of(requirements)
    lines = [f"{digest}  {path.relative_to(kit)}\n" for path, digest in hashes.items()]
    (kit / "SHA256SUMS").write_text("".join(lines))


def add_python(version: str, root: Path) -> None:
    """conda-forge's, as the root's /opt/python, for a version that its Debian does not have."""
    call(
        *("micromamba", "create", "--quiet", "--yes", "--no-pyc", "--always-copy"),
        *("--override-channels", "--channel=conda-forge", "--platform=linux-aarch64"),
        *(f"--prefix={root}/opt/python", "--relocate-prefix=/opt/python", f"python={version}"),
    )


def unpack(suite: str, packages: Iterable[str], root: Path, *options: str) -> None:
    """Debian's arm64 packages and all that they depend on. None of their scripts is run."""
    call(
        *("mmdebstrap", "--quiet", "--variant=extract", "--arch=arm64"),
        *(f"--include={','.join(packages)}", suite, root),
        *options,
    )


def _own_wheel(source: Path, wheels: Path) -> Path:
    """Built from a copy: in place, setuptools would pack stale files from build/."""
    for name in ("edge", "models"):
        shutil.copytree(PROJECT / name, source / name)
    for name in ("setup.cfg", "setup.py", "pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, source)
    call(*PIP, "wheel", "--no-deps", "--wheel-dir", wheels, source)
    return next(wheels.glob("earshot-*.whl"))


def _pins(target: Target, requirements: str) -> list[str]:
    """Resolved by uv, because pip judges markers by the machine that it runs on."""
    listing = call(
        *(*UV, "pip", "compile", "-", "--no-header", "--no-annotate"),
        f"--python-version={target.python}",
        f"--python-platform=aarch64-manylinux_2_{GLIBC_MINOR}",
        stdin=requirements,
    )
    return [line for line in listing.splitlines() if "==" in line]


def _fetch_wheels(target: Target, pins: list[str], wheels: Path) -> None:
    tags = ["2014", *(f"_2_{minor}" for minor in range(17, GLIBC_MINOR + 1))]
    call(
        *(*PIP, "download", "--no-deps", "--only-binary=:all:", "--dest", wheels),
        *(f"--platform=manylinux{tag}_aarch64" for tag in tags),
        # uv has checked the least Python that each needs; pip would also heed needless upper caps.
        *("--python-version", target.python, "--ignore-requires-python", *pins),
    )


def _build_wheels(target: Target, pins: list[str], root: Path, mirrors: list[str]) -> Path:
    if target.debian:
        unpack(target.suite, [*COMPILER, "python3-dev"], root, *mirrors)
    else:  # pyalsaaudio links only to old symbols, which a test checks
        unpack("bookworm", COMPILER, root, *mirrors)
        add_python(target.python, root)
    as_source = f"--no-binary={','.join(BUILT)}"
    call(*PIP, "download", "--no-deps", as_source, "--dest", root / "in", *pins)
    call(
        *(*UV, "pip", "install", "--target", root / "tools"),
        *("--python-version", target.python, "pip", "setuptools"),
    )
    (root / "dev/null").touch()
    call(
        *("chroot", root, "/usr/bin/env", "-i", "PATH=/usr/bin:/bin:/opt/python/bin", "HOME=/tmp"),
        *(
            "CC=gcc",
            "LDSHARED=gcc -shared",
        ),  # or the wheels would look for libraries in /opt/python
        *("PYTHONPATH=/tools", "python3", "-m", "pip", "--quiet", "wheel", "--wheel-dir=/out"),
        *("--no-index", "--no-deps", "--no-build-isolation"),
        *(f"/in/{path.name}" for path in (root / "in").iterdir()),
    )
    return root / "out"


def _fetch_packages(target: Target, packages: Path, root: Path, mirrors: list[str]) -> None:
    """All that the packages depend on, as a repository; apt takes from it what a box lacks."""
    packages.mkdir()
    keep = f'--extract-hook=cp "$1"/var/cache/apt/archives/*.deb {shlex.quote(str(packages))}'
    unpack(target.suite, target.packages, root, keep, *mirrors)
    for package in packages.iterdir():  # an epoch's %3a would be unescaped in the address
        package.rename(package.with_name(package.name.replace("%", "_")))
    (packages / "Packages").write_text(call("apt-ftparchive", "packages", ".", cwd=packages))
