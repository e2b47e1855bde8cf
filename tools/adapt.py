"""Teach a model a site's harmless sounds: python -m tools.adapt CORPUS... --config SITE -o OUT"""

import argparse
import logging
from pathlib import Path

import numpy as np

from edge.errors import EarshotError
from edge.journal.adaptation import Excerpt, harmless_audio
from edge.recognise.bundle import write_bundle
from edge.recognise.model import Model, load_model
from edge.records import THREATS
from edge.site import load_site
from edge.update.store import site_model
from tools.command import at_least, run_tool
from tools.training.adaptation import adapt, suspects_in
from tools.training.corpus import Clip, audio_files, read_corpus
from tools.training.scenes import Setting, in_turn
from tools.training.scoring import is_missed
from tools.training.trials import Watched, in_rooms

CHECKED_SHARE = 0.3  # of the corpus's groups: kept out of the fit, to compare with the parent

log = logging.getLogger("tools.adapt")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpora", nargs="+", type=Path, metavar="CORPUS", help="the threats it must still catch")
    add("--config", type=Path, required=True, metavar="SITE")
    add(
        "--harmless",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE_OR_FOLDER",
        help="the sensor's recordings, with no threat in them (default: those in the journal)",
    )
    add("--model", metavar="NAME_OR_FILE", help="the parent (default: the site's)")
    add("-o", "--output", type=Path, required=True)
    add("--examples", type=at_least(600), default=12_000, help="to render for the fit")
    add("--threats", type=at_least(100), default=400, help="to compare on, in each setting")


def run(arguments: argparse.Namespace) -> None:
    site = load_site(arguments.config)
    parent = load_model(arguments.model) if arguments.model else site_model(site)
    paths = [f for p in arguments.harmless for f in (audio_files(p) if p.is_dir() else [p])]
    excerpts = [Excerpt(path, 0, np.inf) for path in paths]
    if not arguments.harmless:
        audio = harmless_audio(site)
        excerpts = audio.false_alarms + audio.ordinary
        if audio.unmarked:
            log.warning(
                "left out until `earshot mark` is run on them: %s", " ".join(audio.unmarked)
            )
    suspects = suspects_in(excerpts, site, parent)
    if not suspects:
        raise EarshotError(
            "nothing in the harmless recordings comes near an alarm; no need to adapt"
        )

    clips = [clip for clip in read_corpus(arguments.corpora) if clip.terms == "open"]
    checked = [c for c in clips if c.label in THREATS and c.is_held_out(CHECKED_SHARE)]
    if {clip.label for clip in checked} != THREATS:
        raise EarshotError("the corpus has too few shots or screams to check the new model on")
    taught = [clip for clip in clips if not clip.is_held_out(CHECKED_SHARE)]
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    log.info("fitting to %d suspect sounds", len(suspects))
    child = Model(adapt(parent, suspects, taught, site.name, arguments.examples))

    before, after = (misses(model, checked, clips, arguments.threats) for model in (parent, child))
    comparison = ", ".join(f"{label}s {before[label]} -> {after[label]}" for label in before)
    if any(after[label] > before[label] for label in before):
        raise EarshotError(
            f"refused: it would miss more threats than its parent ({comparison});"
            " check that no real shot or scream is among the harmless recordings"
        )
    write_bundle(arguments.output, child.bundle)
    print(f"Wrote {arguments.output}. Missed of {2 * arguments.threats} threats: {comparison}.")
    alarming = [sum(m.classify(s.sound).sure_threat for s in suspects) for m in (parent, child)]
    print(f"Looks at the harmless recordings that would alarm: {alarming[0]} -> {alarming[1]}.")


def misses(model: Model, threats: list[Clip], clips: list[Clip], count: int) -> dict[str, int]:
    sounds = list(in_turn(threats, count, np.random.default_rng(0)))
    missed = [
        trial.clip.label
        for calibrated in (True, False)
        for trial in in_rooms(Watched(model, patient=False), sounds, clips, Setting(calibrated), 0)
        if is_missed(trial)
    ]
    return {label: missed.count(label) for label in sorted(THREATS)}


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
