"""One real hub process and a real Mosquitto, with simulated boxes that all hear each burst."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from paho.mqtt.client import CallbackAPIVersion, Client

from edge.listen.client import Client as HubClient
from tests.rigs.building import PASSWORD, HubBroker, heard
from tests.rigs.listener import PINS, RELAY, wait_for
from tests.rigs.process import LAUNCHER

SHOTS, SHOTS_APART_S, BURSTS_APART_S = 5, 0.1, 2.5
SITE = 'name = "Hub"\n[room]\nsize_m = [20, 15, 3.5]\n[journal]\npath = "events.db"\n'


class SimulatedBox(NamedTuple):
    name: str
    position_m: tuple[float, float, float]
    ahead_s: float  # of its clock
    client: Client

    def send(self, kind: str, message: object) -> None:
        self.client.publish(f"earshot/{self.name}/{kind}", msgspec.json.encode(message), qos=1)
        self.client.loop_read()

    def time(self, monotonic_s: float) -> datetime:
        wall_s = time.time() - time.monotonic() + monotonic_s + self.ahead_s
        return datetime.fromtimestamp(wall_s, timezone.utc)

    def beat(self) -> None:
        self.send("health", {"time": self.time(time.monotonic()), "run": "a"})


def connect(count: int, port: int, rng: np.random.Generator) -> Iterator[SimulatedBox]:
    for number in range(count):
        client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set(name := f"box{number}", PASSWORD)
        client.max_inflight_messages_set(0)
        client.connect("127.0.0.1", port)
        client.loop()
        x_m, y_m = rng.uniform((1, 1), (19, 14)).round(1).tolist()
        yield SimulatedBox(name, (x_m, y_m, 2.9), rng.uniform(-60, 60), client)


def fire(boxes: list[SimulatedBox], burst: int, rng: np.random.Generator) -> list[float]:
    """Each box reports each shot when it would know, and later its end. Returns the first words."""
    began_s, place_m, words = time.monotonic(), rng.uniform((2, 2, 0.3), (18, 13, 1.9)), []
    for box in boxes:
        for shot in range(SHOTS):
            event = heard(box.position_m, began_s + shot * SHOTS_APART_S, place_m)
            dated = {"name": f"a-{burst}-{shot}", "time": box.time(event.start_s)}
            fields, end_s = msgspec.to_builtins(event) | dated, event.start_s + 1
            words += [(event.decided_s, shot, box, fields)]
            words += [(end_s, shot, box, fields | {"end_s": end_s})]
    firsts_s: dict[int, float] = {}
    for due_s, shot, box, fields in sorted(words, key=lambda word: word[0]):
        time.sleep(max(due_s - time.monotonic(), 0))
        firsts_s.setdefault(shot, time.monotonic())
        box.send("event", fields)
    time.sleep(max(began_s + BURSTS_APART_S - time.monotonic(), 0))
    return sorted(firsts_s.values())


@contextmanager
def hub_process(folder: Path, lines: list[tuple[float, dict]]) -> Iterator[int]:
    """Yields its process id. `lines` gains each event that it prints, with the time."""
    (folder / "pins.log").write_text("")
    command = [sys.executable, "-c", LAUNCHER, "pins.log", "hub", "--json", "--config", "hub.toml"]
    environment = os.environ | {"GPIOZERO_PIN_FACTORY": "mock"}
    pipes: dict = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as hub:
        printed = ((time.monotonic(), json.loads(line)) for line in hub.stdout or ())
        (reader := threading.Thread(target=lines.extend, args=[printed])).start()
        try:
            yield hub.pid
        finally:
            hub.terminate()
            reader.join()


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def cpu_s(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure(count: int, bursts: int, folder: Path) -> None:
    rng, firsts_s, memory_mib = np.random.default_rng(0), [], []
    lines: list[tuple[float, dict]] = []
    with HubBroker(folder, ["hub", *(f"box{number}" for number in range(count))]) as broker:
        boxes = list(connect(count, broker.guarded_port, rng))
        listed = (f'[[box]]\nname = "{b.name}"\nposition_m = {[*b.position_m]}\n' for b in boxes)
        sections = [SITE, broker.login("hub"), RELAY, "pulse_s = 1\n", *listed]
        (folder / "hub.toml").write_text("".join(sections))
        with hub_process(folder, lines) as pid:
            hub = HubClient(folder / "hub.toml")
            wait_for(lambda: hub.running() and "is silent" in "".join(hub.status().faults))
            started_s = cpu_s(pid)
            for burst in range(bursts):
                for box in boxes if burst % 4 == 0 else []:  # every 10 s
                    box.beat()
                firsts_s.append(fire(boxes, burst, rng))
                memory_mib.append(resident_mib(pid))
            used_ms, dropped = 1000 * (cpu_s(pid) - started_s), sum(hub.status().dropped.values())

    ended = [event for _, event in lines if event["end_s"] is not None and event["alarm"]]
    whole = sum(len(event["heard_by"]) == count for event in ended)
    print(f"{count} boxes: {bursts * SHOTS} shots gave {len(ended)} alarms, {whole} heard by all;")
    print(f"  {dropped} messages dropped; {used_ms / bursts:.0f} ms of CPU a burst")
    pins = (line.split() for line in (folder / "pins.log").read_text().splitlines())
    rises_s = [float(at) for pin, level, at in pins if (int(pin), level) == (PINS["alarm"], "1")]
    printed_s = sorted({event["id"]: at_s for at_s, event in reversed(lines)}.values())
    # A burst that finds the contact still signalling for the one before cannot be timed.
    starts_s = [shots_s[0] for shots_s in firsts_s]
    timed = {max(start_s for start_s in starts_s if start_s < at_s): at_s for at_s in rises_s[::-1]}
    what = f"a burst's first word to the ALARM pin ({len(timed)} of {bursts} timed)"
    _print_delays(what, [*timed], [*timed.values()])
    _print_delays("each shot's first word to its printing", np.ravel(firsts_s).tolist(), printed_s)
    quarters = ", ".join(f"{memory_mib[(bursts - 1) * n // 4]:.1f}" for n in range(5))
    print(f"  resident at the start and after each quarter: {quarters} MiB")


def _print_delays(what: str, sent_s: list[float], done_s: list[float]) -> None:
    """Paired in order, which means nothing unless their counts agree."""
    if len(sent_s) != len(done_s):
        print(f"  {what}: {len(done_s)} answers to {len(sent_s)}")
        return
    median, tail, worst = np.percentile(1000 * np.subtract(done_s, sent_s), [50, 90, 100])
    print(f"  {what}: median {median:.1f} ms, 90% {tail:.1f} ms, worst {worst:.1f} ms")
