"""Training the planner's model on a rollout."""

import torch as th
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, unwrap_vec_wrapper

from sb3_fruitbot.planner.events import EVENTS, read_events
from sb3_fruitbot.planner.examples import Examples
from sb3_fruitbot.planner.lattice import FRAMES_PER_MOVE
from sb3_fruitbot.planner.policy import PlannerPolicy
from sb3_fruitbot.ppo.base import ProcgenAlgorithm
from sb3_fruitbot.ppo.buffers import observations_by_env
from sb3_fruitbot.ppo.cpu import keep_freed_memory
from sb3_fruitbot.ppo.replay import ReplayStore

# Crashes are the rarest event and the dearest, so a share of each minibatch is drawn from the latest ones.
_REMEMBERED_CRASHES = 8192
_REMEMBERED_SHARE = 1 / 8


def check_planner_env(policy: PlannerPolicy, env: VecEnv) -> None:
    """Refuse an env whose moves or rewards are not what the planner takes them for."""
    config = None
    if env.has_attr("game_config"):
        config = env.get_attr("game_config", 0)[0]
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


class PlannerUpdate(ProcgenAlgorithm):
    """From each frame of a rollout, learn to predict the events of the moves that followed it."""

    policy: PlannerPolicy
    training_state = ("crashes",)

    def setup_training(self) -> None:
        self.crashes = ReplayStore(_REMEMBERED_CRASHES, self.device, Examples)

    def check_can_learn(self) -> None:
        assert self.env is not None
        check_planner_env(self.policy, self.env)

    def train(self) -> None:
        # SB3's own PPO, which borrows this update, has not checked.
        self.check_can_learn()
        keep_freed_memory()
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        examples = self._read_rollout()
        self.crashes.add(examples.before_crashes())

        step = self._make_step(self.policy.optimizer)
        compute_gradients = self._graphed(self._compute_gradients)
        history = []
        for _ in range(self.n_epochs):
            self._n_updates += 1
            for indices in th.randperm(len(examples.frames), device=self.device).split(self.batch_size):
                batch = examples.select(indices)
                if len(self.crashes) > 0:
                    batch = batch.starting_with(self.crashes.sample(int(_REMEMBERED_SHARE * len(indices))))
                losses, gradients = compute_gradients(batch)
                history.append(losses.clone())
                step(losses, gradients)

        means = th.stack(history).mean(dim=0)
        self._check_finite(means)
        for name, loss in zip(EVENTS, means.tolist(), strict=True):
            self.logger.record(f"train/{name}_loss", loss)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def _read_rollout(self) -> Examples:
        buffer = self.rollout_buffer
        outcomes = self.outcomes
        frames = observations_by_env(buffer).unflatten(0, (buffer.n_envs, -1))
        arrays = buffer.actions, outcomes.rewards, outcomes.dones
        moves, rewards, dones = (th.as_tensor(array, device=self.device).transpose(0, 1) for array in arrays)
        events = read_events(rewards, dones)
        return Examples.from_rollout(frames.movedim(2, -1), moves[..., 0].long(), events, dones, self.policy.lattice.n_rows)

    def _compute_gradients(self, batch: Examples) -> tuple[th.Tensor, list[th.Tensor | None]]:
        self.policy.zero_grad()
        logits, on_lattice = self.policy.event_model.along_route(batch.frames, batch.moves)
        counts = (batch.is_known & on_lattice)[:, :, None].float()
        errors = th.nn.functional.binary_cross_entropy_with_logits(logits, batch.events, counts, reduction="none")
        losses = errors.mean(dim=(0, 1))
        losses.sum().backward()
        return losses.detach(), [parameter.grad for parameter in self.policy.parameters()]


class PlannerPPO(PlannerUpdate, PPO):  # type: ignore[misc]
    """The algorithm that trains a ``PlannerPolicy``. It collects rollouts as ``PPO`` does, and takes its arguments."""
