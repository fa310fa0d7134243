"""Several Procgen games as the task of one agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn

from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from sb3_fruitbot.common.checks import check_choice
from sb3_fruitbot.common.lookup import as_list
from sb3_fruitbot.envs.levels import FIRST_TEST_LEVEL, Levels, Split
from sb3_fruitbot.envs.procgen.games import GAMES, games_named
from sb3_fruitbot.envs.procgen.many_envs import ManyGamesVecEnv
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.envs.procgen.vec_env import MONITOR_KEYS
from sb3_fruitbot.envs.task import Interface, Task, Wrappers

#: The option that lists the games that are scored, and never trained or validated on.
HELD_OUT_OPTION = "test_games"


@dataclass(frozen=True)
class ManyGamesTask(Task):
    """It makes the env to train in. All that is played or scored is one of its games, from :meth:`on`."""

    first_test_level: int = FIRST_TEST_LEVEL
    unit = "level"
    logged_metrics: ClassVar[Mapping[str, str]] = ProcgenTask.logged_metrics

    @classmethod
    def parse(cls, game: str, options: dict[str, Any], wrappers: Wrappers, first_test_level: int) -> "ManyGamesTask":
        games = [check_choice("game", name, GAMES) for name in games_named(game)]
        if len(set(games)) < len(games):
            raise ValueError(f"{game} names a game twice")
        named = [name for item in as_list(options.pop(HELD_OUT_OPTION, None)) for name in games_named(str(item))]
        held_out = list(dict.fromkeys(check_choice(f"game of {HELD_OUT_OPTION}", name, GAMES) for name in named))
        if set(games) <= set(held_out):
            raise ValueError(f"{HELD_OUT_OPTION} leaves none of {game} to train on")
        if wrappers.single:
            raise ValueError("Several games are one batched env, so their wrappers go under vec_env_wrapper, not env_wrapper")
        first = ProcgenTask.parse(games[0], options, wrappers)
        if first.normalize(0.0) is None:
            raise ValueError(f"Several games are compared by normalised scores, which {first.distribution_mode} mode lacks")
        if held_out:
            first.options[HELD_OUT_OPTION] = held_out
        return cls(game, first.options, replace(first.levels, game=game), wrappers, first_test_level)

    @property
    def held_out_games(self) -> list[str]:
        return list(self.options.get(HELD_OUT_OPTION, ()))

    @property
    def games(self) -> list[str]:
        """Those that it trains on."""
        return [game for game in games_named(self.game) if game not in self.held_out_games]

    def on(self, game: str) -> ProcgenTask:
        """Any one game, with the same options and wrappers."""
        options = {key: value for key, value in self.options.items() if key != HELD_OUT_OPTION}
        return ProcgenTask.parse(game, options, self.wrappers, self.first_test_level)

    @property
    def _first(self) -> ProcgenTask:
        return self.on(self.games[0])

    @property
    def distribution_mode(self) -> str:
        return self._first.distribution_mode

    @property
    def engine_version(self) -> str:
        return self._first.engine_version

    @property
    def trained_levels(self) -> list[Levels]:
        return [self.on(game).levels for game in self.games]

    def describe_training(self) -> str:
        description = f"{self._first.describe_training()} of {', '.join(self.games)}"
        if self.held_out_games:
            description += f" ({', '.join(self.held_out_games)} held out)"
        return description

    def for_evaluation(self, distribution_mode: str | None = None, stages: Sequence[str] | None = None) -> Task:
        return self._with_options_of(self._first.for_evaluation(distribution_mode, stages))

    def changed(self, game: str | None, visuals: Mapping[str, bool]) -> Task:
        if game is not None:
            return self._first.changed(game, visuals)
        return self._with_options_of(self._first.changed(None, visuals))

    def check_held_out(self, seen: Sequence[Levels]) -> None:
        if games := [game for game in self.held_out_games if any(levels.game in (game, None) for levels in seen)]:
            raise ValueError(
                f"The model or its teachers have seen {', '.join(games)}, so that cannot be one of {HELD_OUT_OPTION}"
            )

    def split(self, seen: Sequence[Levels]) -> Split:
        """That of its first game."""
        return self._first.split(seen)

    def count_tests(self, planned: int | None, frames: int | None) -> int:
        """On each game."""
        return self._first.count_tests(planned, frames and frames // len(self.games))

    def make_env(
        self,
        n_envs: int,
        seed: int | None,
        training: bool,
        monitor_file: str | None = None,
        render_mode: str | None = None,
        vec_env_class: Any = DummyVecEnv,
    ) -> VecEnv:
        configs = [self.on(game).config for game in self.games]
        env = ManyGamesVecEnv(configs, {"game": self.game, "env_kwargs": self.options}, n_envs, seed, render_mode)
        return self.wrappers.wrap_batch(VecMonitor(env, monitor_file, (*MONITOR_KEYS, "game")), training)

    def _probe(self) -> Interface:
        return self._first.interface

    def _with_options_of(self, task: Task) -> Task:
        return self.parse(
            self.game, task.env_kwargs | {HELD_OUT_OPTION: self.held_out_games}, task.wrappers, self.first_test_level
        )

    def ask_for_one_game(self, *_: object, **__: object) -> NoReturn:
        raise ValueError(f"This model plays several games. Choose one with --on-game or on_game, such as {self.games[0]}")

    final_tests = requested = label = make_level_envs = read_episode = statistics = replay = ask_for_one_game
