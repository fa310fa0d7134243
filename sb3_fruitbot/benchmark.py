"""The measurements of ``sb3-fruitbot bench``. Its method is in docs/results.md."""

import multiprocessing
import platform
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypedDict, TypeVar, cast
from unittest import mock

import numpy as np
import psutil
import rl_zoo3
import torch as th
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import get_device
from torch import nn

from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.envs.procgen.engines import engine_version
from sb3_fruitbot.envs.procgen.vec_env import make_procgen_vec_env
from sb3_fruitbot.envs.task import count_frames
from sb3_fruitbot.ppo.device_stack import DeviceFrameStack
from sb3_fruitbot.ppo.frame_store import FrameStore
from sb3_fruitbot.ppo.ppo import ProcgenPPO
from sb3_fruitbot.ppo.predictions import PredictLastAction
from sb3_fruitbot.runs.models import make_model
from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.settings.yaml_files import read_yaml

_FAST_RECIPES = {
    "default": "ppo",
    "default_lstm": "ppo_lstm",
    "best": "best",
    "general": "general",
}
#: Ends the name of a row that has a fast recipe's loop without its network.
_LOOP = "_loop"
_ATARI_GAME = "BreakoutNoFrameskip-v4"
_FAST_RECIPE_ROLLOUTS = 20
_ATARI_ROLLOUTS = 8
#: On a GPU, a single rollout is too short to time.
_IMPALA_ROLLOUTS_ON_GPU = 16
_GPU_WARM_UP_ROLLOUTS = 4
_GAME_FRAMES = 100_000
_Result = TypeVar("_Result")


class Timing(TypedDict):
    """The figures of one row. ``time_shares`` divides its time among the game, inference, the update and all else."""

    frames: int
    seconds: float
    frames_per_second: float
    time_shares: dict[str, float]
    peak_memory_mib: float


class _PlainResidual(nn.Sequential):
    def __init__(self, depth: int) -> None:
        super().__init__(nn.ReLU(), nn.Conv2d(depth, depth, 3, padding=1), nn.ReLU(), nn.Conv2d(depth, depth, 3, padding=1))

    def forward(self, images: th.Tensor) -> th.Tensor:
        return images + super().forward(images)


class PlainImpalaCNN(BaseFeaturesExtractor):
    """IMPALA 16/32/32 as it is usually written, with no attention to memory layout. The baseline of the benchmark."""

    def __init__(self, observation_space: spaces.Box) -> None:
        super().__init__(observation_space, 256)
        layers: list[nn.Module] = []
        for channels, depth in ((3, 16), (16, 32), (32, 32)):
            layers += [
                nn.Conv2d(channels, depth, 3, padding=1),
                nn.MaxPool2d(3, 2, 1),
                _PlainResidual(depth),
                _PlainResidual(depth),
            ]
        self.network = nn.Sequential(*layers, nn.ReLU(), nn.Flatten(), nn.Linear(32 * 8 * 8, 256), nn.ReLU())

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return self.network(observations)


def _do_nothing(*_: object) -> None:
    """Stands for work that a device would do."""


class _WithoutNetwork(ProcgenPPO):
    """Collects rollouts and prepares their samples, and does nothing that a device would. No device can be faster."""

    def _setup_model(self) -> None:
        super()._setup_model()
        zeros = th.zeros(self.n_envs, 1)
        n_actions = int(cast(spaces.Discrete, self.action_space).n)
        self.policy.forward = lambda _: (th.randint(n_actions, (self.n_envs,)), zeros, zeros[:, 0])  # type: ignore[method-assign, misc, assignment]
        self.policy.predict_values = lambda observations: zeros[: len(observations)]  # type: ignore[method-assign, assignment]

    def collect_rollouts(self, *args: Any, **kwargs: Any) -> bool:
        with mock.patch.object(DeviceFrameStack, "_push", _do_nothing), mock.patch.object(FrameStore, "put", _do_nothing):
            return super().collect_rollouts(*args, **kwargs)

    def rollout_features(self) -> np.ndarray:
        return np.zeros((self.n_steps, self.n_envs, self.policy.features_dim), np.float32)

    def phases(self) -> list[Callable[[], None]]:
        return []


class _TimesActing(BaseCallback):
    """A CUDA graph stands in for the policy's ``forward`` only while a rollout is collected, so it is timed there."""

    def __init__(self, seconds: dict[str, float]) -> None:
        super().__init__()
        self._seconds = seconds
        self._undo = ExitStack()

    def _on_rollout_start(self) -> None:
        policy = self.model.policy
        self._undo.enter_context(replaced(policy, "forward", _timed(policy.forward, self._seconds, "inference")))

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        self._undo.close()


def describe_machine(device: str) -> dict[str, str | int]:
    chosen = get_device(device)
    device_name = str(chosen)
    if chosen.type == "cuda":
        device_name = th.cuda.get_device_name(chosen)
    return {
        "device": device_name,
        "threads": th.get_num_threads(),
        "cpu": f"{platform.machine()} {th.backends.cpu.get_cpu_capability()}",
        "torch": th.__version__,
        "engine": engine_version(None),
    }


