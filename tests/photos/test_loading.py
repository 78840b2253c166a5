import cv2
import numpy as np
import pytest
from PIL import Image

from ort_detops.photos import PhotoError, load_photo
from ort_detops.photos.loading import find_photos, view_photo
from ort_detops.photos.views import contiguous

PIXELS = np.kron(
    np.array([[[200, 30, 30], [30, 200, 30], [30, 30, 200]], [[250] * 3, [128] * 3, [0] * 3]]),
    np.ones((16, 16, 1)),
).astype(np.uint8)
GREY = PIXELS[..., 0]


def saved(path, image, **options):
    image.save(path, **options)
    return load_photo(path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, np.fliplr(PIXELS)), (3, np.rot90(PIXELS, 2)), (6, np.rot90(PIXELS)), (8, np.rot90(PIXELS, -1))],
)
def test_exif_orientation(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"jpg": {"quality": 100, "subsampling": 0}, "webp": {"lossless": True}}.get(suffix, {})
    got = saved(tmp_path / f"a.{suffix}", Image.fromarray(stored), exif=exif, **options)
    np.testing.assert_allclose(got, PIXELS, atol=2)


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("a.png", GREY),
        ("a.png", GREY.astype(np.uint16) * 257),
        ("a.tiff", (GREY.astype(np.uint16) * 257).astype(">u2")),
        ("a.pgm", GREY.astype(np.int32) * 257),
        ("a.tiff", GREY.astype(np.int32)),
        ("a.tiff", GREY.astype(np.float32) / 255),
        ("a.tiff", GREY.astype(np.float32)),
    ],
)
def test_grey_at_any_depth(tmp_path, name, levels):
    assert np.array_equal(saved(tmp_path / name, Image.fromarray(levels)), np.dstack([GREY] * 3))


def test_levels_past_16_bits_are_refused(tmp_path):
    with pytest.raises(PhotoError, match="save it with 8 or 16 bits"):
        saved(tmp_path / "a.tiff", Image.fromarray(GREY.astype(np.int32) << 16))


def test_16_bit_colour(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), PIXELS[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(load_photo(tmp_path / "a.png"), PIXELS)


@pytest.mark.parametrize("profile", [None, b"damaged"])
def test_cmyk(tmp_path, profile):
    got = saved(tmp_path / "a.jpg", Image.fromarray(PIXELS).convert("CMYK"), quality=100, icc_profile=profile)
    np.testing.assert_allclose(got, PIXELS, atol=2)


def test_transparency_shows_white(tmp_path):
    rgba = np.array([[[10, 20, 30, 255], [10, 20, 30, 0], [0, 0, 0, 128]]], np.uint8)
    assert saved(tmp_path / "a.png", Image.fromarray(rgba)).tolist() == [[[10, 20, 30], [255] * 3, [127] * 3]]
    palette = Image.new("P", (2, 1))
    palette.putpalette([0, 0, 0, 9, 8, 7])
    palette.putpixel((1, 0), 1)
    assert saved(tmp_path / "a.gif", palette, transparency=0).tolist() == [[[255] * 3, [9, 8, 7]]]


def test_unreadable_files_name_the_cause(tmp_path):
    Image.effect_noise((99, 99), 50).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:2000])
    (tmp_path / "empty.jpg").touch()
    Image.new("L", (8, 8)).save(tmp_path / "a.eps")
    Image.new("L", (40_000, 1)).save(tmp_path / "wide.png")
    causes = {
        "cut.jpg": "truncated",
        "empty.jpg": "not an image",
        "a.eps": "not an image",
        "wide.png": "40000 x 1",
        "absent.jpg": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(PhotoError, match=f"{name}: .*{cause}"):
            load_photo(tmp_path / name)


@pytest.mark.parametrize("array", [PIXELS / 255, GREY, PIXELS[:0]])
def test_other_arrays_are_refused(array):
    with pytest.raises(PhotoError):
        load_photo(array)


def test_find_photos(tmp_path):
    for name in [
        "b.JPG",
        "a/c.png",
        "d.heic",
        "._b.JPG",
        ".cache/e.png",
        "notes.txt",
        "b.boxes.jpg",
        "f.png/g",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_photos(tmp_path) == [tmp_path / name for name in ("a/c.png", "b.JPG", "d.heic")]


def test_linked_folders_are_searched_once(tmp_path):
    for name in ("photos", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere/a.jpg").touch()
    (tmp_path / "photos/link").symlink_to("../elsewhere")
    (tmp_path / "elsewhere/back").symlink_to("../photos")
    assert find_photos(tmp_path / "photos") == [tmp_path / "photos/link/a.jpg"]


def test_bytes_of_no_image_are_refused_without_printing_them():
    with pytest.raises(PhotoError, match=r"^the bytes: not an image in a readable format \([\w, ]+\)$"):
        load_photo(bytes(1000))


@pytest.mark.parametrize("orientation", [None, 1, 6, 9])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"keep_rgb": True}], ids=str)
def test_a_view_of_a_jpeg_has_the_pixels_that_are_loaded(tmp_path, orientation, options):
    exif = Image.Exif()
    if orientation:
        exif[0x0112] = orientation
    wanted = saved(tmp_path / "a.jpg", Image.fromarray(PIXELS), exif=exif, **options)
    data = (tmp_path / "a.jpg").read_bytes()
    for photo in (tmp_path / "a.jpg", data, memoryview(data)):
        assert np.array_equal(view_photo(photo), wanted)
        assert np.array_equal(contiguous(view_photo(photo)), wanted)
    with pytest.raises(PhotoError, match=r"the bytes: .*[Tt]runcated"):
        view_photo(data[:-100])
