import cv2
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto
from PIL import Image

from ort_detops import Graph, open_session
from ort_detops.photos.preprocessing import Feed, add_preprocessing
from ort_detops.recipe import Letterbox, Normalize, Pad, Recipe, RecipeError, Resize, ResizeShort, ToBgr, Warp

IMAGE = Feed("image", TensorProto.FLOAT, ["N", 3, "H", "W"])
FIXED = Feed("image", TensorProto.FLOAT, ["N", 3, 48, 64])
NORMALIZE = Normalize(mean=(120, 110, 100), std=(60, 50, 40))
OPENCV = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
    "lanczos": cv2.INTER_LANCZOS4,
}
# Where a sample falls exactly on a pixel's edge, rounding error picks the side in OpenCV and Pillow. These
# sizes have no such error.
SIZES = [(37, 53), (211, 130), (96, 128), (1, 1), (2, 9)]


def noise(height, width, low=0, high=256):
    return np.random.default_rng(height).integers(low, high, (height, width, 3), np.uint8)


def prepare(pixels, steps, *feeds, has_library=True):
    g = Graph()
    given = g.input("pixels", np.uint8, ["h", "w", 3])
    prepared = add_preprocessing(g, given, Recipe(steps=steps), feeds or [IMAGE], has_library=has_library)
    values = prepared.feeds | ({} if prepared.frame is None else {"frame": prepared.frame})
    for name, value in values.items():
        g.output(name, value)
    model = g.model().SerializeToString()
    session = open_session(model, threads=1) if has_library else onnxruntime.InferenceSession(model)
    return dict(zip(values, session.run(None, {"pixels": pixels}), strict=True))


def image_of(pixels, steps, feed=IMAGE):
    return prepare(pixels, steps, feed)["image"][0].transpose(1, 2, 0)


def normalized(pixels):
    return ((pixels - np.array(NORMALIZE.mean)) / NORMALIZE.std).astype(np.float32)


def side(name, width, element_type=TensorProto.FLOAT):
    return Feed(name, element_type, ["N", width])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("method", OPENCV)
def test_stretching_floats_matches_opencv(method, size):
    pixels = noise(*size)
    wanted = cv2.resize(normalized(pixels), (64, 48), interpolation=OPENCV[method])
    got = image_of(pixels, [NORMALIZE, Resize(size=(48, 64), interpolation=method)])
    np.testing.assert_allclose(got, wanted, atol=2e-4)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("method", OPENCV)
def test_scaling_bytes_matches_opencv_to_one_level(method, size):
    pixels, scale = noise(*size), min(64 / min(size), 90 / max(size))
    wanted = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=OPENCV[method])
    got = image_of(pixels, [ResizeShort(short=64, longest=90, interpolation=method)])
    assert np.array_equal(got, np.clip(got.round(), 0, 255))
    np.testing.assert_allclose(got, wanted, atol=1)  # OpenCV's weights for bytes are fixed-point.


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("method", "resample"),
    [("pillow_nearest", 0), ("pillow_lanczos", 1), ("pillow_linear", 2), ("pillow_cubic", 3)],
)
def test_matches_pillow_to_one_level(method, resample, size):
    pixels = noise(*size, 60, 200)  # Pillow clips overshoot after each axis, and we do so once.
    wanted = np.asarray(Image.fromarray(pixels).resize((64, 48), resample))
    np.testing.assert_allclose(
        image_of(pixels, [Resize(size=(48, 64), interpolation=method)]), wanted, atol=1
    )


def test_whole_pixels_scale_each_axis_by_its_rounded_size():
    pixels = noise(37, 53)
    got = prepare(
        pixels, [NORMALIZE, ResizeShort(short=50, whole_pixels=True)], IMAGE, side("scale_factor", 2)
    )
    np.testing.assert_allclose(
        got["image"][0].transpose(1, 2, 0), cv2.resize(normalized(pixels), (72, 50)), atol=2e-4
    )
    np.testing.assert_allclose(got["scale_factor"], [[50 / 37, 72 / 53]], rtol=1e-6)


def test_order_of_steps_matters():
    pixels = noise(5, 6)
    np.testing.assert_allclose(
        image_of(pixels, [ToBgr(), NORMALIZE]), normalized(pixels[..., ::-1]), atol=1e-6
    )
    np.testing.assert_allclose(
        image_of(pixels, [NORMALIZE, ToBgr()]), normalized(pixels)[..., ::-1], atol=1e-6
    )
    np.testing.assert_allclose(image_of(pixels, [NORMALIZE] * 2), normalized(normalized(pixels)), atol=1e-6)
    canvas = np.full((8, 8, 3), (1, 2, 3), np.float32)
    canvas[:5, :6] = pixels
    pad = Pad(multiple=8, fill=(1, 2, 3))
    np.testing.assert_allclose(image_of(pixels, [pad, NORMALIZE]), normalized(canvas), atol=1e-6)
    np.testing.assert_allclose(image_of(pixels, [NORMALIZE, pad])[7, 7], [1, 2, 3])
    np.testing.assert_allclose(
        image_of(pixels, [pad, Resize(size=(3, 5))]), cv2.resize(canvas, (5, 3)), atol=1e-3
    )


