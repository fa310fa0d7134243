"""Sharing out cores and GPUs among a sweep's runs."""

import importlib.util
import itertools
import os
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import psutil
import torch as th

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.sweeps import JobOptions
from sb3_fruitbot.sweeps.local import LocalRun
from sb3_fruitbot.sweeps.schedule import Slot

#: Where the GPU's memory cannot be asked for, as on a cluster.
_RUNS_PER_UNKNOWN_GPU = 4
_HOST_BYTES_OF_A_RUN = 3 * 2**30
#: For the activations of each sample in a minibatch.
_GPU_BYTES_OF_A_SAMPLE = 3 * 2**20
_BYTES_OF_AN_OBSERVATION = 2**16
#: The engine gains a quarter from 8 threads to 16.
_MAX_HELPFUL_THREADS = 16


def make_slots(
    options: JobOptions, workers: int | None, runs_per_gpu: int | None, ray_address: str | None, runs: Collection[RunRecord]
) -> list[Slot]:
    """A slot for each run that may train at the same time. The arguments are the flags of ``sb3-fruitbot sweep``."""
    if runs_per_gpu is not None:
        check_integer("--runs-per-gpu", runs_per_gpu, 1, 64)
    if ray_address:
        count = len(runs) if workers is None else check_integer("--workers", workers, 1)
        return _cluster_slots(options, count, runs_per_gpu, ray_address)

    devices = _list_devices(options.device)
    n_cores = count_cores()
    capacity = n_cores // check_integer("--threads", options.n_threads, 1, n_cores)
    if devices != ["cpu"]:
        capacity = min(capacity, len(devices) * (runs_per_gpu or _count_runs_that_fit(devices, runs)))
    count = capacity if workers is None else check_integer("--workers", workers, 1, capacity)
    if devices != ["cpu"] and options.threads is None:
        # With the network on a GPU, a run waits mostly for its games, which spare cores speed up.
        options = replace(options, threads=min(n_cores // max(1, min(count, len(runs))), _MAX_HELPFUL_THREADS))
    slot_devices = itertools.islice(itertools.cycle(devices), count)
    return [partial(LocalRun, options=replace(options, device=name)) for name in slot_devices]


def _cluster_slots(options: JobOptions, count: int, runs_per_gpu: int | None, address: str) -> list[Slot]:
    if importlib.util.find_spec("ray") is None:
        raise ImportError("--ray-address needs the ray extra. In a clone of sb3-fruitbot: pip install '.[ray]'")
    from sb3_fruitbot.sweeps.cluster import ClusterRun, connect

    has_gpus = connect(address, check_integer("--threads", options.n_threads, 1), options.device)
    return [partial(ClusterRun, options=options, gpu_share=has_gpus / (runs_per_gpu or _RUNS_PER_UNKNOWN_GPU))] * count


def _count_runs_that_fit(devices: list[str], runs: Collection[RunRecord]) -> int:
    """For each GPU, by the memory that is free now, on the cards and on the host."""
    if not runs or not devices[0].startswith("cuda"):
        return _RUNS_PER_UNKNOWN_GPU
    on_gpu = min(th.cuda.mem_get_info(device)[0] for device in devices) // max(map(_gpu_bytes, runs))
    on_host = psutil.virtual_memory().available // _HOST_BYTES_OF_A_RUN // len(devices)
    return max(1, min(on_gpu, on_host))


def _gpu_bytes(run: RunRecord) -> int:
    """A generous estimate: ``general`` takes 1.3 GB, and is allowed 2."""
    settings = run.hyperparams
    rollout = settings.get("n_envs", 1) * settings.get("n_steps", 0)
    return 2**30 + _GPU_BYTES_OF_A_SAMPLE * settings.get("batch_size", rollout) + _BYTES_OF_AN_OBSERVATION * rollout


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
