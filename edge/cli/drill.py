"""`earshot drill`. Recognition runs in this process, so the listener never stops hearing."""

import argparse
import time

from edge.cli.site_option import add_site_option, add_verifier_option
from edge.errors import EarshotError
from edge.install.questions import require_centre_told
from edge.listen.client import Client
from edge.listen.status import DrillSent, Status
from edge.recognise.model import load_model
from edge.simulate.drill import hear_drill
from edge.site import load_site
from edge.site.templates import summary_of
from edge.update.store import ModelStore
from edge.update.verifier_file import choose_verifier

SETTLE_S = 6.0  # for the camera to arrive, and its picture to be sent
LONGEST_S = 30.0
CONTACT_S = 5.0


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument(
        "--at", type=float, nargs=2, metavar=("X", "Y"), help="the shot's place, in metres"
    )
    parser.add_argument("--box", help="on a hub, the box that hears it (default: the first)")
    parser.add_argument(
        "--live-contacts", action="store_true", help=f"also signal ALARM for {CONTACT_S:g} s"
    )
    parser.add_argument(
        "--centre-told", action="store_true", help="do not ask: the monitoring centre knows"
    )
    add_verifier_option(parser)


def run(arguments: argparse.Namespace) -> None:
    site, client = load_site(arguments.config), Client(arguments.config)
    client.status()  # say that no listener runs before asking anything
    if arguments.live_contacts and not arguments.centre_told:
        require_centre_told("ALARM")
    model = next(ModelStore(site.models.path).working())[1] if site.models else load_model()
    spot_m, verifier = arguments.at and tuple(arguments.at), choose_verifier(arguments.verifier)
    shot = hear_drill(site, model, spot_m, arguments.box, verifier)
    if arguments.live_contacts:
        client.test_alarm(["alarm"], CONTACT_S)
    before, sent = client.status(), client.drill(shot)
    models = " and ".join(filter(None, [shot.model, shot.verifier]))
    print(f"{summary_of(sent.event)}, scored {shot.score:.2f} by {models}")
    print(f"  contacts: {'ALARM signals' if arguments.live_contacts else 'left alone'}")
    if failing := _watch(client, sent, before):
        raise EarshotError(f"the drill did not pass on {', '.join(failing)}; run `earshot check`")
    print("Every output took the drill. Ask whoever should have had it.")


def _watch(client: Client, sent: DrillSent, before: Status) -> list[str]:
    """Print each outcome as it comes, and return the outputs that failed."""
    began_s, shown = time.monotonic(), 0
    while True:
        time.sleep(0.2)
        status, waited_s = client.status(), time.monotonic() - began_s
        outcomes = [outcome for outcome in status.outcomes if outcome.event_id == sent.event.id]
        for outcome in outcomes[shown:]:
            print(f"  {outcome.output}: {outcome.action}", flush=True)
        shown, done = len(outcomes), {outcome.output: outcome.done for outcome in outcomes}
        if waited_s > (SETTLE_S if done.keys() >= {*sent.destinations} else LONGEST_S):
            break
    failing = {name for name in sent.destinations if not done.get(name)}
    for was, now in zip(before.outputs, status.outputs, strict=False):
        if now.failed + now.dropped > was.failed + was.dropped:
            failing.add(now.name)
    return sorted(failing)