@pytest.mark.parametrize(
    "steps",
    [
        [ToBgr(), NORMALIZE, ResizeShort(short=50, interpolation="cubic"), Pad(multiple=32)],
        [NORMALIZE, Letterbox(size=(40, 40), fill=(1, 2, 3)), ToBgr(), NORMALIZE],
        [NORMALIZE, Resize(size=(20, 70), interpolation="area"), Resize(size=(31, 9)), Pad(multiple=8)],
        [Pad(multiple=8, fill=(9, 8, 7)), ToBgr(), Pad(multiple=32, centred=True), NORMALIZE],
        [NORMALIZE, Warp(size=(32, 32)), ToBgr()],
    ],
)
def test_standard_nodes_do_what_the_op_does(steps):
    pixels = noise(37, 53)
    wanted = prepare(pixels, steps, has_library=False)["image"]
    np.testing.assert_allclose(prepare(pixels, steps)["image"], wanted, atol=1e-5)


def test_centred_padding_is_centernets_warp():
    pixels = noise(32, 45)
    shift = np.array([[1, 0, 64 / 2 - 45 // 2], [0, 1, 64 / 2 - 32 // 2]])
    wanted = cv2.warpAffine(pixels, shift, (64, 64))
    assert np.array_equal(image_of(pixels, [Pad(multiple=32, centred=True)]), wanted)


@pytest.mark.parametrize(
    ("feed", "in_im_info", "wanted"),
    [
        (side("im_shape", 2), False, [50, 75]),
        (side("im_shape", 3), False, [100, 150, 1]),
        (side("im_info", 3), False, [50, 75, 0.5]),
        (side("im_info", 3), True, [64, 96, 0.5]),
        (side("im_size", 2, TensorProto.INT32), False, [100, 150]),
    ],
)
def test_feeds_beside_the_image(feed, in_im_info, wanted):
    got = prepare(
        noise(100, 150), [ResizeShort(short=50), Pad(multiple=32, in_im_info=in_im_info)], feed, IMAGE
    )
    assert got["image"].shape == (1, 3, 64, 96)
    assert got[feed.name].tolist() == [wanted]
    assert got[feed.name].dtype == (np.int32 if feed.name == "im_size" else np.float32)


@pytest.mark.parametrize(("width", "wanted"), [(2, [0.5, 2]), (4, [2, 0.5, 2, 0.5])])
def test_scale_factor_order(width, wanted):
    got = prepare(noise(20, 20), [Resize(size=(10, 40))], IMAGE, side("scale_factor", width))
    assert got["scale_factor"].tolist() == [wanted]


@pytest.mark.parametrize(
    ("steps", "scale"),
    [
        ([], [0.24, 0.64]),
        ([ResizeShort(short=48, longest=64), Pad(multiple=32)], [0.24, 0.24]),
        ([Resize(size=(48, 64), keep_ratio=True)], [0.24, 0.24]),
    ],
)
def test_a_portrait_fits_a_fixed_landscape_input(steps, scale):
    got = prepare(noise(200, 100), steps, FIXED)
    assert got["image"].shape == (1, 3, 48, 64)
    np.testing.assert_allclose(got["frame"], [[48, 64], scale, [0, 0]])


def test_a_sliver_keeps_one_row():
    assert image_of(noise(1, 3000), [ResizeShort(short=30, longest=50)]).shape == (1, 50, 3)


def test_channels_last_input():
    pixels = noise(5, 6)
    assert np.array_equal(prepare(pixels, [], IMAGE._replace(shape=["N", "H", "W", 3]))["image"][0], pixels)


@pytest.mark.parametrize(
    ("steps", "feeds", "message"),
    [
        ([], [IMAGE, side("text", 7)], "input 'text'"),
        ([], [IMAGE._replace(shape=[1, 1, 8, 8])], "3-channel"),
        ([Resize(size=(64, 64))], [FIXED], r"takes only \(48, 64\)"),
        ([Resize(size=(32, 32))], [FIXED], r"takes only \(48, 64\)"),
        ([Pad(size=(64, 64))], [FIXED], r"takes only \(48, 64\)"),
    ],
)
def test_a_model_that_the_steps_cannot_feed_is_refused(steps, feeds, message):
    with pytest.raises(RecipeError, match=message):
        prepare(noise(8, 8), steps, *feeds)
