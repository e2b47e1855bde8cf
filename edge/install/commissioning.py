"""From an uncommissioned site file to an armed box and its handover record."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

from edge import __version__
from edge.act.pins import wired
from edge.durable import write_whole
from edge.errors import EarshotError
from edge.install.camera_calibration import calibrate_camera
from edge.install.checks import Checks, Result
from edge.install.questions import ask, choose, confirm, require_centre_told
from edge.install.sensor_calibration import calibrate_bearings, calibrate_level
from edge.listen.client import Client, NotRunning
from edge.records import Event
from edge.site import Site, load_site
from edge.site.edit import edit_site

TEST_ALARM_S = 120.0  # unless the installer answers sooner

Walk = Callable[[Client], list[Event]]  # runs a walk test, and gives what was heard in it


def commission(site_file: Path, walk: Walk) -> Path:
    """Returns the handover record's file. If a step fails, the site is not commissioned."""
    client = Client(site_file)
    try:
        client.reload_site()  # the installer has most likely just edited it
    except NotRunning as error:
        raise EarshotError(
            f"{error}; start earshot.service, or `earshot run` in another terminal"
        ) from None
    site = load_site(site_file)
    installer = ask("Your name, for the handover record:")
    _check(site_file)

    steps: dict[str, Callable[[], str]] = {"Level": partial(calibrate_level, site_file)}
    if site.sensor.layout:
        steps["Bearings"] = partial(calibrate_bearings, site_file)
    for index in range(len(site.cameras)):
        steps[f"Camera {index + 1}"] = partial(calibrate_camera, site_file, index)
    done = {name: _attempt(name, step) for name, step in steps.items()}
    done["Walk test"] = _attempt("Walk test", partial(_walk_test, client, walk), optional=False)
    if wired(site.relay):
        done["Wiring"] = _attempt("Wiring", partial(_prove_wiring, site, client))
    results = _check(site_file)

    if not confirm("\nArm the box? From now on, shots and screams signal the panel."):
        raise EarshotError("not commissioned; the calibrations are saved")
    edit_site(site_file, (), {"commissioned": True})
    try:
        client.reload_site()
    except EarshotError:  # or the next restart would arm a box that has no record
        edit_site(site_file, (), {"commissioned": site.commissioned})
        raise
    now = site.local(datetime.now())
    record = _record(site, client, now, {"Installer": installer or "not named"} | done, results)
    print(f"\n{record}")
    path = site_file.with_name(f"handover-{now:%Y-%m-%d-%H%M%S}.txt")
    write_whole(path, record.encode())
    return path


def _check(site_file: Path) -> list[Result]:
    print("\n== Check")
    results = []
    for result in Checks(site_file).run():
        print(result, flush=True)
        results.append(result)
    if failed := [result.part for result in results if result.state == "failed"]:
        raise EarshotError(f"not commissioned; put right: {', '.join(failed)}")
    return results


def _attempt(name: str, step: Callable[[], str], *, optional: bool = True) -> str:
    print(f"\n== {name}")
    options = ("go", "skip", "quit") if optional else ("go", "quit")
    while (answer := choose("Ready?", options, "go")) == "go":
        try:
            return step()
        except EarshotError as error:
            print(f"That did not work: {error}")
    if answer == "quit":
        raise EarshotError("not commissioned; what was calibrated is saved")
    return f"SKIPPED: {ask('Why, for the record?') or 'no reason given'}"


def _walk_test(client: Client, walk: Walk) -> str:
    heard = walk(client)
    if not heard:
        raise EarshotError("nothing was heard")
    if not confirm("Was every clap heard, and did the cameras turn to it?"):
        raise EarshotError("move the sensor or calibrate again, and repeat the walk")
    placed = sum(event.azimuth_deg is not None for event in heard)
    return f"{len(heard)} sounds heard, {placed} with a bearing; passed by the installer"


def _prove_wiring(site: Site, client: Client) -> str:
    contacts = [name for name in ("alarm", "confirmed", "fault") if name in wired(site.relay)]
    names = ", ".join(contacts).upper()
    require_centre_told(names)
    client.test_alarm(contacts, TEST_ALARM_S)
    try:
        seen = confirm(f"Does the panel show {names}?")
    finally:
        client.reset_alarm()
    if not seen:
        raise EarshotError("check the wiring against docs/wiring.md, and `relay.active_low`")
    return f"{names} seen at the panel by the installer"


def _record(
    site: Site, client: Client, now: datetime, done: dict[str, str], results: list[Result]
) -> str:
    status, journal = client.status(), site.journal
    kept = journal and journal.keep_incident_audio and journal.audio_expiry_days
    lines = {
        "Site": site.name,
        "Date": f"{now:%F %R %Z}",
        "Software": f"earshot {__version__}, model {status.model}",
        **done,
        "State": status.arming,
        "Alarms on": ", ".join(status.alarm_labels) or "nothing",
        "Audio": f"kept around alarms, for {kept:g} days" if kept else "none is stored",
    }
    return "\n".join(
        [
            "EARSHOT HANDOVER RECORD\n",
            *(f"{heading:10} {text}" for heading, text in lines.items()),
            "",
            *map(str, results),
            "\nA quiet hold-up makes no sound: this box does not replace a panic button.",
            "\nInstaller's signature: ____________________   For the site: ____________________\n",
        ]
    )
