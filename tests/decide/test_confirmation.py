import pytest

from edge.decide.confirmation import Confirmation
from edge.records import Event

SHOT = ("hard shot", 0, 0)


def threat(number, kind, start_s, level_dbfs):
    label = {"hard shot": "gunshot", "bang": "gunshot"}.get(kind, kind)
    return Event(
        id=number, label=label, start_s=start_s, decided_s=start_s, level_dbfs=level_dbfs,
        score=1.0, alarm=True, beyond_doubt=kind == "hard shot",
    )  # fmt: skip


def confirmed(*sounds, **options):
    confirmation = Confirmation(within_s=600)
    return any(confirmation.confirms(threat(n, *s), **options) for n, s in enumerate(sounds))


@pytest.mark.parametrize(
    ("second", "confirms"),
    [
        (("hard shot", 0.7, -3), True),
        (("bang", 3, -20), True),
        (("scream", 0.8, -35), True),
        (("scream", -599, -30), True),
        (("hard shot", 601, 0), False),
        (("hard shot", 0.3, 0), False),
        (("hard shot", 1.2, -15), False),
        (("scream", 0.1, -25), False),
        (("glass", 5, 0), False),
    ],
)
def test_what_confirms_a_shot_in_either_order(second, confirms):
    assert confirmed(SHOT, second) is confirmed(second, SHOT) is confirms


def test_nothing_confirms_without_a_shot_beyond_doubt():
    assert not confirmed(*[(kind, 5 * n, 0) for n, kind in enumerate(["scream", "bang"] * 50)])


def test_lesser_threats_do_not_push_out_a_shot():
    confirmation = Confirmation(within_s=600)
    confirmation.confirms(threat(0, *SHOT))
    assert all(confirmation.confirms(threat(n, "scream", n, 0)) for n in range(1, 200))


def test_a_flutter_echo_does_not_confirm():
    assert not confirmed(*[("hard shot", 0.15 * n, -2.0 * n) for n in range(12)])


def test_sustained_fire_confirms():
    assert confirmed(*[("hard shot", 0.1 * n, 0) for n in range(6)])


def test_three_shots_of_one_level_confirm_however_close():
    assert confirmed(*[("hard shot", 0.1 * n, 0) for n in range(3)])


def test_doubt_about_the_clocks_is_taken_off_the_gap():
    assert not confirmed(SHOT, ("hard shot", 0.7, 0), timing_doubt_s=0.4)


def test_an_event_that_is_offered_again_does_not_confirm_itself():
    confirmation = Confirmation(within_s=600)
    assert not any(confirmation.confirms(threat(1, "hard shot", at_s, 0)) for at_s in (0, 1))
