"""Has Paddle's environment save and run the chosen configs, into one folder per model."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tools.catalogue import overrides
from tools.catalogue.configs import Config, Settings, merged

PROJECT = Path(__file__).parents[2]
# Since 2.8, a face detector's config does not load unless these exist. An export never reads them.
FACE_LABELS = [
    f"dataset/wider_face/WIDER_val/ground_truth/wider_{subset}_val.mat"
    for subset in ("face", "easy", "medium", "hard")
]


def describe_job(config: Config, full_size: bool, seconds: int) -> Settings:
    """Return what the worker needs to know of a model."""
    changes = overrides.offline(config)
    if not full_size:
        changes = merged(overrides.shrinking(config), changes)
    settings = merged(config.settings, changes)
    is_tracker = config.architecture in ("JDE", "FairMOT", "DeepSORT", "ByteTrack", "CenterTrack")
    reader = settings.get("TestMOTReader" if is_tracker else "TestReader") or {}
    size = ((reader.get("inputs_def") or {}).get("image_shape") or [-1, -1])[-2:]
    return {
        "config": str(config.path.resolve()),
        "family": config.family,
        "modules": config.modules(),
        "overrides": changes,
        "size": overrides.PICTURE_SIZE if size[-1] in (-1, None) else size,
        "raw_pixels": bool(config.section("TestReader").get("fuse_normalize")),
        "seconds": seconds,
    }


def record(jobs: dict[Path, Settings], python: Path, source: Path | None) -> int:
    """Record the jobs whose folders lack a finished recording of them. Return the worker's status."""
    waiting = []
    for folder, job in jobs.items():
        text = json.dumps(job, indent=1)
        if (folder / "paddle.json").exists() and (folder / "job.json").read_text() == text:
            continue
        if (folder / "job.json").exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "job.json").write_text(text)
        waiting.append(folder.resolve())
    if not waiting:
        return 0
    sweep = waiting[0].parent
    for name in FACE_LABELS:
        (sweep / name).parent.mkdir(parents=True, exist_ok=True)
        (sweep / name).touch()
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(str(path.resolve()) for path in (PROJECT, source) if path),
        "CUDA_VISIBLE_DEVICES": "",
        # Since 2.6, Paddle converts a network piecemeal unless told not to, and older exports do not say.
        "ENABLE_FALL_BACK": "False",
        # Threads do not survive a fork.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command: list[str | Path] = [python.absolute(), "-m", "tools.catalogue.worker", *waiting]
    return subprocess.run(command, env=environment, cwd=sweep, check=False).returncode
