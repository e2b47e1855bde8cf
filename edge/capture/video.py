"""The sound in MP4, MKV, MOV, M4A, AVI and the like, on the container's own timeline."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np

from edge.capture.source import Gap
from edge.errors import EarshotError
from edge.records import Samples

# With no protocol, a playlist or a script cannot have FFmpeg open other files and addresses.
CONFINED = {"protocol_whitelist": "none"}
# FFmpeg looks at the first seconds to learn a track's format. This has it read on, keeping nothing.
THOROUGH = {"probesize": str(2**62), "analyzeduration": str(2**62), "fflags": "nobuffer"}
JUMP_S = 0.25  # timestamps jitter by less than this
DRIFT_S = 0.04  # a frame of video
MISSING_S = 0.5


class Container:
    """`tracks` numbers those that can be decoded, from 1. `end_s` is known once all is read."""

    def __init__(self, path: Path, track: int | None = None) -> None:
        self._file = path.open("rb")
        try:
            self._container = container = self._open()
        except (av.FFmpegError, OSError) as error:
            self._file.close()
            raise EarshotError("not a recording, or one whose header or index is lost") from error
        audio = container.streams.audio
        self.tracks = tuple(
            at for at, each in enumerate(audio, 1) if each.codec_context and each.rate
        )
        self.track, self.track_count = track or min(self.tracks, default=1), len(audio)
        if self.track not in self.tracks:
            problem = self._why_unreadable()
            self.close()
            raise EarshotError(problem)
        self._track = stream = audio[self.track - 1]
        self.rate_hz: int = stream.rate
        self.channels: int = stream.channels
        self.layout = "ambix" if stream.layout.name.startswith("ambisonic") else None
        self.duration_s = container.duration / av.time_base if container.duration else None
        self.coding = f"{container.format.long_name}, {stream.codec.long_name}"
        self.lossy = not stream.codec.lossless
        self.end_s = 0.0  # of the picture or of any track
        self._origin_s = (container.start_time or 0) / av.time_base  # where a player shows 0:00
        self._damage = ""

    def _open(self) -> av.container.InputContainer:
        opened = partial(av.open, self._file, "r", metadata_errors="replace")
        container = opened(container_options=CONFINED)
        audio = container.streams.audio
        unknown = any(each.codec_context and not each.rate for each in audio)
        kind = container.format.name  # these list no tracks, and FLV's format is a guess till then
        if unknown or kind == "flv" or (kind in ("mpeg", "dhav") and not audio):
            container.close()
            self._file.seek(0)
            container = opened(container_options=CONFINED | THOROUGH)
            container.seek(container.start_time or 0)
        return container

    def _why_unreadable(self) -> str:
        if self.tracks:
            return f"it has no track {self.track} that can be read"
        if any(not each.codec_context for each in self._container.streams.audio):
            return "this video has sound in a coding that cannot be read"
        moving = self._container.streams.video and self._container.format.name != "tty"
        return "this video has no sound" if moving else "not a recording"

    def blocks(self) -> Iterator[Samples | Gap]:
        """About a second each, because decoders give a few milliseconds at a time."""
        parts: list[Samples] = []
        held = 0
        for part in self._timeline():
            if not isinstance(part, Gap):
                parts.append(part)
                held += len(part)
            if parts and (isinstance(part, Gap) or held >= self.rate_hz):
                yield np.concatenate(parts)
                parts, held = [], 0
            if isinstance(part, Gap):
                yield part
        if parts:
            yield np.concatenate(parts)
        if self._damage:
            raise EarshotError(self._damage)

    def _timeline(self) -> Iterator[Samples | Gap]:
        """Where the samples and their timestamps part, a gap brings them together."""
        done = agreed = 0  # frames: so far, and when the two last agreed
        for time_s, samples in self._frames():
            lag_s = 0.0 if time_s is None else time_s - done / self.rate_hz
            if lag_s < -JUMP_S:  # the clock restarted, as in joined exports
                self._origin_s, lag_s = self._origin_s + lag_s, 0.0
            if abs(lag_s) < DRIFT_S:
                agreed = done
            jumps = lag_s > (JUMP_S if done else 0)
            if (jumps or done - agreed > self.rate_hz) and (gap := round(lag_s * self.rate_hz)):
                yield Gap(gap)
                done = agreed = done + gap
            yield samples
            done += len(samples)

    def _frames(self) -> Iterator[tuple[float | None, Samples]]:
        ended_s, undecoded = 0.0, 0
        try:
            for packet in self._container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = stamp + (packet.duration or 0)
                    ended_s = max(ended_s, float(end * packet.time_base))
                if packet.stream is not self._track:
                    continue
                try:
                    frames = self._track.decode(packet)
                except av.FFmpegError:
                    frames, undecoded = [], undecoded + 1
                for frame in frames:
                    if (frame.rate, frame.layout.nb_channels) != (self.rate_hz, self.channels):
                        self._damage = "its sound changes format part-way"
                        return
                    time_s = None if frame.time is None else frame.time - self._origin_s
                    yield time_s, self._samples(frame)
        except av.FFmpegError:
            self._damage = "truncated or damaged"
        self.end_s = ended_s - self._origin_s
        if ended_s < self._stated_end_s() - MISSING_S:
            self._damage = "truncated"
        elif undecoded:
            self._damage = f"damaged: {undecoded} of its packets of sound could not be decoded"

    def _stated_end_s(self) -> float:
        kind = self._container.format.name
        if kind == "avi" and self._track.time_base:
            # FFmpeg shortens a cut AVI's duration, but not its count of frames.
            return float(self._track.frames * self._track.time_base)
        stated = kind.startswith(("mov", "matroska"))  # for the rest, FFmpeg guesses
        return stated * (self.duration_s or 0.0)

    def _samples(self, frame: av.AudioFrame) -> Samples:
        """Converted here, because FFmpeg's converter may reorder channels by their names."""
        raw = frame.to_ndarray()
        raw = raw.T if frame.format.is_planar else raw.reshape(-1, self.channels)
        samples = raw.astype(np.float32, order="C")
        if raw.dtype.kind != "f":
            samples = samples / 2 ** (8 * raw.itemsize - 1) - (raw.dtype.kind == "u")
        return samples

    def close(self) -> None:
        self._container.close()
        self._file.close()
