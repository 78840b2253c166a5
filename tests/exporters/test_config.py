import pytest

from ort_detops.recipe import Normalize, Pad, Recipe, RecipeError, Resize, ResizeShort, ToBgr
from ort_detops_exporters.config import read_labels, read_recipe

DYNAMIC = """
draw_threshold: 0.3
Preprocess:
- {type: Resize, target_size: [1333, 800], keep_ratio: true, interp: 2}
- {type: NormalizeImage, is_scale: true, mean: [0.5, 0.25, 0], std: [1, 0.5, 0.25]}
- type: Permute
- {type: PadStride, stride: 32}
label_list: [no, 007, 1.10, 猫, null]
"""
NORMALIZE = Normalize(mean=(127.5, 63.75, 0), std=(255, 127.5, 63.75))
PADDLEX = """
Model: FasterRCNN
Transforms:
- Normalize:
    mean: !!python/tuple [0.5, 0.25, 0]
    std: [1, 0.5, 0.25]
- Resize: {target_size: !!python/tuple [20, 10], interp: CUBIC}
- ResizeByShort: {short_size: 8, max_size: -1}
- Padding: {target_size: [40, 30]}
TransformsMode: %s
_Attributes:
  eval_metrics:
    bbox_map: !!python/object/apply:numpy.core.multiarray.scalar [x]
  labels: [background, cat]
_init_params: {with_fpn: true}
version: %s
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="infer_cfg.yml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_recipe(tmp_path)

    return read


def test_no_config(tmp_path):
    assert read_recipe(tmp_path) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_dynamic_layout(read, encoding):
    assert read(DYNAMIC.replace("\n", "\r\n").encode(encoding)) == Recipe(
        labels=("no", "007", "1.10", "猫", "null"),
        threshold=0.3,
        steps=(ResizeShort(short=800, longest=1333, interpolation="cubic"), NORMALIZE, Pad(multiple=32)),
    )


@pytest.mark.parametrize(
    ("header", "step", "wanted"),
    [
        ("", "type: Resize, target_size: [10, 20], keep_ratio: False", [Resize(size=(10, 20))]),
        ("", "type: NormalizeImage, norm_type: none, mean: 5", [Normalize(mean=(0, 0, 0), std=(255,) * 3)]),
        (
            "",
            "type: NormalizeImage, is_scale: false, mean: 5, std: [2]",
            [Normalize(mean=(5,) * 3, std=(2,) * 3)],
        ),
        ("", "type: Pad, size: [10, 20]", [Pad(size=(10, 20), fill=(114,) * 3)]),
        ("", "type: PadStride, stride: -1", []),
        ("", "type: WarpAffine, keep_res: true, input_h: 512", [ToBgr(), Pad(multiple=32, centred=True)]),
        (
            "Global: {model_name: x}",
            "type: Resize, target_size: [10, 20]",
            [Resize(size=(10, 20), interpolation="cubic")],
        ),
        (
            "",
            "type: Resize, target_size: 9, max_size: 0, use_cv2: false",
            [Resize(size=(9, 9), interpolation="pillow_lanczos")],
        ),
        ("with_background: false", "type: Resize, target_size: 9, image_shape: null", [Resize(size=(9, 9))]),
        (
            "",
            "type: Resize, target_size: 8, max_size: 12, image_shape: [8, 12]",
            [ResizeShort(short=8, longest=12), Pad(size=(12, 12))],
        ),
        ("with_background: true", "type: Permute, to_bgr: true, channel_first: true", [ToBgr()]),
        ("with_background: true", "type: PadStride, stride: 32", [Pad(multiple=32, in_im_info=True)]),
        ("with_background: true\narch: SOLOv2", "type: PadStride, stride: 32", [Pad(multiple=32)]),
    ],
)
def test_each_step(read, header, step, wanted):
    assert list(read(f"{header}\nPreprocess: [{{{step}}}]").steps) == wanted


@pytest.mark.parametrize("listed", ["background, a, b", "a, b, background", "a, b"])
def test_static_background_is_class_0(read, listed):
    assert read(f"with_background: true\nlabel_list: [{listed}]").labels == ("background", "a", "b")


def test_static_model_without_background(read):
    assert read("with_background: false\nlabel_list: [background, a]").labels == ("a",)


def test_paddlex_1_puts_width_first(read):
    recipe = read(PADDLEX % ("BGR", "1.3.11"), "model.yml")
    assert recipe.labels == ("background", "cat")
    assert recipe.steps == (
        Normalize(mean=(0, 0, 0), std=(1, 1, 1)),
        ToBgr(),
        NORMALIZE,
        Resize(size=(10, 20), interpolation="cubic"),
        ResizeShort(short=8, whole_pixels=True),
        Pad(size=(30, 40)),
    )


def test_paddlex_2_puts_height_first_and_pads_for_fpn(read):
    assert read(PADDLEX % ("RGB", "2.1.0"), "model.yml").steps == (
        NORMALIZE,
        Resize(size=(20, 10), interpolation="cubic"),
        ResizeShort(short=8, whole_pixels=True),
        Pad(size=(40, 30), fill=(127.5,) * 3),
        Pad(multiple=32),
    )


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("type: TopDownEvalAffine", "'TopDownEvalAffine' is not supported"),
        ("type: Resize, target_size: 8, keep_ration: false", "keep_ration"),
        ("type: Resize, target_size: 99999", "8192"),
        ("type: NormalizeImage, std: 0", "std.0"),
        ("type: Pad, pad_mode: 1", "pad_mode"),
    ],
)
def test_steps_that_cannot_be_reproduced_keep_the_labels_and_say_why(read, step, reason):
    recipe = read(f"label_list: [a]\nPreprocess: [{{{step}}}]")
    assert (recipe.steps, recipe.labels) == (None, ("a",))
    assert reason in recipe.unsupported


def test_a_network_that_takes_crops_does_not_get_its_trackers_steps(read):
    steps = "Preprocess: [{type: LetterBoxResize, target_size: [608, 1088]}]"
    assert read(f"arch: FairMOT\n{steps}").steps[0].size == (608, 1088)
    recipe = read(f"arch: DeepSORT\n{steps}")
    assert recipe.steps is None
    assert "crops" in recipe.unsupported


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a Paddle config"),
        ("a: [", "line 1"),
        ("label_list: [行人]".encode("gbk"), "UTF-8"),
        ("draw_threshold: 0,5", "draw_threshold.*'0,5'"),
        ("label_list: cat", "label_list"),
        pytest.param("a: " + "[" * 700, "nested too deeply", id="deep"),
        pytest.param("#" * (1 << 21), "limit of 1 MiB", id="large"),
    ],
)
def test_a_broken_file_is_named(read, text, message):
    with pytest.raises(RecipeError, match=rf"(?s)infer_cfg\.yml.*{message}"):
        read(text)


def test_label_file(tmp_path):
    path = tmp_path / "labels.txt"
    path.write_bytes("traffic light \r\n\r\n猫\r\n".encode("utf-8-sig"))
    assert read_labels(path) == ("traffic light", "猫")
    for data in ("行人".encode("gbk"), "cat".encode("utf-16-le"), b"\n"):
        path.write_bytes(data)
        with pytest.raises(RecipeError, match="UTF-8"):
            read_labels(path)
