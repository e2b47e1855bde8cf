"""SIA DC-09, against pysiaalarm."""

import contextlib
import socketserver
import time
from datetime import datetime, timedelta, timezone

import pytest
from msgspec.structs import replace

from edge.act import dc09
from edge.act.receiver import Centre
from edge.act.state import Mode, State
from edge.errors import EarshotError
from edge.site import parse_site
from tests.rigs.broker import free_port
from tests.rigs.camera import serving
from tests.rigs.camera_hall import wait_until
from tests.rigs.quirky_camera import ManualClock
from tests.rigs.receivers import KEY, alarm, alarm_centre, hung_port

QUIET = State(contacts={"alarm": False, "confirmed": False})
SIGNALLING = State(contacts={"alarm": True, "confirmed": True})
REPLAY = State(modes=[Mode("replay")])


@pytest.fixture
def centre(tmp_path):
    with alarm_centre(tmp_path) as centre:
        yield centre


@pytest.fixture
def output_for(tmp_path):
    def build(sections, *, slow=timedelta(), monotonic=time.monotonic):
        receivers, done = parse_site(sections, tmp_path / "site.toml").receivers, []

        def now():
            return datetime.now(timezone.utc) - slow

        output = Centre(
            "receiver 1", receivers, tmp_path, done.append, now=now, monotonic=monotonic
        )
        output.done = done
        return output

    return build


@contextlib.contextmanager
def running(output, state=QUIET):
    with output:
        output.update(state)
        yield output


def at_port(centre, port):
    return centre.section.replace(str(centre.port), str(port))


def extended(event):
    return {data.identifier: data.value for data in event.extended_data}


def occurrence(event):
    return datetime.strptime(extended(event)["H"] + "+0000", "%H:%M:%S,%m-%d-%Y%z")


def test_a_frame_is_as_in_the_standards_own_example():
    body = '"SIA-DCS"9876R579BDFL789ABC#12345A[#12345A|NFA129]'
    assert dc09.frame(body) == f"\nCE110032{body}\r".encode()


@pytest.mark.parametrize("key", [None, KEY, KEY + KEY[:8], KEY * 2])
def test_an_incident_is_alarm_then_hold_up_then_restores(tmp_path, output_for, key):
    with (
        alarm_centre(tmp_path, key=key) as centre,
        running(output_for(centre.section + "zones = { Counter = 7 }"), SIGNALLING) as output,
    ):
        output.publish(first := alarm(1, zone="Counter", room="Hall"))
        wait_until(lambda: output.done)
        output.publish(replace(first, end_s=1.0))
        output.publish(alarm(2, zone="Counter", confirmed=True))
        output.update(QUIET)
        wait_until(lambda: len(centre.signals()) == 4)
    assert centre.signals() == ["UA007", "HA007", "HR007", "UR007"]
    shot = next(event for event in centre.events if event.code == "UA")
    assert (shot.encrypted, extended(shot)["L"]) == (bool(key), "Counter, Hall")
    assert output.done[0].action == f"UA acknowledged by 127.0.0.1:{centre.port}"


def test_names_of_any_length_and_alphabet_stay_text(centre, output_for):
    zones = [f"Café ][H0]|^\r\n金{'x' * length}" for length in range(16)]
    with running(output_for(centre.section)) as output:
        for number, zone in enumerate(zones, 1):
            output.publish(alarm(number, zone=zone, test=True, drill=True))
        wait_until(lambda: len(centre.signals()) == 16)
    places = [extended(event)["L"] for event in centre.events if event.code == "RX"]
    assert places == [f"Cafe ??H0??????{'x' * length}" for length in range(16)]


def test_faults_and_disarming_are_told_once_and_restored_even_after_a_restart(centre, output_for):
    with running(output_for(centre.section)) as output:
        for faults in (["deaf"], ["deaf", "full"]):
            output.update(State(faults=faults, held_off="trial"))
        wait_until(lambda: len(centre.signals()) == 2)
    with running(output_for(centre.section)):
        wait_until(lambda: len(centre.signals()) == 4)
    assert centre.signals() == ["UT000", "UB000", "UJ000", "UU000"]


@pytest.mark.parametrize(
    ("state", "marks", "codes"),
    [
        (State(modes=[Mode("trial")], held_off="trial"), {}, {"UB", "RX"}),
        (REPLAY, {}, {"RX"}),  # on mock pins, nothing is held off
        (QUIET, {}, {"RX"}),  # as a hub hears of a box's test
        (replace(REPLAY, live_replay=True), {"drill": True}, {"RX"}),
        (replace(REPLAY, live_replay=True, held_off="trial"), {}, {"RX"}),
        (replace(REPLAY, live_replay=True), {}, {"UA", "HA"}),
    ],
)
def test_a_test_sends_no_alarm_code_unless_it_is_a_live_replay(
    centre, output_for, state, marks, codes
):
    with running(output_for(centre.section), state) as output:
        output.publish(alarm(confirmed=True, test=True, **marks))
        wait_until(lambda: len(centre.signals()) >= len(codes))
        assert {signal[:2] for signal in centre.signals()} == codes


