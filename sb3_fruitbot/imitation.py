"""An objective that teaches an agent to choose as saved agents would."""

import os
from collections.abc import Mapping

import numpy as np
import torch as th
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from sb3_fruitbot.envs.batched import envs_by_game
from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.evaluation.trained_model import restore_for_play
from sb3_fruitbot.networks.player_centered import noting_locations
from sb3_fruitbot.ppo.batch import Batch
from sb3_fruitbot.ppo.buffers import observations_by_env
from sb3_fruitbot.ppo.cpu import uses_bfloat16
from sb3_fruitbot.ppo.look_ahead import count_actions
from sb3_fruitbot.ppo.objectives import Objective, PolicyOutput, categorical_divergence
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.ppo.update import PPOUpdate
from sb3_fruitbot.storage.history import note_levels
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.storage.shipped import shipped_name

_SAMPLES_AT_ONCE = 256
_PLACE_WEIGHT = 0.1
#: torch's cross-entropy leaves out samples of this class.
_NO_PLACE = -100


class ImitateAgents(Objective):
    """
    On the frames that the agent itself reaches, choose as that game's teacher would (after Ross et al. 2011,
    https://arxiv.org/abs/1011.0686). Where both find the character, it also learns where the teacher looks.
    The teachers are needed only to train, and the model counts their frames and levels as its own.

    :param teachers: A model, in which ``{game}`` stands for each game's name, or a model for each game by its name.
        They must have the agent's own observations and actions, and no LSTM.
    :param weight: Multiplies its terms in the loss
    """

    def __init__(
        self, teachers: str | os.PathLike[str] | Mapping[str, str] = "pretrained-{game}", weight: float = 3.0
    ) -> None:
        super().__init__(weight)
        self.teachers = teachers
        self._opened: dict[str, tuple[ActorCriticPolicy, RunRecord]] = {}

    def setup(self, policy: ProcgenPolicyBase) -> None:
        count_actions(self, policy)

    def add_teachers_to(self, record: RunRecord, task: Task) -> RunRecord:
        """The record of a run on ``task``, with each teacher that it does not list yet. One that does not suit is refused."""
        for game in task.games if isinstance(task, ManyGamesTask) else [task.game]:
            file = self._file_of(game)
            teacher = _record_of(file)
            _check_plays_alike(file, teacher, task)
            task.check_held_out(teacher.trained_levels)
            if all(known["sha256"] != file.sha256 for known in record.teachers):
                name = shipped_name(file.path) or file.path.name
                record = record.changed(
                    teachers=[*record.teachers, {"game": game, "name": name, "sha256": file.sha256, "frames": teacher.frames}],
                    earlier_levels=list(dict.fromkeys([*record.earlier_levels, *teacher.trained_levels])),
                    frames=record.frames + teacher.frames,
                )
        return record

    def targets(self, model: PPOUpdate) -> dict[str, np.ndarray]:
        assert model.env is not None
        by_env = observations_by_env(model.rollout_buffer).unflatten(0, (model.n_envs, -1))
        is_mixed = uses_bfloat16(model.policy.mixed_precision, model.device)
        grid = getattr(model.policy.pi_features_extractor, "grid", None)
        answers = []
        for game, block in envs_by_game(model.env).items():
            teacher = self._teacher_of(game or _only_game(model.env), model)
            answers += [
                _ask(teacher, frames, is_mixed, grid) for frames in by_env[block].flatten(0, 1).split(_SAMPLES_AT_ONCE)
            ]
        log_probs, places = (
            th.cat(parts).unflatten(0, by_env.shape[:2]).transpose(0, 1) for parts in zip(*answers, strict=True)
        )
        return {"teacher_log_probs": log_probs.cpu().numpy(), "teacher_place": places.cpu().numpy()}

    def forward(self, policy: ProcgenPolicyBase, batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        terms = {"imitation_loss": categorical_divergence(batch.targets["teacher_log_probs"], output.distribution.logits)}
        if output.location is not None:
            places = batch.targets["teacher_place"]
            errors = nn.functional.nll_loss(output.location.log_probs, places, ignore_index=_NO_PLACE, reduction="none")
            terms["teacher_place_loss"] = _PLACE_WEIGHT * errors
        return terms

    def _file_of(self, game: str) -> ModelFile:
        if not isinstance(self.teachers, Mapping):
            return ModelFile.open(os.fspath(self.teachers).replace("{game}", game))
        if game not in self.teachers:
            raise ValueError(f"ImitateAgents has teachers for {', '.join(self.teachers)}, and none for {game}")
        return ModelFile.open(self.teachers[game])

    def _teacher_of(self, game: str, model: PPOUpdate) -> ActorCriticPolicy:
        if game not in self._opened:
            file = self._file_of(game)
            if file.spaces != (model.observation_space, model.action_space):
                raise ValueError(f"The teacher {file.path} has other observations or actions than the agent")
            policy = file.load_policy(str(model.device)).eval()
            assert isinstance(policy, ActorCriticPolicy)
            self._opened[game] = policy, _record_of(file)
        policy, record = self._opened[game]
        note_levels(model, record.trained_levels)
        return policy


@th.no_grad()
def _ask(teacher: ActorCriticPolicy, frames: th.Tensor, is_mixed: bool, grid: object) -> tuple[th.Tensor, th.Tensor]:
    """The teacher's log probabilities, and the cell in which it finds the character if its grid is the agent's."""
    with th.autocast(frames.device.type, th.bfloat16, is_mixed), noting_locations(teacher.pi_features_extractor) as locations:
        log_probs = teacher.get_distribution(frames).distribution.logits  # type: ignore[union-attr]
    places = th.full((len(frames),), _NO_PLACE, device=frames.device)
    if locations and teacher.pi_features_extractor.grid == grid:
        places = locations[0].cell
    return log_probs.float().log_softmax(dim=1), places


def _only_game(env: VecEnv) -> str:
    return env.get_attr("game_config", 0)[0].game if env.has_attr("game_config") else ""


def _record_of(file: ModelFile) -> RunRecord:
    if file.info.run is None:
        raise ValueError(f"The teacher {file.path} does not record its training, so no level could be called unseen after it")
    return file.info.run


def _check_plays_alike(file: ModelFile, teacher: RunRecord, task: Task) -> None:
    theirs = restore_for_play(teacher, file.origin, with_players=False).task.interface
    ours = task.interface
    if (theirs.observation_space, theirs.action_space, list(theirs.action_names)) != (
        ours.observation_space,
        ours.action_space,
        list(ours.action_names),
    ):
        raise ValueError(f"The teacher {file.path} has other observations or actions than the agent")
    if not issubclass(file.algorithm, PPO | A2C) or teacher.observation_statistics:
        raise ValueError(f"The teacher {file.path} must be an actor-critic with no LSTM and no normalised observations")
