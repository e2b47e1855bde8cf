"""`earshot model`: adapting and signing on a workstation; installs and rollbacks on a box."""

import getpass
import math
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge.adaptation import adapt, alarms_in, suspects_in
from edge.cli.output_file import check_writable
from edge.cli.site_option import add_site_option
from edge.durable import write_whole
from edge.errors import EarshotError
from edge.journal.adaptation import Excerpt, harmless_audio
from edge.listen.client import Client, NotRunning
from edge.recognise.bundle import DEFAULT, SUFFIX, THREAT_EXAMPLES, read_bundle, write_bundle
from edge.recognise.model import Model, load_model
from edge.site import Site, load_site
from edge.update.push import Consent, read_limited
from edge.update.receive import install, install_from_stick, models_of, roll_back
from edge.update.signatures import fingerprint, make_key, read_private_key, sign
from edge.update.store import ModelStore, site_model, site_model_file
from edge.update.verifier_file import URL, choose_verifier, fetch


def configure(parser: ArgumentParser) -> None:
    add_site_option(parser)
    parser.set_defaults(action=_show)
    actions = parser.add_subparsers(metavar="ACTION")

    def add(name: str, action: object, summary: str, *, on_box: bool = True) -> ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.set_defaults(action=action)
        if on_box:
            command.add_argument("--config", type=Path, default=SUPPRESS, metavar="SITE")
        return command

    add("show", _show, "list the model in use and those behind it (the default)")
    install = add("install", _install, "check a signed model and swap to it")
    install.add_argument("bundle", help="a file, or - for standard input")
    add_consent_arguments(install)
    add("rollback", _roll_back, "go back to the model before this one")
    fetch = add("fetch", _fetch, "get the verifier, Google's YAMNet, and check its hash")
    fetch.add_argument("source", nargs="?", default=URL, help="a file or URL (default: Kaggle)")
    stick = add("from-stick", _from_stick, "install what push_model.py put on a USB stick")
    stick.add_argument("folder", type=Path, help="where the stick is mounted")
    adapt = add("adapt", _adapt, "make a model that ignores this site's false alarms")
    adapt.add_argument("-o", "--output", type=Path, required=True, help="the new model's file")
    adapt.add_argument(
        "--harmless",
        nargs="+",
        type=Path,
        metavar="FILE_OR_FOLDER",
        help="recordings with no threat in them (default: those in the journal)",
    )
    adapt.add_argument("--model", metavar="NAME_OR_FILE", help="the parent (default: the site's)")
    adapt.add_argument("--key", type=Path, help="sign it too")
    keygen = add("keygen", _keygen, "make a key to sign models with", on_box=False)
    keygen.add_argument("key", type=Path, help="the private key's file; KEY.pub goes to the boxes")
    keygen.add_argument("--name", help="the signer, as journals name it (default: the file's name)")
    sign = add("sign", _sign, "sign a model, in place", on_box=False)
    sign.add_argument("bundle", type=Path)
    sign.add_argument("--key", type=Path, required=True)


def add_consent_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--allow-older", action="store_true", help="go to a lower version")
    parser.add_argument(
        "--replace-adapted", action="store_true", help="replace a model adapted to the site"
    )
    parser.add_argument("--other-site", action="store_true", help="take another site's model")


def consent_of(arguments: Namespace) -> Consent:
    return Consent(arguments.allow_older, arguments.replace_adapted, arguments.other_site)


def run(arguments: Namespace) -> None:
    arguments.action(arguments)


