"""The pages on which a reviewer hears, marks and downloads alarms. None moves a contact."""

import hmac
import multiprocessing
import os
import secrets
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from functools import partial
from pathlib import Path

from flask import Blueprint, abort, g, redirect, request, send_file
from werkzeug import Response

from edge.durable import sha256_of
from edge.errors import EarshotError
from edge.journal.edits import LONGEST_REMARK, AddMarks, Editor, NoteReview, apply
from edge.journal.entries import VERDICTS, StoredEvent
from edge.journal.incident import incident_around
from edge.journal.reader import Reader
from edge.listen.client import Client
from edge.listen.status import StandingAlarm
from edge.site import Site
from edge.view.access import PasswordCheck, normalised
from edge.view.pages import render
from edge.view.plan import floor_pictures, plan_of
from edge.view.stored_files import figure, problem_with, sound_around, why_no_sound
from edge.view.wording import (
    MARKED,
    counted,
    describe_listed,
    is_real_alarm,
    mark_words,
    sentence,
    stamp,
)

COOKIE = "__Host-earshot"  # browsers send such a name only over HTTPS, and only to this host
IDLE_S = 30 * 60
PAGE_ALARMS = 500
DEFAULT_DAYS = 31


@dataclass
class ReviewSession:
    user: str
    ends_s: float = 0.0
    token: str = field(default_factory=secrets.token_urlsafe)  # that each form must return
    notice: str = ""


