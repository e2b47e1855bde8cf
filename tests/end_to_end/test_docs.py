"""The manual's `sh` blocks are run. Its `console` blocks need a box, a person or an hour, so
their commands are only parsed."""

import argparse
import importlib
import os
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

from edge.cli import parse
from edge.simulate.sounds import gunshot
from tests.capture.test_video import film
from tests.rigs.listener import wait_for
from tests.rigs.process import RATE_HZ, Process

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]
JOURNAL = '[journal]\npath = "events.db"\nkeep_incident_audio = true\n[view]\nport = 0\n'


def lines(kind):
    return [
        line
        for page in PAGES
        for block in re.findall(rf"```{kind}\n(.*?)```", page.read_text(), re.DOTALL)
        for line in block.replace("\\\n", "").splitlines()
    ]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with recordings, and a running listener that has heard a shot."""
    folder = tmp_path_factory.mktemp("site")
    for name in ("models", "tools"):
        (folder / name).symlink_to(ROOT / name)
    with Process(folder, JOURNAL) as box:
        shot = box.scene(3, "gunshot", gunshot(np.random.default_rng(0)), (12, 5, 1.5))
        for name in ("hall.wav", "recording.wav"):
            soundfile.write(folder / name, shot, RATE_HZ)
        film(folder / "cctv.mp4", shot[::3, :1].T)
        box.feed(np.concatenate([box.scene(2), shot]))
        wait_for(lambda: box.client.status().events)
        over, quiet = threading.Event(), box.scene(1)

        def keep_hearing():
            while not over.is_set():
                box.feed(quiet, paced=True)

        (feeder := threading.Thread(target=keep_hearing)).start()
        yield folder
        over.set()
        feeder.join()


@pytest.mark.parametrize("command", lines("sh"))
def test_each_command_runs(site, command):
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    options = {"cwd": site, "env": os.environ | path, "shell": True, "text": True}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(f"exec {command}", **options, **pipes) as process:
        if "serve" in command:  # it runs until it is stopped
            said = next((line for line in process.stdout if "http://127.0.0.1" in line), None)
            process.terminate()
            assert said
        else:
            said = process.communicate(timeout=300)[0]
            assert process.returncode == 0, said


def shown(pattern):
    return [found[1] for line in lines("console") if (found := re.match(pattern, line))]


@pytest.mark.parametrize("words", shown(r"\$ (?:.*[ /])?earshot ([^>]*)"))
def test_each_other_command_is_understood(words):
    assert parse(shlex.split(words, comments=True)).run


@pytest.mark.parametrize("words", shown(r"\$ .*python (?:-m tools\.|tools/)(.*)"))
def test_each_tool_command_is_understood(words):
    tool, *options = shlex.split(words, comments=True)
    parser = argparse.ArgumentParser()
    importlib.import_module(f"tools.{tool.removesuffix('.py')}").configure(parser)
    assert parser.parse_known_args(options)[1] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
