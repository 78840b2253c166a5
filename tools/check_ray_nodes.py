"""Check `run --ray` on two Ray nodes, one of which is killed: `python -m tools.check_ray_nodes`.

Both nodes are started here, on the loopback interface, with room for one worker each. The results must be the
bytes of a plain run's. It needs the `ray` extra and named pipes.
"""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from PIL import Image

from ort_detops.files import scratch_folder
from ort_detops.serving.cluster import private_ray_environment

DEMO = Path(__file__).parents[1] / "models/demo"
PHOTOS = 64
TRAPPED = range(3, PHOTOS, 8)  # One photo of each block. As a pipe, it holds up its worker.
PATIENCE_SECONDS = 300


def start(line: str, folder: Path) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "ort_detops.cli", *line.split()]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)


def prepare(folder: Path) -> None:
    """Write the model, the photos, and a plain run's results."""
    (folder / "paddle").symlink_to(DEMO.resolve())
    (folder / "in").mkdir()
    photo = Image.open(DEMO / "photo.jpg").reduce(2)
    for number in range(PHOTOS):
        photo.rotate(number - PHOTOS / 2).save(folder / f"in/{number:02}.jpg")
    for line in ("export paddle -o model.onnx", "run model.onnx in --threads 1 --json plain.json"):
        if start(line, folder).wait():
            raise SystemExit(f"`{line}` failed")


def two_being_read(pipes: list[Path], run: subprocess.Popen[bytes]) -> dict[Path, int]:
    """Wait until each worker has opened one of the pipes, and return their writing ends."""
    opened, deadline = dict[Path, int](), time.monotonic() + PATIENCE_SECONDS
    while len(opened) < 2:
        if run.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"only {len(opened)} of the 2 workers came")
        time.sleep(0.2)
        for pipe in set(pipes) - set(opened):
            with suppress(OSError):  # It has no reader yet.
                opened[pipe] = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    return opened


def main() -> None:
    with scratch_folder() as folder, private_ray_environment(), ExitStack() as stack:
        from ray.cluster_utils import Cluster  # Ray reads the environment as it loads.

        os.environ["RAY_TMPDIR"] = str(folder)
        prepare(folder)
        photos = {path: path.read_bytes() for path in (folder / f"in/{n:02}.jpg" for n in TRAPPED)}
        for path in photos:
            path.unlink()
            os.mkfifo(path)
        cluster = Cluster(shutdown_at_exit=False)
        stack.callback(cluster.shutdown)
        node: dict[str, Any] = {"num_cpus": 1, "node_ip_address": "127.0.0.1"}
        cluster.add_node(**node, include_dashboard=False)
        second = cluster.add_node(**node)
        run = start(f"run model.onnx in --ray --address {cluster.address} --json spread.json", folder)
        stack.callback(run.kill)
        opened = two_being_read(list(photos), run)
        print("Both workers are in the middle of a block. Killing the second node.", flush=True)
        cluster.remove_node(second, allow_graceful=False)
        for path, content in photos.items():
            path.unlink()
            path.write_bytes(content)
        for path, pipe in opened.items():
            os.set_blocking(pipe, True)
            with suppress(BrokenPipeError), os.fdopen(pipe, "wb") as file:
                file.write(photos[path])
        killed_at = time.monotonic()
        if run.wait(PATIENCE_SECONDS):
            raise SystemExit("the run failed")
        if (folder / "spread.json").read_bytes() != (folder / "plain.json").read_bytes():
            raise SystemExit("the results differ from a plain run's")
        print(f"The run ended {time.monotonic() - killed_at:.0f} s later, with the results of a plain run.")


if __name__ == "__main__":
    main()
