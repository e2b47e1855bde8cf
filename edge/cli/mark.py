"""`earshot mark`: say what an alarm turned out to be."""

from argparse import ArgumentParser, Namespace

from edge.cli.site_option import add_site_option
from edge.journal.edits import mark
from edge.journal.reader import Reader
from edge.site import load_site


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", help="the alarm's name in `earshot events --alarm`, or `last`")
    parser.add_argument("verdict", type=str.lower, choices=["true", "false"])
    parser.add_argument("--remark", default="", metavar="TEXT", help="such as 'a balloon burst'")
    add_site_option(parser)


def run(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    reader = Reader(site)
    alarm, genuine = reader.event(arguments.name), arguments.verdict == "true"
    mark(reader.settings.path, alarm, genuine=genuine, remark=arguments.remark)
    when = f"{site.local(alarm.time):%Y-%m-%d %H:%M:%S}"
    print(f"Marked {alarm.name} ({alarm.label}, {when}) as a {arguments.verdict} alarm.")

    clips = [clip for clip in reader.clips() if clip.is_near(alarm)]
    if expiries := [clip.expires for clip in clips if not clip.held]:
        advice = f"`earshot export {alarm.name}` holds it" if genuine else "adapt the model by then"
        print(f"Its audio expires on {site.local(min(expiries)):%Y-%m-%d}; {advice}.")
    if clips and not genuine:
        print("Adaptation will learn to ignore this sound. If it was a drill, mark it true.")
    elif not genuine:
        print("There is no audio of it, so site adaptation cannot learn from it.")
