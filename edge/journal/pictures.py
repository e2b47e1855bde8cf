"""A camera's picture of an alarm, kept beside the audio and with the same care."""

import hashlib
import re
from datetime import datetime, timedelta

from edge.act.output import Picture
from edge.durable import write_whole
from edge.errors import EarshotError
from edge.journal.entries import StoredFile
from edge.journal.retention import NAME_TIME, NO_ROOM, room_bytes
from edge.records import Event
from edge.site.journal import Journal


def keep_picture(settings: Journal, picture: Picture, alarm: Event, taken: datetime) -> StoredFile:
    assert alarm.time
    if room_bytes(settings) < len(picture.jpeg):
        raise EarshotError(NO_ROOM)
    digest = hashlib.sha256(picture.jpeg).hexdigest()
    camera = re.sub(r"\W+", "_", picture.camera)[:40]
    name = f"picture-{taken:{NAME_TIME}}-{alarm.name}-{digest[:8]}-{camera}.jpg"
    write_whole(settings.audio_folder / name, picture.jpeg)
    return StoredFile(
        file=name,
        kind="picture",
        start=alarm.time,
        end=max(taken, alarm.time),
        expires=taken + timedelta(days=settings.audio_expiry_days),
        clock=alarm.clock,
        run=alarm.name.rpartition("-")[0],
        start_s=alarm.start_s,
        end_s=alarm.start_s,
        sha256=digest,
    )
