"""The settings that the sweep changes in a config, as a user would with `-o`.

They stop downloads, and make a network narrower, shallower and its picture smaller. Its kinds of layers stay.
"""

from tools.catalogue.configs import Config, Settings, merged

PICTURE_SIZE = [128, 192]
# These have layers that are sized for the config's picture.
KEEP_THEIR_SIZE = ("SSD", "CLRNet", "METRO_Body", "TopDownHRNet", "VitPose_TopDown", "TinyPose3D")

# These fetch weights while they are built. To some, None means "from the default address".
NO_DOWNLOADS: Settings = {
    "CLRResNet": {"pretrained": False},
    "ConvNeXt": {"pretrained": None},
    "FocalNet": {"pretrained": False},
    "SwinTransformer": {"pretrained": False},
    "ViT": {"pretrained": None},
    "VisionTransformer": {"pretrained": None},
    "VisionTransformer2D": {"pretrained": None},
}

# The largest value of an option, in whichever module has it.
CAPS = {
    "depth_mult": 0.33,
    "dim_feedforward": 128,
    "feedforward_channels": 128,
    "head_dim_feedforward": 128,
    "head_num_heads": 2,
    "keep_top_k": 40,
    "num_convs": 2,
    "num_decoder_layers": 2,
    "num_encoder_layers": 1,
    "num_queries": 100,
    "post_nms_top_n": 50,
    "pre_nms_top_n": 300,
    "stacked_convs": 2,
    "width_mult": 0.5,
}

_NARROW_TRANSFORMER = {"embed_dim": 96, "num_heads": 2, "depth": 4}
SMALL_MODULES: Settings = {
    "CascadeTwoFCHead": {"out_channel": 64},
    "CascadeXConvNormHead": {"conv_dim": 32, "out_channel": 64},
    "CenterNetHead": {"head_planes": 32},
    "CSPResNet": {"layers": [3, 3, 3, 3]},
    "DIIHead": {"dynamic_feature_channels": 8},
    "DynamicMaskHead": {"dynamic_feature_channels": 8},
    "HRFPN": {"out_channel": 64},
    "MaskFeat": {"out_channel": 64},  # In 2.5, it must be as wide as the FPN.
    "Res2Net": {"width": 4},
    "Res5Head": {"depth": 18},
    "SOLOv2Head": {"seg_feat_channels": 64, "num_grids": [12, 10, 8, 6, 4]},
    "SparseRCNNHead": {"head_dim_dynamic": 8},
    "SparseRoIHead": {"num_stages": 2},
    "TwoFCHead": {"out_channel": 64},
    "ViT": _NARROW_TRANSFORMER,
    "TopdownHeatmapSimpleHead": {"in_channels": 96},
    "VisionTransformer": {**_NARROW_TRANSFORMER, "out_indices": [0, 1, 2, 3]},
    "VisionTransformer2D": {**_NARROW_TRANSFORMER, "global_attn_indexes": [1, 3], "out_indices": [3]},
    "XConvNormHead": {"conv_dim": 32, "out_channel": 64},
}


def offline(config: Config) -> Settings:
    """Return the overrides without which a model cannot be built on a CPU with no network."""
    return {
        "use_gpu": False,
        **{name: NO_DOWNLOADS[name] for name in config.modules() if name in NO_DOWNLOADS},
    }


def shrinking(config: Config) -> Settings:
    """Return the overrides that make a model quick to save and run."""
    modules = config.modules()
    changes = {name: merged(capped(config.section(name)), SMALL_MODULES.get(name, {})) for name in modules}
    if config.section("ResNet").get("depth", 50) >= 50 and "ResNet" in modules:
        changes["ResNet"].update(depth=18, groups=1, base_width=64)
    if "RPNHead" in modules and "FPN" in modules:
        changes["FPN"].update(out_channel=64)
    for head in {"BBoxHead", "CascadeHead", "MaskHead"} & set(modules):
        if config.section(config.architecture).get("neck"):  # Or a small picture's boxes all take one level.
            changes[head].update(roi_extractor={"canonical_size": 56})
    if config.architecture == "FairMOT":  # A small map has few peaks, and the rest of its cells tie at zero.
        changes["CenterNetPostProcess"].update(max_per_img=20)
    if config.architecture == "ByteTrack" and "PPYOLOEHead" in modules:  # One class, whose boxes all overlap.
        changes["PPYOLOEHead"] = merged(changes["PPYOLOEHead"], {"nms": {"nms_threshold": 0.9}})
    if "S2ANetHead" in modules:  # Where its eager run fails, the last layers keep their low first scores.
        changes["S2ANetHead"] = merged(changes["S2ANetHead"], {"nms": {"score_threshold": 0.005}})
    if (
        len(config.section("VisionTransformer").get("out_indices", ())) == 1
        and "VisionTransformer" in modules
    ):
        changes["VisionTransformer"].update(out_indices=[3])
    if "Res5Head" in modules:  # It runs a stage of the ResNet on each proposal.
        changes["RPNHead"].update(test_proposal={"post_nms_top_n": 8})
    widths = config.section("ChannelMapper").get("in_channels")
    if widths and "ChannelMapper" in modules and changes.get("ResNet", {}).get("depth"):
        changes["ChannelMapper"].update(in_channels=[width // 4 for width in widths])
    if "DilatedEncoder" in modules:
        changes["DilatedEncoder"].update(in_channels=[512])
    if "CSPResNet" in modules:
        changes.update(capped({key: config.settings.get(key, 1) for key in ("depth_mult", "width_mult")}))
    if not config.architecture.startswith(KEEP_THEIR_SIZE):
        changes = merged(changes, small_picture(config))
    return {name: change for name, change in changes.items() if change}


def capped(section: Settings) -> Settings:
    changes: Settings = {}
    for key, value in section.items():
        if isinstance(value, dict) and capped(value):
            changes[key] = capped(value)
        elif key in CAPS and value > CAPS[key]:
            changes[key] = CAPS[key]
    return changes


def small_picture(config: Config) -> Settings:
    """Return the overrides of a fixed input size. A dynamic one stays dynamic."""
    changes: Settings = {}
    if config.settings.get("eval_size"):
        changes["eval_size"] = PICTURE_SIZE
    for reader in ("TestReader", "TestMOTReader"):
        shape = (config.section(reader).get("inputs_def") or {}).get("image_shape")
        if shape and shape[-1] not in (-1, None):
            changes[reader] = {
                "inputs_def": {"image_shape": [*shape[:-2], *PICTURE_SIZE]},
                "sample_transforms": [
                    {name: resized(options or {}) for name, options in transform.items()}
                    for transform in config.section(reader).get("sample_transforms", [])
                ],
            }
    return changes


def resized(transform: Settings) -> Settings:
    """Return a pre-processing step that makes the small picture, so that the recipe suits the graph."""
    height, width = PICTURE_SIZE
    sizes = {"target_size": PICTURE_SIZE, "size": PICTURE_SIZE, "input_h": height, "input_w": width}
    return {key: sizes.get(key, value) for key, value in transform.items()}