def measure_in_fresh_process(name: str, batch_size: int, device: str) -> Timing:
    """Time one row of the benchmark. It gets a process of its own, so that the peak memory is its own too."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        if name == "game":
            return pool.submit(_measure_game).result()
        return pool.submit(_measure, name, batch_size, device).result()


def _measure_game() -> Timing:
    """The limit of any recipe: FruitBot alone, on random keys, in a batch like the default recipe's."""
    env = make_procgen_vec_env(n_envs=128, seed=0)
    generator = np.random.default_rng(0)
    env.reset()
    seconds: dict[str, float] = defaultdict(float)
    step = _timed(env.step, seconds, "game")
    while count_frames(env) < _GAME_FRAMES:
        step(generator.integers(15, size=(env.num_envs, 4)))
    return _row(count_frames(env), seconds["game"], seconds)


def _choose_row(name: str, batch_size: int) -> RunSpec:
    """The settings of a row: a fast recipe as it is, or an IMPALA network on our stack or on the stock one."""
    is_recurrent = "lstm" in name
    algo = "ppo_lstm" if is_recurrent else "ppo"
    if name.endswith(_LOOP):
        return choose_spec("fruitbot", _FAST_RECIPES[name.removesuffix(_LOOP)], _WithoutNetwork)
    if name == "general_atari":
        return choose_spec(_ATARI_GAME, "general")
    if name == "stock_atari":
        zoos_entries = read_yaml(Path(rl_zoo3.__file__).parent / "hyperparams" / "ppo.yml")
        return choose_spec(_ATARI_GAME, zoos_entries["atari"], overrides={"rollout_buffer_class": RolloutBuffer})
    if name in _FAST_RECIPES:
        return choose_spec("fruitbot", _FAST_RECIPES[name], algo, overrides={})

    # A rollout of one full minibatch does the same work per frame as the paper's rollout of eight.
    changes: dict[str, object] = {"batch_size": batch_size, "n_steps": batch_size // 64}
    if name.endswith("bfloat16"):
        changes["policy_kwargs.mixed_precision"] = True
    if name.startswith("stock"):
        changes["policy_kwargs"] = {"features_extractor_class": PlainImpalaCNN, "net_arch": []}
        if is_recurrent:
            changes["policy"] = "CnnLstmPolicy"
        else:
            changes["policy"] = "CnnPolicy"
            changes["rollout_buffer_class"] = RolloutBuffer
    preset = "impala_lstm" if is_recurrent else "paper"
    return choose_spec("fruitbot", preset, algo, overrides=changes)


def _measure(name: str, batch_size: int, device: str) -> Timing:
    if name.endswith(_LOOP):
        device = "cpu"
    on_gpu = get_device(device).type != "cpu"
    if name.removesuffix(_LOOP) in _FAST_RECIPES:
        n_rollouts = _FAST_RECIPE_ROLLOUTS
    elif name.endswith("atari"):
        n_rollouts = _ATARI_ROLLOUTS
    elif on_gpu:
        n_rollouts = _IMPALA_ROLLOUTS_ON_GPU
    else:
        n_rollouts = 1
    model: Any = make_model(_choose_row(name, batch_size), seed=0, device=device)

    # The locator's warm-up, loading the game's images and choosing kernels happen once, so they are kept out of the timing.
    for module in model.policy.modules():
        if isinstance(module, PredictLastAction):
            module.warm_up = 0
    model.predict(model.env.reset())
    if on_gpu:
        # The optimiser's step goes into a graph from the second rollout on.
        model.learn(_GPU_WARM_UP_ROLLOUTS * model.n_envs * model.n_steps)
    frames_before = count_frames(model.env)
    seconds: dict[str, float] = defaultdict(float)
    model.env.step = _timed(model.env.step, seconds, "game")
    model.policy.predict_values = _timed(model.policy.predict_values, seconds, "inference")
    model.train = _timed(model.train, seconds, "update")
    _timed(model.learn, seconds, "all")(n_rollouts * model.n_envs * model.n_steps, _TimesActing(seconds))
    return _row(count_frames(model.env) - frames_before, seconds["all"], seconds)


def _row(frames: int, total: float, seconds: Mapping[str, float]) -> Timing:
    shares = {part: seconds[part] / total for part in ("game", "inference", "update")}
    return {
        "frames": frames,
        "seconds": total,
        "frames_per_second": frames / total,
        "time_shares": {**shares, "other": 1 - sum(shares.values())},
        "peak_memory_mib": _peak_memory_bytes() / 2**20,
    }


def _timed(function: Callable[..., _Result], seconds: dict[str, float], name: str) -> Callable[..., _Result]:
    """Wrap ``function``, so that each call adds its time to ``seconds[name]``."""

    def timed(*args: object) -> _Result:
        started = time.perf_counter()
        result = function(*args)
        if th.cuda.is_initialized():
            th.cuda.synchronize()
        seconds[name] += time.perf_counter() - started
        return result

    return timed


def _peak_memory_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # macOS counts bytes, and Linux KiB.
    return peak if sys.platform == "darwin" else peak * 1024