def _show(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    working = ModelStore(site.models.path).working() if site.models else [(None, load_model())]
    for rank, (entry, model) in enumerate(working):
        origin = f"signed by {entry.signer}" if entry else "shipped"
        adapted = f", adapted to {model.manifest.adapted_to}" if model.manifest.adapted_to else ""
        adapted += f" from {model.manifest.parent}" if model.manifest.parent else ""
        print(f"{'fallback' if rank else 'active':8}  {model.name}{adapted}, {origin}")
    if verifier := choose_verifier():
        print(f"verifier  {verifier.name or verifier.failure}")


def _fetch(arguments: Namespace) -> None:
    print(f"The verifier is in {fetch(arguments.source)}, and is used from now on.")
    try:
        Client(arguments.config).reload_site()
    except NotRunning:
        return
    print("The listener has reloaded its site file, and taken it up.")


def _install(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    piped = arguments.bundle == "-"
    with nullcontext(sys.stdin.buffer) if piped else Path(arguments.bundle).open("rb") as stream:
        signed = read_limited(stream)
    name = install(site, signed, consent_of(arguments))
    print(f"installed {name}; {_swap(arguments.config, name)}")


def _roll_back(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    roll_back(models_of(site))
    name = site_model(site).name
    print(f"rolled back to {name}; {_swap(arguments.config, name)}")


def _from_stick(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    print(install_from_stick(site, arguments.folder))
    _swap(arguments.config, site_model(site).name)


def _swap(site_file: Path, name: str) -> str:
    try:
        in_use = Client(site_file).reload_model()
    except NotRunning:
        return "no listener is running"
    if in_use != name:
        raise EarshotError(f"{name} is stored, but the listener goes on with {in_use}")
    return "the listener is using it"


def _adapt(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    parent = read_bundle(arguments.model or site_model_file(site), extras=True)
    model = Model(parent)
    if THREAT_EXAMPLES not in parent.extras:
        raise EarshotError(f"{model.name} cannot be adapted; give `--model {DEFAULT}`")
    if site.name == Site().name:
        raise EarshotError(
            f"{arguments.config}: give the site a `name`, so that others refuse its model"
        )
    _check_output(arguments.output)
    key = arguments.key and _private_key(arguments.key)  # before work that can take an hour
    verifier = choose_verifier()
    if not (suspects := suspects_in(_harmless(arguments.harmless, site), site, model, verifier)):
        raise EarshotError("nothing in the harmless recordings comes near an alarm")
    child = Model(adapt(parent, suspects, site.name, verifier))
    write_bundle(arguments.output, child.bundle)
    before, after = (alarms_in(suspects, m, verifier) for m in (model, child))
    print(f"Wrote {arguments.output}: {child.name}, adapted from {model.name}.")
    print(f"Decision windows in the harmless recordings that could alarm: {before} -> {after}.")
    if key:
        _sign_with(key, arguments.output)


def _check_output(path: Path) -> None:
    check_writable(path)
    if path.exists() and path.suffix != SUFFIX:  # a slip must not overwrite a key or a recording
        raise EarshotError(f"{path} exists; give -o a name that ends in {SUFFIX}")


def _harmless(paths: list[Path] | None, site: Site) -> list[Excerpt]:
    if paths:
        files = [f for p in paths for f in (sorted(p.rglob("[!.]*")) if p.is_dir() else [p])]
        if not (excerpts := [Excerpt(path, 0, math.inf) for path in files if not path.is_dir()]):
            raise EarshotError(f"no recording is in {', '.join(map(str, paths))}")
        return excerpts
    audio = harmless_audio(site)
    if audio.unmarked:
        print(f"Left out until `earshot mark` is run on them: {' '.join(audio.unmarked)}")
    if not (excerpts := audio.false_alarms + audio.ordinary):
        raise EarshotError(
            "the journal has no harmless audio yet; it needs a finished `earshot record`, or a"
            " finished incident (`keep_incident_audio`) whose alarms are marked false"
        )
    return excerpts


def _keygen(arguments: Namespace) -> None:
    passphrase = getpass.getpass("Passphrase (empty for none): ") if sys.stdin.isatty() else ""
    if passphrase and passphrase != getpass.getpass("Again: "):
        raise EarshotError("the two passphrases differ")
    public = make_key(arguments.key, arguments.name or arguments.key.stem, passphrase)
    print(f"Keep {arguments.key} secret. Give {public} to each box.")


def _sign(arguments: Namespace) -> None:
    _sign_with(_private_key(arguments.key), arguments.bundle)


def _private_key(path: Path) -> Ed25519PrivateKey:
    return read_private_key(path, lambda: getpass.getpass("Passphrase: "))


def _sign_with(key: Ed25519PrivateKey, path: Path) -> None:
    bundle = path.resolve()
    unsigned, model = bundle.read_bytes(), load_model(bundle)
    write_whole(bundle, sign(unsigned, key))
    print(f"signed {model.name} with {fingerprint(key.public_key())}")