def test_an_unacknowledged_alarm_outlasts_a_restart_and_a_replay(centre, output_for):
    shot = alarm(time=datetime.now(timezone.utc).replace(microsecond=0) - timedelta(hours=3))
    with running(output_for(at_port(centre, free_port())), State(faults=["deaf"])) as output:
        output.publish(shot)
        wait_until(lambda: output.done)
    with running(output_for(centre.section), REPLAY):
        wait_until(lambda: centre.events)
    assert centre.signals() == []
    with running(output_for(centre.section)):
        wait_until(lambda: len(centre.signals()) == 4)
    assert centre.signals() == ["UA001", "UT000", "UR001", "UJ000"]
    assert occurrence(next(event for event in centre.events if event.code == "UA")) == shot.time


def test_a_wrong_clock_is_corrected_from_the_nak(centre, output_for):
    slow = timedelta(days=400)
    with running(output_for(centre.section, slow=slow)) as output:
        output.publish(alarm(time=datetime.now(timezone.utc) - slow))
        wait_until(centre.signals)
    shot = next(event for event in centre.events if event.code == "UA")
    assert abs(occurrence(shot) - datetime.now(timezone.utc)) < timedelta(minutes=2)


def test_a_backup_takes_over_from_a_hung_receiver(centre, output_for, monkeypatch):
    monkeypatch.setattr(dc09, "TIMEOUT_S", 1.0)
    with hung_port() as port:
        sections = at_port(centre, port) + centre.section + "backup = true"
        with running(output_for(sections)) as output:
            output.publish(alarm())
            wait_until(centre.signals)
            assert f"127.0.0.1:{port}: no answer" in " ".join(output.warnings())
    assert centre.signals()[0] == "UA001"


def test_an_idle_backup_is_polled_and_sent_nothing_else(centre, tmp_path, output_for):
    with alarm_centre(tmp_path) as backup:
        sections = centre.section + backup.section + "backup = true\npoll_s = 1"
        with running(output_for(sections)) as output:
            output.publish(alarm())
            wait_until(lambda: centre.signals() and len(backup.events) > 1)
    assert backup.signals() == []


def test_a_code_that_is_not_understood_blocks_nothing_and_is_a_warning(centre, output_for):
    with running(output_for(centre.section + 'confirmed_code = "hv"')) as output:
        output.publish(alarm(confirmed=True))  # pysiaalarm does not know HV
        wait_until(lambda: len(output.done) == 2)
        assert centre.signals() in ([], ["UA001"])
        assert "sent HV" in output.warnings()[0]


def test_a_centre_lost_for_five_minutes_is_a_fault(centre, output_for):
    with running(
        output_for(at_port(centre, free_port()), monotonic=(clock := ManualClock()))
    ) as output:
        wait_until(output.warnings)
        assert output.faults() == []
        clock.now_s = 301
        assert output.faults() == ["receiver 1 has not answered for 5 minutes"]


@pytest.mark.parametrize("typed", ["\ufeff{} \r\n", "0x{}"], ids=["from Notepad", "with a prefix"])
def test_check_polls_and_signals_nothing(centre, tmp_path, output_for, typed):
    (tmp_path / "receiver.key").write_text(typed.format(KEY.encode().hex(" ", 2)), "utf-8")
    assert output_for(centre.section).check().endswith("acknowledges account 1234, encrypted")
    assert centre.signals() == []


@pytest.mark.parametrize("key", ["ab" * 16, KEY, "not a key"])
def test_check_names_a_wrong_key_without_showing_it(centre, tmp_path, output_for, key):
    (tmp_path / "receiver.key").write_text(key)
    with pytest.raises(EarshotError, match="key") as error:
        output_for(centre.section).check()
    assert key not in str(error.value)


@pytest.mark.parametrize(
    "answer",
    [
        dc09.frame('"ACK"0000L0#1234[]'),  # not encrypted
        dc09.frame('"*ACK"0000L0#1234[' + "AB" * 32),  # under another key
        dc09.frame('"NAK"0000R0L0A0[]_99:99:99,99-99-9999'),
        b"HTTP/1.1 400 Bad\r\n\r\n",
        b"x" * 100_000,
        b"",
    ],
    ids=lambda answer: str(answer[:24]),
)
def test_no_other_answer_passes_for_an_acknowledgement(centre, output_for, answer):
    class Answer(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(1000)
            with contextlib.suppress(OSError):
                self.request.sendall(answer)

    with serving(Answer) as port, pytest.raises(EarshotError, match="check `"):
        output_for(at_port(centre, port)).check()
