import io
import os
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ort_detops import Graph, open_session
from ort_detops.photos import load_photo
from ort_detops.running import RunError, run_by_name
from ort_detops.serving.decoder import add_decoder

DEMO = Path(__file__).parents[2] / "models/demo"
PICTURE = Image.open(DEMO / "photo.jpg").resize((45, 30))
ROUNDS = int(os.environ.get("ORT_DETOPS_TEST_ROUNDS", "1"))


@cache
def session():
    g = Graph()
    g.output("pixels", add_decoder(g, g.input("encoded", np.uint8, ["bytes"])))
    return open_session(g.model(), threads=1)


def decode(file):
    return run_by_name(session(), {"encoded": np.frombuffer(file, np.uint8)})["pixels"]


def saved(kind, mode="RGB", **settings):
    file = io.BytesIO()
    PICTURE.convert(mode).save(file, kind, **settings)
    return file.getvalue()


def sixteen_bits():
    file = io.BytesIO()
    Image.fromarray(np.asarray(PICTURE.convert("L")).astype(np.uint16) * 256 + 200).save(file, "PNG")
    return file.getvalue()


def turned(orientation, byte_order="<"):
    exif = Image.Exif()
    exif.endian, exif[0x010F], exif[0x0112] = byte_order, "maker", orientation
    return exif.tobytes()


def edited(file, marker, offset, new):
    at = file.index(marker) + offset
    return file[:at] + new + file[at + len(new) :]


def with_png_header(offset, new):
    file = edited(PNG, b"IHDR", 4 + offset, new)
    return edited(file, b"IHDR", 17, struct.pack(">I", zlib.crc32(file[12:29])))


JPEG, PNG = saved("JPEG", subsampling=0), saved("PNG")
FRAME, SCAN, HUFFMAN = b"\xff\xc0", b"\xff\xda", b"\xff\xc4"
GOOD = {
    "jpeg": JPEG,
    "progressive": saved("JPEG", progressive=True, subsampling=0),
    "restart markers": saved("JPEG", restart_marker_blocks=2, subsampling=0),
    "grey jpeg": saved("JPEG", "L"),
    "cmyk": saved("JPEG", "CMYK"),
    "rgb jpeg": saved("JPEG", keep_rgb=True),
    "motion photo": JPEG + b"\0\0\0\x18ftypmp42\xff\xd8\xff",
    "stray bytes": JPEG.replace(FRAME, b"\0\0\xff" + FRAME),
    "zeroed scan": edited(JPEG, SCAN, 11, b"\0\0\0"),
    **{f"png {mode}": saved("PNG", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")},
    **{f"orientation {n}": saved("JPEG", exif=turned(n, "<>"[n % 2]), subsampling=0) for n in range(10)},
    "png of 16 bits": sixteen_bits(),
    "turned png": saved("PNG", exif=turned(6)),
}


@pytest.mark.parametrize("name", GOOD)
def test_gives_the_pixels_that_a_viewer_shows(name):
    expected = load_photo(Image.open(io.BytesIO(GOOD[name])))
    np.testing.assert_allclose(decode(GOOD[name]).astype(int), expected, atol=0 if "png" in name else 1)


def test_subsampled_colour_is_close_to_pillows():
    file = (DEMO / "photo.jpg").read_bytes()
    assert np.abs(decode(file).astype(int) - load_photo(DEMO / "photo.jpg")).mean() < 1


BAD = {
    "not a JPEG or PNG": [b"", b"junk" * 100, saved("WEBP")],
    "cut short": [JPEG[:2], JPEG[:200], JPEG[:-100], JPEG[:-1], PNG[:-100], PNG[:-1]],
    "holds no picture": [b"\xff\xd8\xff\xd9"],
    "limits are": [
        edited(JPEG, FRAME, 5, b"\x7f\xff\x7f\xff"),
        edited(JPEG, FRAME, 5, b"\0\0"),
        with_png_header(0, b"\xff" * 8),
    ],
    "12 bits": [edited(JPEG, FRAME, 4, b"\x0c")],
    "arithmetic": [edited(JPEG, FRAME, 1, b"\xc9")],
    "sampling factors": [edited(JPEG, FRAME, 11, b"\x05"), edited(JPEG, FRAME, 11, b"\x44")],
    "Huffman": [JPEG.replace(HUFFMAN, b"\xff\xfe"), edited(JPEG, HUFFMAN, 5, b"\x03")],
    "quantization table is missing": [edited(JPEG, FRAME, 12, b"\x03")],
    "a scan too many": [JPEG[:-2] + JPEG[JPEG.index(SCAN) :]],
    "100 scans": [(file := GOOD["progressive"])[:-2] + file[file.rindex(SCAN) : -2] * 100 + file[-2:]],
    "checksum": [edited(PNG, b"IDAT", 50, b"\0\0\0\0")],
    "png creation": [with_png_header(4, struct.pack(">I", 31)), with_png_header(8, b"\x03")],  # libpng's own.
    "interlaced": [with_png_header(12, b"\x01")],
}


@pytest.mark.parametrize("message", BAD)
def test_bad_bytes_get_an_error_that_names_the_cause(message):
    for file in BAD[message]:
        with pytest.raises(RunError, match=message):
            decode(file)


def test_no_damage_ends_or_hangs_the_process():
    result = subprocess.run([sys.executable, __file__], capture_output=True, text=True, timeout=300 * ROUNDS)
    assert result.returncode == 0, result.stderr[-500:]
    assert 0.1 < float(result.stdout) < 0.9  # The share that reached the decoder, and passed.


def decode_damaged_files():
    random, files, decoded = np.random.default_rng(0), [*list(GOOD.values())[:6], saved("JPEG"), PNG], 0
    for _ in range(count := 2000 * ROUNDS):
        file = bytearray(files[random.integers(len(files))])
        markers = [at for at in range(len(file) - 1) if file[at] == 0xFF and file[at + 1]]
        for _ in range(random.integers(1, 4)):
            at = (random.choice(markers) + random.integers(24)) % len(file)
            near = random.choice([random.integers(256), random.integers(5), 17 * random.integers(5), 255])
            if random.random() < 0.8:
                file[at] = near
            else:  # Repeat or lose whole segments.
                file = file[: random.choice(markers)] + file[random.choice(markers) :] + b"\0"
        with suppress(RunError):
            decoded += decode(bytes(file)).shape[2] == 3
    print(decoded / count)


if __name__ == "__main__":
    decode_damaged_files()