class Review:
    def __init__(self, site: Site, site_file: Path, reviewers: dict[str, str]) -> None:
        self._site, self._site_file, self._reviewers = site, site_file, reviewers
        self._client = Client(site_file, timeout_s=2)
        self._passwords = PasswordCheck()
        self._sessions: dict[str, ReviewSession] = {}  # by cookie
        self._packing = threading.Lock()

    def blueprint(self) -> Blueprint:
        pages = Blueprint("review", __name__, url_prefix="/review")
        pages.before_request(self._require_sign_in)
        pages.add_url_rule("/", view_func=self.alarms)
        pages.add_url_rule("/sign-in", view_func=self.sign_in, methods=["GET", "POST"])
        pages.add_url_rule("/alarm/<name>", view_func=self.alarm, methods=["GET", "POST"])
        for action in (self.sign_out, self.acknowledge, self.mark, self.download):
            pages.add_url_rule(
                f"/{action.__name__.replace('_', '-')}", None, action, methods=["POST"]
            )
        return pages

    def session(self) -> ReviewSession | None:
        session = self._sessions.get(request.cookies.get(COOKIE, ""))
        return session if session and time.monotonic() < session.ends_s else None

    def _require_sign_in(self) -> Response | None:
        posted = request.method == "POST"
        if posted and request.origin not in (None, f"https://{request.host}"):
            abort(403, "That form came from another site.")
        if request.endpoint == "review.sign_in":
            return None
        if not (session := self.session()):
            return redirect("/review/sign-in", 303)
        token = request.form.get("token", "")
        if posted and not hmac.compare_digest(token.encode(), session.token.encode()):
            abort(403, "That form is out of date. Load its page again.")
        g.session, session.ends_s = session, time.monotonic() + IDLE_S
        return None

    def sign_in(self) -> Response:
        page = partial(render, "sign_in", site=self._site)
        if request.method != "POST":
            return Response(page(wrong=False), mimetype="text/html")
        typed, password = normalised(request.form["name"]).casefold(), request.form["password"]
        user = next((name for name in self._reviewers if normalised(name).casefold() == typed), "")
        address = request.remote_addr or ""
        if not self._passwords.passes(address, typed, password, self._reviewers.get(user)):
            return Response(page(wrong=True), 403, mimetype="text/html")
        now_s, cookie = time.monotonic(), secrets.token_urlsafe()
        live = {key: old for key, old in self._sessions.copy().items() if now_s < old.ends_s}
        self._sessions = {**live, cookie: ReviewSession(user, now_s + IDLE_S)}
        response = redirect("/review/", 303)
        response.set_cookie(COOKIE, cookie, secure=True, httponly=True, samesite="Strict")
        return response

    def sign_out(self) -> Response:
        g.session.ends_s = 0.0
        return redirect("/review/sign-in", 303)

    def alarms(self) -> bytes:
        site, page = self._site, min(max(0, request.args.get("page", 0, int)), 10_000)
        first, last, start, end = self._days()
        reader, wanted = Reader(site), (page + 1) * PAGE_ALARMS
        found = list(reader.events(start, end, alarms_only=True, last=wanted + 1))[::-1]
        listed = found[wanted - PAGE_ALARMS : wanted]
        items = describe_listed(reader, listed, site)
        rows = list(zip(listed, items, map(is_real_alarm, listed), strict=True))
        older = len(found) > wanted
        return self._page("alarms", rows=rows, first=first, last=last, page=page, older=older)

    def alarm(self, name: str) -> bytes:
        """Posting to it asks for the sound."""
        site, reader = self._site, Reader(self._site)
        alarm = _alarm_named(reader, name)
        noted, incident = reader.site_at(alarm.time), incident_around(reader, alarm)
        then = noted or site
        audio = [file for file in incident.clips if file.is_near(alarm) and not alarm.drill]
        sound = b""
        if request.method == "POST":
            sound = sound_around(alarm, reader, audio, then)
            self._edit(NoteReview(f"{g.session.user} listened to {alarm.name}"))
        pictures = [file for file in incident.pictures if file.shows(alarm)]
        problems = {file: problem_with(reader, file) for file in audio + pictures}
        troubles = list(filter(None, problems.values()))
        if not noted:
            troubles.append("The journal has no settings of that time, so the map is today's.")
        if not all(file.sha256 for file in incident.clips):
            troubles.append("The incident is still being recorded: a download now lacks its end.")
        [item] = describe_listed(reader, [alarm], site)
        return self._page(
            "alarm",
            {"plan": plan_of(then), "pictures": floor_pictures(site), "event": item},
            alarm=alarm,
            item=item,
            sound=sound,
            audible=not all(problems[file] for file in audio),
            no_sound="" if audio else why_no_sound(alarm, then, reader.expired_files()),
            troubles=troubles,
            pictures=[figure(reader, file, site) for file in pictures if not problems[file]],
            history=[sentence(mark_words(mark, site)) for mark in reader.marks(alarm.name)]
            + [
                f"{stamp(note.time, site)}: {note.text}"
                for note in reader.notes(alarm.time, kind="review")
                if alarm.name in note.text.replace(",", " ").split()
            ],
        )

    def acknowledge(self) -> Response:
        standing = self._standing()
        if standing and _version_of(standing) != request.form["seen"]:
            return self._return_with(
                "NOT acknowledged: there has been another alarm. Look at it first."
            )
        self._client.acknowledge(g.session.user)
        return self._return_with("Acknowledged. No contact was released.")

    def mark(self) -> Response:
        names, verdict = request.form.getlist("name"), request.form["verdict"]
        if not names or verdict not in VERDICTS:
            return self._return_with("Nothing was marked: tick the alarms first.")
        self._edit(AddMarks(names, verdict, g.session.user, request.form.get("remark", "").strip()))
        return self._return_with(f"Marked {counted(len(names), 'alarm')} as {MARKED[verdict]}.")

    def download(self) -> Response:
        """The evidence or the report of an alarm's incident, or the report of some days."""
        site, user = self._site, g.session.user
        if name := request.form.get("name"):
            reader = Reader(site)
            incident = incident_around(reader, alarm := _alarm_named(reader, name))
            subject, span = alarm.name, (incident.start, incident.end)
        else:
            first, last, start, end = self._days()
            subject, span = f"{first}_{last}", (start, end)
        evidence = bool(name) and "evidence" in request.form
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"incident-{subject}.zip" if evidence else f"report-{subject}.html")
            job = (
                partial(_write_evidence, subject, user)
                if evidence
                else partial(_write_report, *span)
            )
            errors = self._in_a_process(partial(job, path, site, self._site_file))
            what = f"the {'evidence' if evidence else 'report'} of {subject}"
            self._edit(NoteReview(f"{user} downloaded {what}, SHA-256 {sha256_of(path)}"))
            if errors:
                g.session.notice = sentence(f"that evidence has errors: {'; '.join(errors)}")
            return send_file(path, as_attachment=True, conditional=False)

    def _in_a_process(self, job: Callable[[], list[str]]) -> list[str]:
        """A report takes seconds and 200 MiB, which the live view must not wait for or keep."""
        if not self._packing.acquire(blocking=False):
            raise EarshotError("another download is being made; try again in a minute")
        try:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                return pool.submit(job).result()
        except (BrokenExecutor, OSError) as error:
            raise EarshotError(f"the download could not be made: {error}") from error
        finally:
            self._packing.release()

    def _days(self) -> tuple[date, date, datetime, datetime]:
        """The first and the last that were asked for, and the span that they make."""
        today, zone = self._site.local(datetime.now(timezone.utc)).date(), self._site.rules.zone()
        try:
            last = date.fromisoformat(request.values.get("to") or str(today))
            first = date.fromisoformat(
                request.values.get("from") or str(last - timedelta(DEFAULT_DAYS))
            )
            start, end = (
                datetime(day.year, day.month, day.day, tzinfo=zone).astimezone(timezone.utc)
                for day in (first, last + timedelta(1))
            )
        except (ValueError, OverflowError):
            abort(400, "Write each date like 2027-03-05.")
        if first > last:
            abort(400, "The first day is after the last.")
        return first, last, start, end

    def _edit(self, edit: AddMarks | NoteReview) -> None:
        editor(self._site, self._site_file)(edit)

    def _standing(self) -> StandingAlarm | None:
        try:
            alarm = self._client.status().alarm
        except EarshotError:
            return None
        return None if alarm and alarm.test else alarm

    def _return_with(self, notice: str) -> Response:
        g.session.notice = notice
        own = (request.referrer or "").startswith(f"https://{request.host}/review/")
        return redirect(request.referrer if own else "/review/", 303)

    def _page(self, page: str, data: object = None, /, **values: object) -> bytes:
        notice, g.session.notice, standing = g.session.notice, "", self._standing()
        values |= {"site": self._site, "session": g.session, "notice": notice}
        values |= {"standing": standing, "seen": standing and _version_of(standing)}
        return render(page, data, longest_remark=LONGEST_REMARK, **values)


def editor(site: Site, site_file: Path) -> Editor:
    """On a box the server may not write, so the listener makes its edits."""
    if site.journal and os.access(site.journal.path, os.W_OK):
        return partial(apply, site=site, site_file=site_file)
    return Client(site_file).edit


def _version_of(alarm: StandingAlarm) -> str:
    return f"{alarm.events[-1]} {alarm.confirmed}"


def _alarm_named(reader: Reader, name: str) -> StoredEvent:
    """Any other event could lead to a day's recording, which holds conversations."""
    if not (event := reader.event(name)).alarm:
        abort(404, f"{event.name} was no alarm.")
    return event


def _write_report(
    start: datetime, end: datetime, path: Path, site: Site, site_file: Path
) -> list[str]:
    from edge.view.from_journal import journal_report

    path.write_bytes(journal_report(site, site_file, start, end))
    return []  # it names its own errors


def _write_evidence(name: str, user: str, path: Path, site: Site, site_file: Path) -> list[str]:
    from edge.view.export import export

    _, manifest = export(path, name, site, site_file, user=user, edit=editor(site, site_file))
    return manifest.errors
