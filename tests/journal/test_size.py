"""The journal's commands on a small and a large journal. Run with `-m slow -s` for the figures."""

import random
import resource
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest
import requests

from edge.journal.entries import Action, Minute
from edge.journal.store import Store
from edge.records import LABELS
from edge.view.server import serving
from tests.rigs.journal import NOON, JournalRig, event

COMMANDS = [
    "events --day 2027-07-04",
    "events --day 2027-07-04 --zone counter --csv",
    "events --zone counter --last 20",
    "events --alarm",
    "events --label gunshot",
    "mark last true",
    "export last -o last.zip",
    "report --day 2027-07-04 -o day.html",
    "report --from 2027-04-06 --to 2027-07-04 -o quarter.html",
]
REVIEWER = '[view]\nport = 0\n[[view.reviewer]]\nname = "ann"\npassword_file = "ann"'


def rows(count):
    """An event each 20 s until NOON. It opens with a chain of up to 1,000 alarms a minute apart."""
    rng, began = random.Random(0), NOON - timedelta(seconds=20 * count)
    for n in range(count):
        shot = (n < min(3000, count // 10) and n % 3 == 0) or n % 2000 == 1999
        label = "gunshot" if shot else rng.choice(LABELS[2:])
        fields = {"scores": dict.fromkeys(LABELS, 0.1111), "azimuth_deg": rng.uniform(-180, 180)}
        place_m = rng.uniform(0, 20), rng.uniform(0, 15)
        yield (row := event(n + 1, 20.0 * n, label, began=began, position_m=place_m, **fields))
        if label in ("gunshot", "shout", "glass"):
            yield from ((row.name, Action(row.time, to, "done")) for to in ("camera 1", "mqtt"))
        if n % 3 == 0:
            yield Minute(row.time, "set", 60, -60, -40, -50, 9)


@pytest.mark.slow
@pytest.mark.parametrize("count", [10_000, 10**6])
def test_time_of_each_command_and_of_the_review_list(tmp_path, count):
    box = JournalRig(tmp_path, REVIEWER)
    with closing(Store(box.path)) as store:
        store.write(rows(count))
    for command in COMMANDS:
        before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        words = [sys.executable, "-m", "edge", *command.split(), "--config", box.site_file]
        lines = subprocess.check_output(words, cwd=box.path.parent).count(b"\n")
        cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s
        print(f"{cpu_s:.2f} s, {lines} lines: {command}")
        assert lines == 4321 or command != "events --day 2027-07-04"
    (tmp_path / "ann").write_text(password := "a long password")
    with serving(box.site, None, box.site_file) as url, requests.Session() as http:
        http.trust_env, http.verify = False, tmp_path / "site.state/view.pem"
        http.post(url + "review/sign-in", {"name": "ann", "password": password})
        for days in ("from=2027-06-04&to=2027-07-05", "from=2026-01-01&to=2027-07-05"):
            page = http.get(f"{url}review/?{days}")
            listed = page.text.count('name="name"')
            print(f"{page.elapsed.total_seconds():.2f} s to list {listed} alarms: {days}")
            assert listed > 60
    box.path.unlink()
