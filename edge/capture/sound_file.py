"""WAV, FLAC, Ogg and the rest of what libsndfile reads."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from edge.errors import EarshotError
from edge.records import Samples

BLOCK_FRAMES = 48_000
LOSSLESS = ("PCM", "FLOAT", "DOUBLE", "ALAC", "DWVW", "DPCM")
SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}
# libsndfile shortens a cut file to what is there, and says so only in its log.
OVERLONG_CHUNK = re.compile(r"(?:data|riff|SSND|Data Size|Riff size) *: (\d+) \(should be (\d+)\)")
UNENDED_OGG = "lacks an end-of-stream bit"
# What sox, arecord and ffmpeg put in the header when they write to a pipe.
UNKNOWN_SIZES = (range(0x7FFFE000, 0x80000100), range(0xFFFFFF00, 0x100000000))
UNKNOWN_FRAMES = 2**63 - 1


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        return False  # or soundfile seeks after each read, which restarts a FLAC or MP3 decoder


class _OffsetFile(io.FileIO):
    """A file that seems to begin at `start`."""

    start = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return super().seek(offset + self.start * (whence == os.SEEK_SET), whence) - self.start

    def tell(self) -> int:
        return super().tell() - self.start


class SoundFile:
    track, tracks, track_count, end_s = 1, (1,), 1, 0.0

    def __init__(self, path: Path) -> None:
        self._closing = ExitStack()
        descriptor = os.open(path, os.O_RDONLY)  # libsndfile closes it, even if it fails
        self._file = file = self._closing.enter_context(_Stream(descriptor))
        self.rate_hz: int = file.samplerate
        self.channels: int = file.channels
        self.coding = f"{file.format}, {file.subtype_info}"
        self.lossy = not file.subtype.startswith(LOSSLESS)
        self._log: str = file.extra_info
        self.layout = "fuma" if "(Ambisonic B)" in self._log else None
        self._frames: int = file.frames if path.is_file() else UNKNOWN_FRAMES
        head = os.pread(descriptor, 65_536, 0) if path.is_file() else b""
        if file.format == "MP3" and b"Xing" not in head and b"Info" not in head:
            self._frames = UNKNOWN_FRAMES  # without that header, its length is a guess
        wav = file.format in ("WAV", "WAVEX", "RF64") and "RIFX" not in self._log
        if wav and file.subtype in SAMPLE_BYTES:
            self._read_past_stated_end(descriptor, piped=not head)
        self.duration_s = None if self._frames == UNKNOWN_FRAMES else self._frames / self.rate_hz

    def blocks(self) -> Iterator[Samples]:
        done = 0
        while True:
            # On an error soundfile does not say how much it read, so the unread part is marked.
            block = np.empty((BLOCK_FRAMES, self.channels), np.float32)
            block[:, -1] = np.nan
            try:
                block = self._file.read(out=block)
            except soundfile.LibsndfileError as error:
                yield block[~np.isnan(block[:, -1])]
                raise EarshotError("truncated or damaged") from error
            if not len(block):
                break
            done += len(block)
            yield block
        log = self._log + self._file.extra_info
        overlong = any(
            int(stated) > int(found) and not _is_unknown(int(stated))
            for stated, found in OVERLONG_CHUNK.findall(log)
        )
        if overlong or UNENDED_OGG in log or done < self._frames < UNKNOWN_FRAMES:
            raise EarshotError("truncated")

    def _read_past_stated_end(self, descriptor: int, *, piped: bool) -> None:
        """A recorder that lost power, wrote to a pipe or passed 4 GB leaves its header short.

        libsndfile has left `descriptor` at the first sample, so the rest is read as headerless.
        """
        frame_bytes = SAMPLE_BYTES[self._file.subtype] * self.channels
        stated = self._file.frames * frame_bytes
        source: int | _OffsetFile
        if piped:
            if stated and not _is_unknown(stated):
                self._frames = self._file.frames
                return
            source = os.dup(descriptor)
        else:
            start, size = os.lseek(descriptor, 0, os.SEEK_CUR), os.fstat(descriptor).st_size
            end = start + stated
            riff_end = 8 + int.from_bytes(os.pread(descriptor, 4, 4), "little")
            chunks_follow = stated and riff_end >= end + frame_bytes + 8
            tag_follows = os.pread(descriptor, 3, end + end % 2) in (b"ID3", b"TAG", b"id3", b"LIS")
            if chunks_follow or tag_follows or size < end + frame_bytes:
                return
            source = self._closing.enter_context(_OffsetFile(os.dup(descriptor)))
            source.start, self._frames = start, (size - start) // frame_bytes
        form = self.rate_hz, self.channels, self._file.subtype, "LITTLE", "RAW"
        self._file = self._closing.enter_context(_Stream(source, "r", *form))

    def close(self) -> None:
        self._closing.close()


def _is_unknown(size: int) -> bool:
    return any(size in span for span in UNKNOWN_SIZES)
