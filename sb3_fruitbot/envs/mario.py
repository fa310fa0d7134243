"""Super Mario Bros, from either generation of ``gym-super-mario-bros``."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import gymnasium as gym

from sb3_fruitbot.common.checks import check_choice
from sb3_fruitbot.envs.catalog import make_game
from sb3_fruitbot.envs.gym_task import GymTask
from sb3_fruitbot.envs.levels import Levels, Split
from sb3_fruitbot.envs.task import Task, Wrappers
from sb3_fruitbot.envs.wrappers import StageRotation

_MOVES = {"right_only": "RIGHT_ONLY", "simple": "SIMPLE_MOVEMENT", "complex": "COMPLEX_MOVEMENT"}


@dataclass(frozen=True)
class MarioTask(GymTask):
    """Its ``test_stages`` are kept out of training, and only those are called unseen."""

    logged_metrics: ClassVar[Mapping[str, str]] = {"x_pos": "x_pos_mean", "flag_get": "flag_get_mean"}

    @classmethod
    def parse(cls, game: str, options: dict[str, Any], wrappers: Wrappers, maker: Any = None) -> GymTask:
        options["stages"] = check_stages("stages", options["stages"])
        if held_out := options.pop("test_stages", None):
            options["test_stages"] = check_stages("test_stages", held_out)
            if shared := set(options["test_stages"]) & set(options["stages"]):
                raise ValueError(f"test_stages are kept out of training, but stages has {', '.join(sorted(shared))} too")
        return super().parse(game, options, wrappers)

    @property
    def stages(self) -> list[str]:
        return list(self.options["stages"])

    @property
    def test_stages(self) -> list[str]:
        return list(self.options.get("test_stages", ()))

    @property
    def trained_levels(self) -> list[Levels]:
        return [replace(self.levels, mode=stage) for stage in self.stages]

    def describe(self) -> str:
        return f"{super().describe()} of {', '.join(self.stages)}"

    def for_evaluation(self, distribution_mode: str | None = None, stages: Sequence[str] | None = None) -> Task:
        super().for_evaluation(distribution_mode)
        if stages is None:
            return self
        return self._on_stages(check_stages("stages", stages))

    def final_tests(self, split: Split) -> Mapping[str, Task]:
        if not self.test_stages:
            return {"test": self}
        return {"training": self, "unseen": self._on_stages(self.test_stages)}

    def check_held_out(self, seen: Sequence[Levels]) -> None:
        if stages := self._seen_among(self.test_stages, seen):
            raise ValueError(f"The model to continue was trained on {', '.join(stages)}, so that is no test stage")

    def label(self, seen: Sequence[Levels]) -> tuple[str, list[str]]:
        if stages := self._seen_among(self.stages, seen):
            return "requested", [f"The model was trained on {', '.join(stages)}."]
        return "unseen", []

    def _seen_among(self, stages: Sequence[str], seen: Sequence[Levels]) -> list[str]:
        seen_stages = {levels.mode for levels in seen if levels.game == self.game}
        return [stage for stage in stages if stage in seen_stages]

    def _on_stages(self, stages: list[str]) -> Task:
        return replace(self, options={**self.options, "stages": stages, "test_stages": []})

    def _make_game(self, **render_mode: str) -> gym.Env[Any, Any]:
        options = {key: value for key, value in self.options.items() if key != "test_stages"}
        return make_game(self.game, **options, **render_mode)


def make_mario(
    stages: Sequence[str] = ("1-1",), moves: str = "right_only", render_mode: str | None = None
) -> gym.Env[Any, Any]:
    """
    An episode is one life on one stage.

    :param stages: Played in turn
    :param moves: ``right_only``, ``simple`` or ``complex``
    """
    moves = check_choice("moves", moves, _MOVES)
    first, *others = (partial(_make_stage, stage, moves, render_mode) for stage in check_stages("stages", stages))
    return StageRotation(first(), others)


def check_stages(what: str, stages: Any) -> list[str]:
    if isinstance(stages, str):
        stages = [stages]
    if not stages or not isinstance(stages, Sequence) or not all(re.fullmatch("[1-8]-[1-4]", str(stage)) for stage in stages):
        raise ValueError(f"{what} must list stages from '1-1' to '8-4', not {stages!r}")
    return list(stages)


def _make_stage(stage: str, moves: str, render_mode: str | None) -> gym.Env[Any, Any]:
    from gym_super_mario_bros import SuperMarioBrosEnv, actions
    from nes_py.wrappers import JoypadSpace

    game = SuperMarioBrosEnv(target=tuple(map(int, stage.split("-"))))
    env = JoypadSpace(game, getattr(actions, _MOVES[moves]))
    if isinstance(env, gym.Env):
        game.render_mode = render_mode
    else:
        # Before Python 3.13 there is only release 7, which is written for the old gym.
        from shimmy import GymV21CompatibilityV0

        env = GymV21CompatibilityV0(env=env, render_mode=render_mode)
        env.metadata = {"render_modes": ["rgb_array"], "render_fps": 60}
    # The emulator draws every frame into one array.
    return gym.wrappers.TransformObservation(env, lambda screen: screen.copy(), None)
