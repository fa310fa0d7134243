"""Making an evaluation env acceptable to SB3's ``EvalCallback``, for a model that trains under ``VecNormalize``."""

from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from sb3_fruitbot.envs.task import TrainingOnlyWrapper, Wrappers


class _Placeholder(VecEnvWrapper):
    """It changes nothing, and stands where the training env has a wrapper that evaluation has not."""

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        return self.venv.step_wait()


def layered_as_in_training(env: VecEnv, wrappers: Wrappers, is_transposed: bool) -> VecEnv:
    """
    The callback walks down both envs in step, and needs a ``VecNormalize`` at the same depth. Rewards stay raw.

    :param env: Made with ``wrappers``, for evaluation
    :param is_transposed: Whether SB3 puts a ``VecTransposeImage`` around the training env
    """
    if not isinstance(env, VecNormalize):
        env = VecNormalize(env, training=False, norm_obs=False, norm_reward=False)
    for part in wrappers.batched:
        if part.is_a(TrainingOnlyWrapper):
            env.venv = _Placeholder(env.venv)
    return _Placeholder(env) if is_transposed else env
