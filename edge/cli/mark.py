"""`earshot mark`: say what an alarm turned out to be."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from edge.cli.site_option import add_site_option
from edge.journal.edits import AddMarks, apply, user
from edge.journal.entries import VERDICTS, StoredEvent, StoredFile, Verdict
from edge.journal.incident import chain_of
from edge.journal.reader import Reader
from edge.records import THREATS
from edge.site import Site, load_site


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="+", metavar="NAME", help="as in `earshot events --alarm`, or `last`"
    )
    parser.add_argument("verdict", type=str.lower, choices=VERDICTS)
    parser.add_argument("--remark", default="", metavar="TEXT", help="such as 'a balloon burst'")
    add_site_option(parser)


def run(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    reader, verdict = Reader(site), arguments.verdict
    alarms = {alarm.name: alarm for alarm in map(reader.event, arguments.names)}
    apply(AddMarks(list(alarms), verdict, user(), arguments.remark), site, arguments.config)
    what = verdict if verdict == "drill" else f"{verdict} alarm"
    for alarm in alarms.values():
        when = f"{site.local(alarm.time):%Y-%m-%d %H:%M:%S}"
        print(f"Marked {alarm.name} ({alarm.label}, {when}) as a {what}.")
    kept = reader.clips()
    advice = (line for alarm in alarms.values() for line in _advice(alarm, verdict, kept, site))
    for line in dict.fromkeys(advice):
        print(line)
    # Each bang is an alarm of its own, and adaptation avoids the audio around an unmarked one.
    seen: set[str] = set()
    for alarm in alarms.values():
        if alarm.name not in seen:
            _, *chain = chain_of(reader, alarm)  # the first is the alarm as it was before its mark
            seen.update(event.name for event in chain)
            if unmarked := [event.name for event in chain if not event.mark]:
                print(f"Still to be marked in this incident: {' '.join(unmarked)}")


def _advice(
    alarm: StoredEvent, verdict: Verdict, kept: list[StoredFile], site: Site
) -> Iterator[str]:
    teaches = verdict == "false" and alarm.label in THREATS
    clips = [clip for clip in kept if clip.is_near(alarm)]
    if expiries := [clip.expires for clip in clips if not clip.held]:
        held = f"`earshot export {alarm.name}` holds it"
        advice = "adapt the model by then" if teaches else held
        yield f"Its audio expires on {site.local(min(expiries)):%Y-%m-%d}; {advice}."
    if clips and teaches:
        yield "Adaptation will learn to ignore this sound. If it was a drill, mark it `drill`."
    elif teaches:
        yield "There is no audio of it, so site adaptation cannot learn from it."
    elif verdict == "false":
        yield f"Adaptation unlearns only shots and screams; for {alarm.label}, change the rules."
