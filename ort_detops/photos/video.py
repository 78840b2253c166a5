"""Reads a video's frames and writes them again, with PyAV."""

import errno
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from PIL import Image

from ort_detops.files import WriteError, naming_errors, writing
from ort_detops.photos.loading import PhotoError
from ort_detops.photos.views import Pixels

# FFmpeg knows more. Some, such as playlists, make it open other files and addresses.
_CONTAINERS = {"format_whitelist": "asf,avi,flv,matroska,mov,mpeg,mpegts", "protocol_whitelist": "none"}
_STATE_THEIR_LENGTH = ("matroska", "mov")  # For the others, FFmpeg may guess it.
_LENGTH_SLACK = 1  # In seconds. Not every file says how long its last frame is shown.
_USUAL_RATE = Fraction(25)
_TICK = Fraction(1, 90_000)  # Of a second. The usual frame rates are whole numbers of these.
_BT601 = 6  # FFmpeg's number for the colours that it converts to by default.


class VideoFrame(NamedTuple):
    number: int
    """From 0."""
    seconds: float
    """From the first frame."""
    pixels: Pixels
    """RGB, turned as a player shows it."""
    rate: Fraction
    """The video's frames a second, on average."""


def read_frames(path: Path) -> Generator[VideoFrame, None, None]:
    """The frames in order. Damage raises PhotoError, after the frames that came before it."""
    frames = 0
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options=_CONTAINERS, metadata_errors="ignore") as container,
        ):
            if (stream := container.streams.best("video")) is None:
                raise PhotoError("it holds no video")
            assert isinstance(stream, av.VideoStream)
            rate, start = stream.average_rate or _USUAL_RATE, None
            for frame in _decode_all(container, stream):
                time = float(frames / rate) if frame.pts is None else frame.time
                start = time if start is None else start
                pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield VideoFrame(frames, time - start, np.ascontiguousarray(pixels, np.uint8), rate)
                frames += 1
    except (av.FFmpegError, OSError) as error:
        place = f"damaged at frame {frames}" if frames else "not a readable video"
        raise PhotoError(f"{place}: {error.strerror}") from None
    if not frames:
        raise PhotoError("it holds no frames")


def _decode_all(container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """FFmpeg itself passes over the damage that it can hide, and over a file that ends early."""
    end = Fraction(0)  # Of any stream, since the sound may outlast the pictures.
    for packet in container.demux():
        if packet.pts is not None and packet.time_base:
            end = max(end, (packet.pts + (packet.duration or 0)) * packet.time_base)
        for frame in stream.decode(packet) if packet.stream.index == stream.index else ():
            if frame.is_corrupt:
                raise OSError(errno.EINVAL, "the frame is incomplete")
            yield frame
    length = (container.duration or 0) / av.time_base
    if container.format.name.startswith(_STATE_THEIR_LENGTH) and end < length - _LENGTH_SLACK:
        raise OSError(errno.EINVAL, f"the file ends after {float(end):.1f} of its {length:.1f} seconds")


class VideoWriter:
    """Writes H.264 in MP4. The file appears on closing, with the frames so far, if there were any."""

    def __init__(self, path: Path) -> None:
        self._path, self._open = path, ExitStack()
        self._stream: av.VideoStream | None = None
        self._last_tick = -1

    def add(self, picture: Image.Image, source: VideoFrame) -> None:
        """Show the picture when `source` is shown. On WriteError the file is given up."""
        with self._naming_errors(), self._open as discarded_on_error:
            if self._stream is None:
                self._stream = discarded_on_error.enter_context(_h264(self._path, picture.size, source.rate))
            frame = av.VideoFrame.from_ndarray(np.asarray(picture), format="rgb24")
            self._last_tick = max(round(source.seconds / _TICK), self._last_tick + 1)
            frame.pts, frame.time_base = self._last_tick, _TICK
            _encode(self._stream, frame)
            self._open = discarded_on_error.pop_all()

    def close(self) -> None:
        with self._naming_errors():
            self._open.close()

    @contextmanager
    def _naming_errors(self) -> Generator[None, None, None]:
        try:
            with naming_errors(self._path):
                yield
        except av.FFmpegError as error:
            raise WriteError(f"can't write {self._path}: {error.strerror}") from None


@contextmanager
def _h264(path: Path, size: tuple[int, int], rate: Fraction) -> Generator[av.VideoStream, None, None]:
    with writing(path) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "20"})
        assert isinstance(stream, av.VideoStream)
        # Players expect colour at half the resolution, and that needs even sides.
        stream.width, stream.height = (side + side % 2 for side in size)
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", _TICK
        stream.codec_context.colorspace = _BT601
        yield stream
        _encode(stream, None)


def _encode(stream: av.VideoStream, frame: av.VideoFrame | None) -> None:
    """None takes the last frames out of the encoder."""
    assert isinstance(stream.container, av.container.OutputContainer)
    stream.container.mux(stream.encode(frame))
