"""A real hub and real boxes' listeners, through Mosquitto with the shipped access list."""

from contextlib import ExitStack, closing
from datetime import datetime, timezone

import msgspec
import pytest
from gpiozero.pins.mock import MockFactory
from paho.mqtt.publish import single

from edge.act.pins import claim_pins
from edge.errors import EarshotError
from edge.hub.source import Boxes, hub_listener
from edge.journal.reader import Reader
from edge.listen.clock import WallClock
from edge.listen.status import SetMode
from edge.site import parse_site
from edge.site.alarm import Mqtt
from tests.rigs.building import PASSWORD, HubBroker, building, heard
from tests.rigs.listener import PINS, RELAY, Bench, FakeTime, wait_for

BOXES = '[journal]\npath = "hub.db"\nkeep_incident_audio = true\n' + "".join(
    f'[[box]]\nname = "{name}"\nposition_m = [10, {y_m}, 2.9]\n'
    for name, y_m in (("North", 14), ("South", 1))
)


class Building:
    """All share one simulated time, but the boxes' wall clocks are years from the hub's."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.time, self.pins = folder, stack, FakeTime(), MockFactory()
        self.broker = stack.enter_context(
            HubBroker(folder, ["hub", "north", "south", "west", "viewer"])
        )
        site = parse_site(
            f'name = "Hub"\n{self.broker.login("hub")}{RELAY}{BOXES}', folder / "hub.toml"
        )
        clock = WallClock(time=lambda: 2e9 + self.time.elapsed_s, monotonic=self.time.monotonic)
        pins = claim_pins(site.relay, self.pins)
        self.hub = hub_listener(site, pins=pins, clock=clock, state_folder=folder / "hub.state")
        stack.enter_context(closing(self.hub.source))
        stack.enter_context(closing(self.hub))
        wait_for(lambda: self.hub.source.connected)
        self.north, self.south = self.box("North"), self.box("South")
        self.until(lambda: self.states() == ["ok", "ok"] and not self.signals("fault"))

    def box(self, name):
        (folder := self.folder / name).mkdir()
        box = Bench(folder, f'name = "{name}"\n{self.broker.login(name.lower())}', time=self.time)
        self.stack.enter_context(closing(box.listener))
        return box.run(1)

    def until(self, condition):
        wait_for(lambda: (self.hub.tick(), condition() or (self.hub.hear() and False))[1])

    def states(self):
        return [box.state for box in self.hub.status().boxes]

    def signals(self, contact):
        return bool(self.pins.pin(PINS[contact]).state) != (contact == "fault")

    def report(self, user, name="x-1", box=None):
        """Log in as `user` and tell of a shot, in its own name or in another box's."""
        now = datetime.fromtimestamp(self.time.start_s + self.time.elapsed_s, timezone.utc)
        shot = msgspec.json.encode(heard(box or user, 1, (5, 5, 1), name=name, time=now))
        topic = f"earshot/{box or user}/event"
        login = user and {"username": user, "password": PASSWORD}
        single(topic, shot, qos=1, hostname="127.0.0.1", port=self.broker.guarded_port, auth=login)


@pytest.fixture
def site(tmp_path):
    with ExitStack() as stack:
        yield Building(tmp_path, stack)


def test_a_boxs_shot_signals_the_hubs_alarm_and_is_journalled(site):
    site.north.hear("gunshot")
    site.until(lambda: site.signals("alarm"))
    [entry] = wait_for(lambda: list(Reader(site.hub.site).events()))
    assert (entry.heard_by, entry.alarm, site.signals("confirmed")) == (["North"], True, False)
    site.hub.close()
    assert "journal" not in [output.name for output in site.hub.status().outputs if output.failed]


def test_shots_at_different_boxes_confirm_but_one_heard_by_both_does_not(site):
    site.report("north", "n-1")
    site.report("south", "s-1")
    site.until(lambda: [len(e.heard_by) for e in site.hub.status().events] == [2])
    assert (site.signals("alarm"), site.signals("confirmed")) == (True, False)
    site.time.sleep(8)  # the boxes' first heartbeats wait seconds of simulated time, which is doubt
    site.report("south", "s-2")
    site.until(lambda: site.signals("confirmed"))


def test_nobody_but_a_listed_box_can_speak_for_it(site):
    with pytest.raises(Exception, match="authori"):
        site.report(None, box="north")
    for user in ("south", "viewer", "hub"):
        site.report(user, box="north")
    site.report("west")  # which has a login, but is not listed
    site.south.hear("glass")  # which comes after them all
    site.until(lambda: site.hub.status().events)
    assert [event.label for event in site.hub.status().events] == ["glass"]
    site.report("north")  # so it was only the login that they lacked
    site.until(lambda: site.signals("alarm"))


def test_a_disarmed_box_signals_fault_and_its_shots_are_tests(site):
    site.north.listener.answer(SetMode("walk test", 600))
    site.north.hear("gunshot")
    site.until(lambda: site.hub.status().events and site.signals("fault"))
    assert site.hub.status().faults == ["box North is not armed: walk test"]
    assert (site.hub.status().events[0].test, site.signals("alarm")) == (True, False)


def test_a_deaf_box_and_a_stopped_one_signal_fault(site):
    site.north.sensor.trouble = "unplugged"
    site.north.run(6)
    site.south.listener.close()
    site.until(lambda: site.states() == ["fault", "silent"] and site.signals("fault"))


def test_without_its_broker_the_hub_signals_fault_until_it_is_back(site):
    site.broker.stop()
    site.until(
        lambda: "no box can be heard" in "".join(site.hub.status().faults) or site.time.sleep(0.5)
    )
    assert site.signals("fault")
    site.broker.start()
    site.until(lambda: site.north.run(0.1) and site.south.run(0.1) and not site.signals("fault"))


def test_a_hub_needs_a_broker_and_a_topic_of_its_own():
    with pytest.raises(EarshotError, match="mqtt"):
        Boxes(building(), WallClock())
    with pytest.raises(EarshotError, match="of their own"):
        Boxes(building(name="North", mqtt=Mqtt()), WallClock())
