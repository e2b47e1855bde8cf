"""Checks and mends what earlier runs left. That takes seconds, so it has a thread of its own."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress

from edge.journal.entries import Clock, Note, StoredFile
from edge.journal.files import sealed
from edge.journal.reader import file_from_row
from edge.site.journal import Journal


def recover(settings: Journal, clock: Clock, run: str) -> Iterator[StoredFile | Note]:
    """Raises SQLite's error for damage. Seals the audio that a crash or a power cut left open."""
    # Never `immutable`: a writer that let go may return, and a torn read looks like damage.
    uri = f"{settings.path.resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        database.execute("PRAGMA cache_size = -256")
        [(verdict,)] = database.execute("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        rows = database.execute("SELECT * FROM clips WHERE sha256 = '' AND run != ?", [run])
        cut_off = list(map(file_from_row, rows))
    for clip in cut_off:
        if (path := settings.audio_folder / clip.file).exists():
            import soundfile

            length_s, fate = 0.0, "and is kept as it is, with no length in its header"
            # Opening it for writing mends a WAV file's header. FLAC cannot be mended so.
            with suppress(soundfile.LibsndfileError), soundfile.SoundFile(path, "r+") as file:
                length_s = file.frames / file.samplerate
                fate = f"after {length_s:.1f} s, and sealed at the next start"
            yield sealed(settings.audio_folder, clip, length_s)
            yield Note(clock.now(), clock.state, "audio", f"{clip.file} was cut off {fate}")
