import onnx
import pytest

from ort_detops.recipe import METADATA_KEY, Normalize, Pad, Recipe, RecipeError, Resize, ResizeShort, ToBgr

# Files in use hold this text, so it must load to the same recipe for ever.
VERSION_1 = """{"version": 1, "labels": ["background", "猫"], "threshold": 0.7, "steps": [
{"op": "to_bgr"},
{"op": "resize", "size": [4, 5], "keep_ratio": true, "interpolation": "cubic"},
{"op": "resize_short", "short": 8, "longest": 9, "whole_pixels": true, "interpolation": "pillow_lanczos"},
{"op": "normalize", "mean": [1, 2, 3], "std": [4, 5, 6]},
{"op": "pad", "size": [1, 2], "multiple": 32, "fill": [7, 8, 9], "centred": true, "in_im_info": true}]}"""
RECIPE = Recipe(
    labels=("background", "猫"),
    threshold=0.7,
    steps=(
        ToBgr(),
        Resize(size=(4, 5), keep_ratio=True, interpolation="cubic"),
        ResizeShort(short=8, longest=9, whole_pixels=True, interpolation="pillow_lanczos"),
        Normalize(mean=(1, 2, 3), std=(4, 5, 6)),
        Pad(size=(1, 2), multiple=32, fill=(7, 8, 9), centred=True, in_im_info=True),
    ),
)


def test_version_1_still_loads():
    assert Recipe.load({METADATA_KEY: VERSION_1}) == RECIPE


def test_store_replaces_only_its_own_entry():
    model = onnx.ModelProto(metadata_props=[onnx.StringStringEntryProto(key="author", value="x")])
    assert Recipe.load(model) is None
    Recipe().store(model)
    RECIPE.store(model)
    assert [entry.key for entry in model.metadata_props] == ["author", METADATA_KEY]
    assert Recipe.load(model) == RECIPE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 3, "new": 1}', "version 3: upgrade"),
        ("{", "Invalid JSON"),
        pytest.param("[" * 100_000, "Invalid JSON", id="deep"),
        ('{"labels": []}', "version"),
        (VERSION_1.replace('"to_bgr"', '"exec"'), "steps.0"),
        (VERSION_1.replace("[4, 5],", "[4, 500000],"), "less than or equal to 8192"),
        (VERSION_1.replace("[4, 5, 6]", "[4, 0, 6]"), "std.1"),
        (VERSION_1.replace("[1, 2, 3]", "[1, NaN, 3]"), "mean.1"),
        (VERSION_1.replace('{"op": "to_bgr"},', '{"op": "to_bgr"},' * 20), "at most 16"),
    ],
)
def test_a_bad_recipe_is_refused(text, message):
    with pytest.raises(RecipeError, match=message):
        Recipe.load({METADATA_KEY: text})
