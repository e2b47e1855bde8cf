"""`earshot mark`: say what an alarm turned out to be."""

from argparse import ArgumentParser, Namespace

from edge.cli.site_option import add_site_option
from edge.journal.edits import AddMarks, apply, user
from edge.journal.entries import VERDICTS
from edge.journal.reader import Reader
from edge.records import THREATS
from edge.site import load_site


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", help="the alarm's name in `earshot events --alarm`, or `last`")
    parser.add_argument("verdict", type=str.lower, choices=VERDICTS)
    parser.add_argument("--remark", default="", metavar="TEXT", help="such as 'a balloon burst'")
    add_site_option(parser)


def run(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    reader = Reader(site)
    alarm, verdict = reader.event(arguments.name), arguments.verdict
    apply(AddMarks([alarm.name], verdict, user(), arguments.remark), site, arguments.config)
    when = f"{site.local(alarm.time):%Y-%m-%d %H:%M:%S}"
    what = verdict if verdict == "drill" else f"{verdict} alarm"
    print(f"Marked {alarm.name} ({alarm.label}, {when}) as a {what}.")

    teaches = verdict == "false" and alarm.label in THREATS
    clips = [clip for clip in reader.clips() if clip.is_near(alarm)]
    if expiries := [clip.expires for clip in clips if not clip.held]:
        held = f"`earshot export {alarm.name}` holds it"
        advice = "adapt the model by then" if teaches else held
        print(f"Its audio expires on {site.local(min(expiries)):%Y-%m-%d}; {advice}.")
    if clips and teaches:
        print("Adaptation will learn to ignore this sound. If it was a drill, mark it `drill`.")
    elif teaches:
        print("There is no audio of it, so site adaptation cannot learn from it.")
    elif verdict == "false":
        print(f"Adaptation unlearns only shots and screams; for {alarm.label}, change the rules.")
