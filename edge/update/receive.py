"""The box's side of a push: every check, and then the store."""

import math
import os
import tempfile
import time
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from edge.errors import EarshotError
from edge.recognise.model import Model, load_model, probe_sound
from edge.records import ANALYSIS_RATE_HZ
from edge.site import Site
from edge.site.models import Models
from edge.update import push
from edge.update.push import Consent
from edge.update.signatures import fingerprint, read_trusted_keys, signing_key
from edge.update.store import ModelStore, locked

SLOWEST_WINDOW_S = 0.5  # of CPU; the audio thread waits for each, and the sensor buffers 1 s


def models_of(site: Site) -> Models:
    if not site.models:
        raise EarshotError("the site file has no `[models]` section, so it takes no pushed models")
    return site.models


def install(site: Site, signed: bytes, consent: Consent) -> str:
    """Make a signed bundle the active model, and return its name. A refusal is recorded too."""
    models = models_of(site)
    store = ModelStore(models.path)
    try:
        key = signing_key(signed)
        signer = read_trusted_keys(models.keys_file).get(key.public_bytes_raw())
        if not signer:
            raise EarshotError(
                f"its signer's key, {fingerprint(key)}, is not in {models.keys_file}"
            )
        model = _load_and_try(signed)
        with locked(models.keys_file):  # of two pushes at once, the second is held to the first
            entry, active = next(store.working())
            if not (entry and store.file(entry).read_bytes() == signed):
                _check_succession(active, model, site.name, consent)
                store.add(signed, model.name, signer)
    except EarshotError as error:
        with suppress(OSError):
            store.note(f"refused a model: {error}")
        raise
    return model.name


def roll_back(models: Models) -> None:
    store = ModelStore(models.path)
    entry, model = next(store.working())
    if not entry:
        raise EarshotError(f"nothing to roll back: {model.name} is the model that was shipped")
    store.drop(entry, "by hand")


def install_from_stick(site: Site, stick: Path) -> str:
    """Act on the stick's order, if it is new, and write on the stick how that went."""
    models, folder = models_of(site), push.stick_folder(stick)
    store = ModelStore(models.path)
    try:
        with (folder / push.STICK_ORDER).open("rb") as file:
            order = msgspec.json.decode(file.read(4096), type=push.StickOrder)
    except FileNotFoundError:
        return "the stick carries no push"
    except msgspec.DecodeError as error:
        raise EarshotError(f"{folder / push.STICK_ORDER}: {error}") from error
    if order.id in store.state().sticks:
        return "this box has had the stick's push already"
    try:
        with (folder / push.STICK_MODEL).open("rb") as file:
            result = f"installed {install(site, push.read_limited(file), order.consent)}"
    except (EarshotError, OSError) as error:
        _write_result(folder, site, f"refused: {error}")
        raise
    store.remember_stick(order.id)
    _write_result(folder, site, result)
    return result


def _write_result(folder: Path, site: Site, result: str) -> None:
    with suppress(OSError), (folder / push.STICK_RESULTS).open("a", encoding="utf-8") as file:
        print(
            f"{datetime.now(timezone.utc):%F %T} UTC, {site.name}: {result}", file=file, flush=True
        )
        os.fsync(file.fileno())


def _load_and_try(signed: bytes) -> Model:
    """Loaded and run in this process, so that a model which crashes takes no listener along."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(signed)
        file.flush()
        try:
            model = load_model(file.name)
        except EarshotError as error:
            raise EarshotError(str(error).removeprefix(f"{file.name}: ")) from error
    sound = probe_sound()
    for window_s in model.windows_s:  # the known answer tries one length only
        samples = np.resize(sound.pressure, sound.onset + round(window_s * ANALYSIS_RATE_HZ))
        began_s = time.thread_time()
        try:
            total = sum(
                model.classify(replace(sound, pressure=samples, beam=samples)).scores.values()
            )
        except (ValueError, RuntimeError, IndexError):
            total = math.nan
        if not math.isfinite(total):
            raise EarshotError(f"the model does not run on a sound of {window_s} s")
        if (took_s := time.thread_time() - began_s) > SLOWEST_WINDOW_S:
            raise EarshotError(
                f"the model is too slow for this box: one window took {took_s:.1f} s"
            )
    return model


def _check_succession(active: Model, new: Model, site: str, consent: Consent) -> None:
    needs = []
    if new.manifest.version < active.manifest.version and not consent.allow_older:
        needs.append(f"{new.name} is older than {active.name} (--allow-older)")
    if active.manifest.adapted_to and not consent.replace_adapted:
        needs.append(f"{active.name} is an adapted model (--replace-adapted)")
    if new.manifest.adapted_to not in (None, site) and not consent.other_site:
        needs.append(
            f"{new.name} is adapted to {new.manifest.adapted_to}, not {site} (--other-site)"
        )
    if needs:
        raise EarshotError(f"{' and '.join(needs)}; give the flag if you mean it")
