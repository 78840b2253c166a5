"""Spreads photos over a Ray cluster with Ray Data.

Workers only compute. The caller gets each outcome once, whatever had to run again, and writes the files.
"""

import logging
import os
import pickle
import site
import warnings
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ort_detops.errors import DetopsError
from ort_detops.files import scratch_folder
from ort_detops.photos import Detector
from ort_detops.photos.jobs import Job, Outcome, Task, save_picture
from ort_detops.providers import Provider
from ort_detops.session import Device
from ort_detops.stopping import handlers_restored

_PHOTOS_PER_BLOCK = 8  # What a worker takes at a time, and what is done again if it dies.
_RETRIES = 5  # In a row. Then the photos themselves are likely to be what kills it.


@dataclass(frozen=True)
class Workers:
    """What each worker opens, and runs it on."""

    model: Path
    device: Device
    threads: int


def spread(
    job: Job, tasks: Sequence[Task], workers: Workers, address: str | None
) -> Generator[Outcome, None, None]:
    """The outcomes, in the order of `tasks`. With no `address`, a Ray is started for the time."""
    if not tasks:
        return
    starts = range(0, len(tasks), _PHOTOS_PER_BLOCK)
    waiting = deque(tasks[start : start + _PHOTOS_PER_BLOCK] for start in starts)
    with _connected(address) as ray:
        # Ray's own retries are spent before it knows that a node is lost, and then wait for that node's room.
        failures = 0
        while waiting:
            try:
                for row in _start(ray, job, waiting, workers, may_grow=address is not None):
                    failures, results = 0, pickle.loads(row["outcomes"])
                    for task, (outcome, picture) in zip(waiting.popleft(), results, strict=True):
                        records = [each | {"image": str(task.photo)} for each in outcome.records]
                        yield save_picture(task, Outcome(task.photo, records, outcome.error), picture)
            except ray.exceptions.RayError as error:
                failures += 1
                if failures > _RETRIES or isinstance(error, ray.exceptions.RayTaskError):
                    raise DetopsError(f"a Ray worker failed: {str(error).strip().splitlines()[-1]}") from None


def _start(ray: Any, job: Job, blocks: Sequence[Sequence[Task]], workers: Workers, *, may_grow: bool) -> Any:
    """Start as many workers as there is room for. Returns a row for each block, in order."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_options.preserve_order = True
    on_gpu, resources = Provider.of(workers.device).uses_cuda, ray.cluster_resources()
    room = int(resources.get("GPU", 0) if on_gpu else resources.get("CPU", 0) // workers.threads)
    if not room and not may_grow:
        raise DetopsError(f"Ray has no room for a worker with {workers.threads} threads on {workers.device}")
    fewest = max(1, min(room, len(blocks)))  # A cluster that scales by itself may add more.
    items = [{"tasks": pickle.dumps([_absolute(task) for task in block])} for block in blocks]
    results = ray.data.from_items(items, override_num_blocks=len(blocks)).map(
        _Worker,
        fn_constructor_args=(
            replace(job, font=job.font and job.font.absolute()),
            replace(workers, model=workers.model.absolute()),
        ),
        compute=ray.data.ActorPoolStrategy(min_size=fewest, max_size=len(blocks) if may_grow else fewest),
        num_cpus=workers.threads,
        num_gpus=int(on_gpu),
        max_restarts=0,
    )
    return results.iter_rows()


class _Worker:
    def __init__(self, job: Job, workers: Workers) -> None:
        self._job = job
        self._detector = Detector(workers.model, device=workers.device, threads=workers.threads)

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        outcomes = [self._job.detect(self._detector, task) for task in pickle.loads(row["tasks"])]
        return {"outcomes": pickle.dumps(outcomes)}


def _absolute(task: Task) -> Task:
    return task._replace(photo=task.photo.absolute())


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    with ExitStack() as stack:
        if address is None:
            stack.enter_context(private_ray_environment())
        import ray  # It reads the environment as it loads.
        import ray.data

        logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # It would log each retry with a traceback.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # See the extra's upper bound.
        settings = {"address": address} if address else {"address": "local", "include_dashboard": False}
        stack.callback(ray.shutdown)
        try:
            with handlers_restored():  # Ray's own handler of SIGTERM would exit in the middle of a write.
                ray.init(**settings, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:  # Ray raises the base class when it times out.
            raise DetopsError(
                f"can't {f'reach Ray at {address}' if address else 'start Ray'}: {error}"
            ) from None
        yield ray


@contextmanager
def private_ray_environment() -> Iterator[None]:
    """Makes a Ray that is started here use loopback only, and contact nobody."""
    with scratch_folder() as home:
        # Without this file Ray asks the clouds' metadata servers where it is, even with statistics off.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": str(home),
            "USERPROFILE": str(home),  # The same, on Windows.
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_raylet_start_wait_time_s": "300",  # A busy machine misses the default.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this is what selects loopback.
        }
        with patch.dict(os.environ, settings):
            yield
