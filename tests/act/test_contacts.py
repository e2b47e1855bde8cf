import itertools

import pytest
from gpiozero.pins.mock import MockFactory
from msgspec.structs import replace

from edge.act.contacts import Contacts
from edge.act.pins import claim_pins
from edge.errors import EarshotError
from edge.records import Event
from edge.site.alarm import Relay
from tests.rigs.listener import PINS, FakeTime

IDS = itertools.count(1)


class Panel:
    def __init__(self, **keys):
        relay = Relay(**{"alarm_pin": 17, "confirmed_pin": 22, "fault_pin": 27} | keys)
        self.factory, self.time, self.outcomes = MockFactory(), FakeTime(), []
        pins = claim_pins(relay, self.factory)
        self.contacts = Contacts(relay, pins, self.outcomes.append, self.time.monotonic)

    def at(self, time_s, label=None, **fields):
        self.time.elapsed_s = time_s
        self.contacts.tick(faulty=False)
        if label:
            times = {"start_s": time_s, "decided_s": time_s}
            self.event = Event(id=next(IDS), label=label, score=1, alarm=True, **times | fields)
            self.contacts.publish(self.event)
        return self

    def high(self, contact="alarm"):
        return bool(self.factory.pin(PINS[contact]).state)


@pytest.mark.parametrize(("retrigger", "released_s"), [("extend", 16), ("ignore", 10)])
def test_a_second_threat_lengthens_the_pulse_or_not(retrigger, released_s):
    panel = Panel(retrigger=retrigger).at(0, "scream").at(6, "scream")
    assert panel.at(released_s - 0.1).high()
    assert not panel.at(released_s).high()
    assert panel.at(20, "scream").high()
    assert [o.action for o in panel.outcomes] == ["signalled", "already signalling", "signalled"]


def test_the_end_of_an_event_does_not_trigger_again():
    panel = Panel().at(0, "scream").at(11)
    panel.contacts.publish(panel.event)
    assert not panel.high()


def test_a_latch_holds_until_it_is_reset():
    panel = Panel(latch=True).at(0, "gunshot").at(5, "gunshot", confirmed=True).at(86_400)
    assert (panel.high(), panel.high("confirmed")) == (True, True)
    panel.contacts.reset()
    assert (panel.high(), panel.high("confirmed")) == (False, False)


def test_active_low_inverts_every_contact():
    panel = Panel(active_low=True).at(0)
    assert (panel.high(), panel.high("confirmed"), panel.high("fault")) == (True, True, False)
    assert not panel.at(1, "gunshot").high()


def test_confirmed_follows_an_event_that_is_upgraded_to_it():
    panel = Panel().at(0, "gunshot").at(3, "gunshot")
    assert not panel.high("confirmed")
    panel.contacts.publish(replace(panel.event, confirmed=True))
    assert panel.high("confirmed")


def test_a_hold_does_not_release_a_live_alarm():
    panel = Panel(latch=True).at(0, "gunshot", confirmed=True)
    panel.contacts.held_off = "trial"
    assert (panel.at(600).high(), panel.high("confirmed")) == (True, True)


def test_a_wiring_test_works_while_held_off_and_never_latches():
    panel = Panel(latch=True).at(0)
    panel.contacts.held_off = "uncommissioned"
    panel.contacts.test(["alarm", "fault"], 5)
    assert (panel.at(4).high(), panel.high("confirmed"), panel.high("fault")) == (1, 0, 0)
    assert (panel.at(5).high(), panel.high("fault")) == (0, 1)


def test_a_wiring_test_does_not_cut_a_real_alarm_short():
    panel = Panel().at(0, "gunshot")
    panel.contacts.test(["alarm"], 1)
    assert panel.at(9).high()


def test_a_contact_with_no_pin_cannot_be_tested():
    with pytest.raises(EarshotError, match="confirmed_pin"):
        Panel(confirmed_pin=None).contacts.test(["confirmed"], 1)


def test_a_pin_that_fails_is_a_fault_and_is_retried():
    panel = Panel()
    panel.factory.pin(17).function = "input"
    assert "alarm pin cannot be driven" in panel.at(0, "gunshot").contacts.faults()[0]
    panel.factory.pin(17).function = "output"
    assert (panel.at(1).high(), panel.contacts.faults()) == (True, [])


def test_nothing_signals_after_the_stop():
    panel = Panel().at(0, "gunshot")
    panel.contacts.close()
    assert not panel.at(1, "gunshot").high()
    assert panel.contacts.faults() == []
