"""Times as people type them, in the site's time zone."""

import re
from argparse import ArgumentParser, Namespace
from datetime import date, datetime, time, timedelta, timezone, tzinfo

from edge.errors import EarshotError
from edge.site import Site

WRITTEN = re.compile(
    r"(?:(?P<day>today|yesterday)|(?P<year>[1-9]\d{3})[-/.](?P<month>\d\d?)[-/.](?P<date>\d\d?))?"
    r"(?:(?:^|[ t_]+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<offset>z|utc|(?P<hours>[+-][01]\d)(?::?(?P<minutes>[0-5]\d))?)?)?"
)
LENGTH = re.compile(r"(\d+(?:\.\d+)?) ?(second|sec|s|minute|min|m|hour|hr|h|day|d)s? ?")
UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def add_span_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        "--since",
        dest="start",
        metavar="TIME",
        help="in the site's time zone: '2027-03-05 14:30', 14:30, yesterday, or 2h for 2 hours ago",
    )
    parser.add_argument(
        "--to", "--until", dest="end", metavar="TIME", help="a date alone includes that day"
    )
    parser.add_argument("--day", metavar="DATE", help="one whole day: 2027-03-05, today, yesterday")


def span(arguments: Namespace, site: Site) -> tuple[datetime | None, datetime | None]:
    zone, now = site.rules.zone(), datetime.now(timezone.utc)
    if arguments.day and (arguments.start or arguments.end):
        raise EarshotError("give --day, or --from and --to, but not both")
    first, last = arguments.day or arguments.start, arguments.day or arguments.end
    start = parse_time(first, zone, now) if first else None
    end = parse_time(last, zone, now, closing=True, after=start) if last else None
    if arguments.day and start == end:
        raise EarshotError(f"--day takes a date such as 2027-03-05, not {arguments.day!r}")
    if start and end and end <= start:
        raise EarshotError(f"--to ({site.local(end)}) is not after --from ({site.local(start)})")
    return start, end


def parse_duration_s(text: str) -> float:
    """Such as 8h, 90 min or 1h30m."""
    spelt = text.strip().lower()
    if not spelt or LENGTH.sub("", spelt):
        raise EarshotError(f"{text!r} is not a length of time; write it like 8h, 30m or 45s")
    length_s = sum(float(count) * UNIT_S[unit[0]] for count, unit in LENGTH.findall(spelt))
    if length_s > 36_600 * UNIT_S["d"]:
        raise EarshotError(f"{text!r} is over a century")
    return length_s


def parse_time(
    text: str,
    zone: tzinfo | None,
    now: datetime,
    *,
    closing: bool = False,
    after: datetime | None = None,
) -> datetime:
    """In UTC. A date alone is that day's start or, if `closing`, its end.

    A time alone is on the day of `after`, or else today.
    """
    spelt = " ".join(text.lower().split())
    try:
        if spelt == "now":
            return now
        if LENGTH.match(spelt):
            return now - timedelta(seconds=parse_duration_s(spelt.removesuffix("ago")))
        if not spelt or not (part := WRITTEN.fullmatch(spelt)):
            raise ValueError("write it year first, like '2027-03-05 14:30'")
        day = (now if part["day"] else after or now).astimezone(zone).date()
        if part["year"]:
            day = date(int(part["year"]), int(part["month"]), int(part["date"]))
        day -= timedelta(days=part["day"] == "yesterday")
        if not part["hour"]:  # where midnight is skipped or repeated, its first reading is right
            midnight = datetime.combine(day + timedelta(days=closing), time(), zone)
            return midnight.astimezone(timezone.utc)
        return _instant(datetime.combine(day, _time_of_day(part)), part, zone)
    except (ValueError, OverflowError) as error:
        raise EarshotError(f"cannot use the time {text!r}: {error}") from error


def _time_of_day(part: re.Match[str]) -> time:
    hour = int(part["hour"])
    if part["half"] and hour <= 12:
        hour = hour % 12 + 12 * (part["half"] == "pm")
    second_s = float((part["second"] or "0").replace(",", "."))
    second, microsecond = divmod(round(1e6 * second_s), 10**6)
    return time(hour, int(part["minute"]), second, microsecond)


def _instant(reading: datetime, part: re.Match[str], zone: tzinfo | None) -> datetime:
    if part["offset"]:
        offset = f"{part['hours'] or '+00'}:{part['minutes'] or '00'}"
        return datetime.fromisoformat(reading.isoformat() + offset).astimezone(timezone.utc)
    first_s, second_s = (reading.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    first, second = (datetime.fromtimestamp(at_s, timezone.utc) for at_s in (first_s, second_s))
    if first > second:
        raise ValueError("the clocks went forward over it; give a time before or after the change")
    if first < second:
        both = " or ".join(f"'{moment.astimezone(zone)}'" for moment in (first, second))
        raise ValueError(f"it came twice, as the clocks went back; write {both}")
    return first
