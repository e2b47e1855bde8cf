"""Asking an installer things."""

import math
import re
from collections.abc import Sequence

from edge.errors import EarshotError
from edge.site.section import Point

METER_RANGE_DB = (60, 120)


class Stopped(EarshotError):
    """The installer has gone, or must go and do something first, so no step is tried again."""


def ask(question: str, default: str = "") -> str:
    try:
        return input(f"{question}{f' [{default}]' if default else ''} ").strip() or default
    except EOFError:
        print()  # the prompt's line is still open
        raise Stopped(f"no answer to: {question}") from None


def ask_required(question: str) -> str:
    while not (answer := ask(question)):
        pass
    return answer


def choose(question: str, options: Sequence[str], default: str = "") -> str:
    """An option may be cut short, in any case, as long as it means only one."""
    while True:
        answer = ask(f"{question} ({', '.join(options)})", default).lower()
        meant = [option for option in options if option.lower() == answer]
        meant = meant or [option for option in options if option.lower().startswith(answer)]
        if answer and len(meant) == 1:
            return meant[0]


def confirm(question: str, default: str = "") -> bool:
    return choose(question, ("yes", "no"), default) == "yes"


def require_centre_told(contacts: str) -> None:
    if not confirm(f"This signals {contacts} for real. Has the monitoring centre been told?", "no"):
        raise EarshotError("nothing was signalled; tell the monitoring centre first")


def ask_meter_reading() -> float:
    while True:
        typed = ask("What did the meter read, in dBA?")
        try:
            return parse_meter_reading(typed)
        except EarshotError as error:
            print(error)


def parse_meter_reading(text: str) -> float:
    typed = re.fullmatch(r"(\d+(?:[.,]\d+)?) ?(db ?(a|\(a\))?)?", text.strip().lower())
    reading_db = float(typed[1].replace(",", ".")) if typed else math.nan
    if not METER_RANGE_DB[0] <= reading_db <= METER_RANGE_DB[1]:
        raise EarshotError("give one meter reading, from {} to {} dB".format(*METER_RANGE_DB))
    return reading_db


def parse_spot(text: str) -> Point:
    """Where spaces part the numbers a comma does not, so `4,5 12` is not taken for three."""
    numbers = text.strip("[]() ")
    try:
        x_m, y_m, z_m = map(float, re.split(r",?\s+" if " " in numbers else r"[,\t]", numbers))
        if math.isfinite(x_m + y_m + z_m):
            return x_m, y_m, z_m
    except ValueError:
        pass
    raise EarshotError(f"{text!r} is not a spot: give three numbers in metres, such as 4,6.5,1.4")
