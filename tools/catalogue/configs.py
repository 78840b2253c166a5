"""Reads a folder of PaddleDetection's configs, and picks the cheapest one of each architecture."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

Settings = dict[str, Any]
Trait = tuple[str, ...]

MODULE_NAME = re.compile(r"[A-Z][a-zA-Z0-9_]+")
# Keys of what is not in a saved graph, and keys whose values only look like the names of modules.
IDLE_KEY = re.compile(r"loss|assign|matcher|sampler|tracker|semi|^(act|arch|model_name)$", re.IGNORECASE)
# Options that put other ops into the graph, and so make another architecture of the same modules.
GRAPH_OPTIONS = ("dcn_v2_stages", "use_dcn", "iou_aware", "use_trans", "lite_neck", "fuse_normalize")
# These wrap detectors that have configs of their own, and differ only in their re-identification networks.
TRACKERS = ("ByteTrack", "DeepSORT")

# No option makes these small.
LARGE_BACKBONES = ("ConvNeXt", "DarkNet", "FocalNet", "HRNet", "Res2Net", "SwinTransformer", "VGG")
# These vary or apply the detectors of other folders, so their configs are picked last.
BORROWING_FAMILIES = (
    *("convnext", "dcn", "focalnet", "gn", "hrnet", "rcnn_enhance", "res2net", "swin", "vitdet"),
    *("few-shot", "mot", "pphuman", "ppvehicle", "semi_det", "slim", "smalldet", "smrt", "sniper"),
    "visdrone",
)
# These find joints or lanes, so they come after the detectors.
OTHER_TASKS = ("clrnet", "keypoint", "pose3d")


class PlainLoader(yaml.CSafeLoader):
    """Reads `!COCODataSet` and the other tagged objects as null. None of them is part of a network."""


PlainLoader.add_multi_constructor("", lambda loader, tag, node: None)


def merged(base: Settings, changes: Settings) -> Settings:
    result = dict(base)
    for key, value in changes.items():
        both_nested = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_nested else value
    return result


@cache
def read_settings(path: Path) -> Settings:
    """Return a config's settings, on top of those of the files in its `_BASE_`."""
    own = yaml.load(path.read_bytes(), PlainLoader) or {}
    inherited: Settings = {}
    for base in own.pop("_BASE_", []):
        inherited = merged(inherited, read_settings((path.parent / base).resolve()))
    return merged(inherited, own)


@dataclass(frozen=True)
class Config:
    path: Path
    family: str
    """The top-level folder, or "" for a config that is in none."""
    settings: Settings

    @property
    def architecture(self) -> str:
        return str(self.settings["architecture"])

    @property
    def backbone(self) -> str:
        backbone = self.section(self.architecture).get("backbone") or ""
        return str(backbone["name"] if isinstance(backbone, dict) else backbone)

    @property
    def is_borrowed(self) -> bool:
        return self.family in BORROWING_FAMILIES

    def section(self, name: str) -> Settings:
        found = self.settings.get(name)
        return found if isinstance(found, dict) else {}

    def modules(self) -> list[str]:
        """Return the names of the modules that a saved graph is made of."""
        found = [self.architecture]
        for module in found:
            for _, value in inference_options(self.section(module)):
                is_module = isinstance(value, str) and MODULE_NAME.fullmatch(value) and value != "None"
                if is_module and value not in found:
                    found.append(value)
        return found

    def detector(self) -> Trait:
        """Return the modules that come after the backbone."""
        if self.architecture in TRACKERS:
            return self.architecture, str(self.section(self.architecture).get("reid"))
        return tuple(sorted(set(self.modules()) - {self.backbone}))

    def traits(self) -> list[set[Trait]]:
        """Return what this config adds to a sweep, in three ranks: its family, its detector, and the rest."""
        folder = "folder", self.family
        family: set[Trait] = {("architecture", self.architecture)}
        if not self.is_borrowed:
            family.add(folder)
        options = {
            (module, key)
            for module in [*self.modules(), "TestReader"]
            for key, value in inference_options(self.section(module))
            if key in GRAPH_OPTIONS and value and value != [-1]
        }
        return [family, {self.detector()}, {("backbone", self.backbone), *options, folder}]

    def cost(self) -> tuple[bool, float, int, str]:
        """Order the configs of one detector by size, and then put the plainest name first."""
        backbone = self.section(self.backbone)
        is_huge = backbone.get("arch") in ("H", "X")
        width = self.settings.get("width_mult") or backbone.get("scale") or 1
        return is_huge, float(width), len(self.path.stem), str(self.path)


def inference_options(section: Settings) -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if IDLE_KEY.search(str(key)):
            continue
        if isinstance(value, dict):
            yield from inference_options(value)
        else:
            yield key, value


def read_configs(folder: Path) -> list[Config]:
    """Return every config below a folder that describes a whole model."""
    configs = []
    for path in sorted([*folder.rglob("*.yml"), *folder.rglob("*.yaml")]):
        folders = path.relative_to(folder).parts[:-1]
        if "_base_" in folders:
            continue
        try:
            settings = read_settings(path)
        except (OSError, yaml.YAMLError) as error:
            print(f"Left out {path}: {error}")
            continue
        if "architecture" in settings and {"TestReader", "TestMOTReader"} & set(settings):
            configs.append(Config(path, folders[0] if folders else "", settings))
    return configs


def one_per_architecture(configs: list[Config]) -> list[Config]:
    """Return the cheapest configs that have every trait between them.

    They come by the rank of what they add, and then commonest first, so that a sweep can be cut short.
    """
    uses = Counter(config.detector() for config in configs)
    candidates = sorted(
        configs,
        key=lambda each: (
            each.is_borrowed,
            each.family in OTHER_TASKS,
            any(module in LARGE_BACKBONES for module in each.modules()),
            -uses[each.detector()],
            each.cost(),
        ),
    )
    chosen: list[Config] = []
    covered: set[Trait] = set()
    for rank in range(3):
        for config in candidates:
            traits = config.traits()
            if not traits[rank] <= covered:
                chosen.append(config)
                covered.update(*traits)
    return chosen
