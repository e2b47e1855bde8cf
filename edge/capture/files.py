"""Any recording, streamed as the blocks that the pipeline takes."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soundfile

from edge.capture.sound_file import SoundFile
from edge.capture.source import Gap
from edge.errors import EarshotError
from edge.records import ANALYSIS_RATE_HZ, Samples

if TYPE_CHECKING:
    from edge.capture.video import Container

LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 8_000, 192_000
MOST_CHANNELS = 64
LARGEST_SAMPLE = 1e6  # a float file may pass full scale, but not by 120 dB
NOTICED_S = 0.5  # of missing sound; less is the jitter of timestamps
FIRST = 0  # as a track: the first that can be decoded
FLAT_FUMA = (3, 5, 7)  # these counts of channels have no Z


class Recording:
    """A sound or video file, to be read once. Raises EarshotError if it cannot be opened.

    Of several `tracks` it reads `track`, counted from 1, or else the likeliest to hold an event.
    """

    def __init__(self, path: Path, track: int | None = None) -> None:
        self.path = path
        decoder = _open(path, track)
        if track is None and len(decoder.tracks) > 1:
            decoder.close()
            decoder = _open(path, max(decoder.tracks, key=lambda track: _rank(path, track)))
        self._decoder = decoder
        self.track, self.tracks = decoder.track, decoder.tracks
        self.layout = decoder.layout  # as its header declares, if it does
        self.original_rate_hz = self.rate_hz = decoder.rate_hz
        self._lacks_z = self.layout == "fuma" and decoder.channels in FLAT_FUMA
        self.channels = decoder.channels + self._lacks_z
        self.duration_s = decoder.duration_s  # as the file claims, if it does
        self.coding, self.lossy = decoder.coding, decoder.lossy
        if self.rate_hz % ANALYSIS_RATE_HZ:
            self.rate_hz = min(math.ceil(self.rate_hz / ANALYSIS_RATE_HZ), 3) * ANALYSIS_RATE_HZ
        # These fill as the blocks are read.
        self.read_s = 0.0  # gaps included
        self.gaps: list[tuple[float, float]] = []  # the start and length of each, in seconds
        self.damage: list[str] = []  # what is wrong with the file
        self.notes: list[str] = []  # what else its reader should know
        if unread := decoder.track_count - len(self.tracks):
            self.notes.append(f"{unread} of its {decoder.track_count} tracks cannot be decoded")

        if not LOWEST_RATE_HZ <= decoder.rate_hz <= HIGHEST_RATE_HZ:
            self.close()
            raise EarshotError(f"{path}: its rate of {decoder.rate_hz} Hz is outside 8 to 192 kHz")
        if self.channels > MOST_CHANNELS:
            self.close()
            raise EarshotError(f"{path}: {self.channels} channels; the limit is {MOST_CHANNELS}")

    @property
    def heard_s(self) -> float:
        return self.read_s - sum(lost_s for _, lost_s in self.gaps)

    @property
    def track_name(self) -> str | None:
        """None if there is only one."""
        count = self._decoder.track_count
        return f"track {self.track} of {count}" if count > 1 else None

    @property
    def name(self) -> str:
        return f"{self.path}, {self.track_name}" if self.track_name else str(self.path)

    @property
    def account(self) -> str:
        """How much sound has been read, of how much, and from which track."""
        heard = f"{self.heard_s:.1f} s of sound were heard in {self.read_s:.1f} s"
        return f"{heard}, on {self.track_name}" if self.track_name else heard

    def blocks(self) -> Iterator[Samples | Gap]:
        """Finite samples at `rate_hz`, a multiple of 16 kHz. Damage is noted, never raised."""
        blocks = self._decoded()
        return blocks if self.rate_hz == self.original_rate_hz else self._resampled(blocks)

    def _decoded(self) -> Iterator[Samples | Gap]:
        frames, noted = 0, False
        try:
            for block in self._decoder.blocks():
                if isinstance(block, Gap):
                    lost_s = block.frames / self.original_rate_hz
                    self.gaps += [(self.read_s, lost_s)] if lost_s > 0 else []
                elif (first := _silence_non_numbers(block)) is not None and not noted:
                    at_s, noted = self.read_s + first / self.original_rate_hz, True
                    self.damage.append(
                        f"NaN or infinite samples, the first at {at_s:.2f} s, were read as silence"
                    )
                frames += block.frames if isinstance(block, Gap) else len(block)
                self.read_s = frames / self.original_rate_hz
                flat = self._lacks_z and not isinstance(block, Gap)
                yield np.insert(block, 3, 0, axis=1) if flat else block
        except (EarshotError, OSError) as error:
            self.damage.append(f"{error}; {self.read_s:.2f} s could be read")
        if not frames and not self.damage:
            self.damage.append("empty: it holds no samples")
        self._note_missing_sound()

    def _note_missing_sound(self) -> None:
        if (unheard_s := self._decoder.end_s - self.read_s) > NOTICED_S:  # the picture goes on
            self.gaps.append((self.read_s, unheard_s))
            self.read_s += unheard_s
        if long := [gap for gap in self.gaps if gap[1] > NOTICED_S]:
            start_s, lost_s = max(long, key=lambda gap: gap[1])
            where = f"from {start_s:.1f} to {start_s + lost_s:.1f} s"
            self.notes.append(
                f"{self.read_s - self.heard_s:.1f} s of its {self.read_s:.1f} s have no sound, "
                + (f"in {len(long)} gaps, the longest {where}" if len(long) > 1 else where)
            )

    def _resampled(self, blocks: Iterator[Samples | Gap]) -> Iterator[Samples | Gap]:
        import soxr

        stream = soxr.ResampleStream(self.original_rate_hz, self.rate_hz, self.channels)
        nothing = np.empty((0, self.channels), np.float32)
        # The filter starts and ends at zero, so a DC offset is taken round it or it would click.
        offset: Samples | None = None
        for block in blocks:
            if isinstance(block, Gap):
                if offset is not None:
                    yield stream.resample_chunk(nothing, last=True) + offset
                stream.clear()
                yield Gap(round(block.frames * self.rate_hz / self.original_rate_hz))
            elif len(block):
                offset = block[0].copy() if offset is None else offset
                yield stream.resample_chunk(block - offset) + offset
        if offset is not None:
            yield stream.resample_chunk(nothing, last=True) + offset

    def close(self) -> None:
        self._decoder.close()

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _rank(path: Path, track: int) -> tuple[bool, float]:
    """Four channels come first, since a 360° camera adds a stereo mix; then the loudest."""
    peak = 0.0
    with closing(_open(path, track)) as decoder, suppress(EarshotError):
        for block in decoder.blocks():
            peak = peak if isinstance(block, Gap) else max(peak, np.abs(block).max(initial=0))
    return peak > 0 and decoder.channels == 4, peak


def _open(path: Path, track: int | None) -> "SoundFile | Container":
    """Either one's `blocks` gives all that can be read, and then raises if the file is damaged."""
    try:
        if not path.is_fifo():
            with path.open("rb") as file:
                if not file.read(1):
                    raise EarshotError("the file is empty")
        try:
            return SoundFile(path) if (track or 1) == 1 else _open_container(path, track)
        except soundfile.LibsndfileError:
            return _open_container(path, track)
    except OSError as error:
        raise EarshotError(f"{path}: {error.strerror}") from error
    except EarshotError as error:
        raise EarshotError(f"{path}: {error}") from error


def _open_container(path: Path, track: int | None) -> "Container":
    if path.is_fifo():
        raise EarshotError("not a sound file that can be read from a pipe")
    try:
        from edge.capture.video import Container
    except ImportError as error:
        raise EarshotError("not a sound file; for video or M4A install `earshot[video]`") from error
    return Container(path, track)


def _silence_non_numbers(block: Samples) -> int | None:
    """Zero them in place, and return the first frame that needed it."""
    if np.vdot(block, block) < LARGEST_SAMPLE**2:
        return None
    bad = ~(np.abs(block) < LARGEST_SAMPLE)
    block[bad] = 0
    return int(bad.any(axis=1).argmax()) if bad.any() else None
