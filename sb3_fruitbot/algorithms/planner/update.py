"""Training the planner's model on a rollout."""

from typing import Any

import torch as th
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, unwrap_vec_wrapper

from sb3_fruitbot.algorithms.buffers import rollout_dones
from sb3_fruitbot.algorithms.memory import keep_freed_memory
from sb3_fruitbot.algorithms.optimizers import Muon, orthogonalize_all
from sb3_fruitbot.algorithms.planner.events import EVENTS, read_events
from sb3_fruitbot.algorithms.planner.examples import Examples
from sb3_fruitbot.algorithms.planner.lattice import FRAMES_PER_MOVE
from sb3_fruitbot.algorithms.planner.policy_base import PlannerPolicyBase
from sb3_fruitbot.algorithms.update import apply_gradients, check_finite

_REMEMBERED_SHARE = 1 / 8


def check_planner_env(policy: PlannerPolicyBase, env: VecEnv) -> None:
    """Refuse an env whose moves or rewards are not what the planner takes them for."""
    config = env.get_attr("game_config", 0)[0] if env.has_attr("game_config") else None
    if config is None or config.game != "fruitbot":
        raise ValueError("The planner plays only FruitBot")
    if config.distribution_mode != policy.lattice.distribution_mode:
        raise ValueError(
            f"The planner's distribution_mode is {policy.lattice.distribution_mode}, and the game's is "
            f"{config.distribution_mode}. The preset best is for easy mode, and hard for hard mode"
        )
    holds = range(1, policy.event_model.reach + 1)
    needed = [*(f"left x{n}" for n in reversed(holds)), f"stay x{FRAMES_PER_MOVE}", *(f"right x{n}" for n in holds)]
    names = list(env.get_attr("action_names", 0)[0])
    # In hard mode, the middle move fires where it would otherwise stay.
    if [name.replace("D x", "stay x") for name in names] != needed:
        raise ValueError(f"The planner needs VecTimedActions with the moves {', '.join(needed)}, not {', '.join(names)}")
    if getattr(env, "changes_rewards", False) or unwrap_vec_wrapper(env, VecNormalize):
        raise ValueError("The planner reads events from the game's own rewards, so it takes no VecCrashPenalty or normalize")


class PlannerUpdate:
    """The method that replaces ``train()``, in a subclass of ``PPO``."""

    def train(self: Any) -> None:
        """From each frame, predict the events of the moves that followed it."""
        policy = self.policy
        check_planner_env(policy, self.env)
        keep_freed_memory()
        policy.set_training_mode(True)
        self._update_learning_rate(policy.optimizer)
        examples = _read_rollout(self)
        policy.crash_memory.add(examples)

        if isinstance(policy.optimizer, Muon):
            policy.optimizer.orthogonalize_all = policy.graphed(orthogonalize_all)
        compute_gradients = policy.graphed(self._compute_gradients)
        history = []
        for _ in range(self.n_epochs):
            self._n_updates += 1
            for indices in th.randperm(len(examples.frames), device=self.device).split(self.batch_size):
                batch = policy.crash_memory.mix_into(examples.select(indices), int(_REMEMBERED_SHARE * len(indices)))
                losses, gradients = compute_gradients(batch)
                history.append(losses.clone())
                apply_gradients(self, gradients, losses)
        check_finite(means := th.stack(history).mean(dim=0), self)
        for name, loss in zip(EVENTS, means.tolist(), strict=True):
            self.logger.record(f"train/{name}_loss", loss)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def _compute_gradients(self: Any, batch: Examples) -> tuple[th.Tensor, list[Any]]:
        self.policy.zero_grad()
        losses = _event_losses(self.policy, batch)
        losses.sum().backward()
        return losses.detach(), [parameter.grad for parameter in self.policy.parameters()]


def _read_rollout(model: Any) -> Examples:
    buffer = model.rollout_buffer
    arrays = buffer.observations, buffer.actions, buffer.rewards, rollout_dones(model)
    frames, moves, rewards, dones = (th.as_tensor(array, device=model.device).transpose(0, 1) for array in arrays)
    events = read_events(rewards, dones)
    return Examples.from_rollout(frames.movedim(2, -1), moves[..., 0].long(), events, dones, model.policy.lattice.n_rows)


def _event_losses(policy: PlannerPolicyBase, batch: Examples) -> th.Tensor:
    frames, moves, events, is_known = batch
    logits, on_lattice = policy.event_model.along_route(frames, moves)
    counts = (is_known & on_lattice)[:, :, None].float()
    return th.nn.functional.binary_cross_entropy_with_logits(logits, events, counts, reduction="none").mean(dim=(0, 1))
