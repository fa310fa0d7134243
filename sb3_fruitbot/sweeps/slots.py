"""Sharing out cores and GPUs among a sweep's runs."""

import importlib.util
import itertools
import os
from dataclasses import replace
from functools import partial

import psutil
import torch as th

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.sweeps import JobOptions
from sb3_fruitbot.sweeps.local import LocalRun
from sb3_fruitbot.sweeps.schedule import Slot


def make_slots(
    options: JobOptions, workers: int | None, runs_per_gpu: int, ray_address: str | None, n_runs: int
) -> list[Slot]:
    """A slot for each run that may train at the same time. The arguments are the flags of ``sb3-fruitbot sweep``."""
    check_integer("--runs-per-gpu", runs_per_gpu, 1, 64)
    if ray_address:
        if importlib.util.find_spec("ray") is None:
            raise ImportError("--ray-address needs the ray extra. In a clone of sb3-fruitbot: pip install '.[ray]'")
        from sb3_fruitbot.sweeps.cluster import ClusterRun, connect

        count = n_runs
        if workers is not None:
            count = check_integer("--workers", workers, 1)
        has_gpus = connect(ray_address, check_integer("--threads", options.threads, 1), options.device)
        return [partial(ClusterRun, options=options, gpu_share=has_gpus / runs_per_gpu)] * count

    devices = _list_devices(options.device)
    capacity = count_cores() // check_integer("--threads", options.threads, 1, count_cores())
    if devices != ["cpu"]:
        capacity = min(capacity, runs_per_gpu * len(devices))
    count = capacity
    if workers is not None:
        count = check_integer("--workers", workers, 1, capacity)
    slot_devices = itertools.islice(itertools.cycle(devices), count)
    return [partial(LocalRun, options=replace(options, device=name)) for name in slot_devices]


def count_cores() -> int:
    """The cores that this process may run on."""
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):
        return len(process.cpu_affinity())
    return os.cpu_count() or 1


def _list_devices(device: str) -> list[str]:
    n_gpus = th.cuda.device_count()
    if device.startswith("cuda") and int(device.partition(":")[2] or 0) >= n_gpus:
        raise ValueError(f"There is no device {device}: torch finds {n_gpus} GPUs")
    if device in ("auto", "cuda"):
        return [f"cuda:{index}" for index in range(n_gpus)] or ["cpu"]
    return [device]
