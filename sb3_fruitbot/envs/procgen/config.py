"""A checked description of a game. The engines abort the process on bad settings, so none may reach them."""

from dataclasses import dataclass, field
from typing import Any

from sb3_fruitbot.common.checks import check_boolean, check_choice, check_integer, check_keys
from sb3_fruitbot.envs.levels import N_LEVELS, Levels
from sb3_fruitbot.envs.procgen.games import GAMES, MIRRORED_ACTIONS

VISUAL_OPTIONS = (
    "center_agent",
    "paint_vel_info",
    "restrict_themes",
    "use_backgrounds",
    "use_generated_assets",
    "use_monochrome_assets",
)
ENGINES = ("envpool", "procgen")
#: The official package's other options, each with the one value that it may have here, and why.
_FIXED_OPTIONS = {
    "use_sequential_levels": (False, "an episode would run on into levels outside its range, so none could be called unseen"),
    "rand_seed": (None, "pass seed instead"),
    "num_threads": (4, "the games use as many threads as torch does; see torch.set_num_threads"),
    "render": (False, "pass render_mode='human' instead"),
    "debug": (False, "the engines are prebuilt"),
    "debug_mode": (0, "the engines are prebuilt"),
    "resource_root": (None, "the engines use their own images"),
}


@dataclass(frozen=True)
class GameConfig:
    game: str
    distribution_mode: str
    levels: Levels
    engine: str | None = None
    visual_options: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def parse(
        cls,
        game: str = "fruitbot",
        distribution_mode: str = "easy",
        num_levels: int = 200,
        start_level: int = 0,
        engine: str | None = None,
        **visual_options: Any,
    ) -> "GameConfig":
        """Check the arguments of :func:`sb3_fruitbot.make_procgen_vec_env`, which documents them."""
        game = check_choice("game", game, GAMES)
        distribution_mode = check_choice(f"{game} distribution_mode", distribution_mode, GAMES[game].modes)
        if engine is not None:
            engine = check_choice("engine", engine, ENGINES)
        for name, (default, reason) in _FIXED_OPTIONS.items():
            value = visual_options.pop(name, default)
            if isinstance(default, bool):
                value = check_boolean(name, value)
            if value != default:
                raise ValueError(f"Procgen's {name} is supported only at its default, {default}: {reason}")
        check_keys("env option", visual_options, ("distribution_mode", "num_levels", "start_level", "engine", *VISUAL_OPTIONS))
        visuals = {name: check_boolean(name, value) for name, value in visual_options.items()}

        start_level = check_integer("start_level", start_level, 0, N_LEVELS - 1)
        remaining = N_LEVELS - start_level
        num_levels = check_integer("num_levels (0 for every level from start_level on)", num_levels, 0, remaining)
        levels = Levels(game, distribution_mode, start_level, start_level + (num_levels or remaining))
        exploration_level = GAMES[game].exploration_level
        if distribution_mode == "exploration" and exploration_level:
            levels = Levels(game, "hard", exploration_level, exploration_level + 1)
        return cls(game, distribution_mode, levels, engine, visuals)

    def to_kwargs(self) -> dict[str, Any]:
        """The arguments of :meth:`parse` after the game."""
        kwargs = {
            "distribution_mode": self.distribution_mode,
            "num_levels": 0 if self.levels.stop == N_LEVELS else len(self.levels),
            "start_level": self.levels.start,
        }
        if self.engine:
            kwargs["engine"] = self.engine
        return {**kwargs, **self.visual_options}

    @property
    def timeout(self) -> int:
        """Frames after which the game ends an episode."""
        game = GAMES[self.game]
        if self.distribution_mode == "memory" and game.memory_timeout:
            return game.memory_timeout
        return game.timeout

    @property
    def engine_mode(self) -> str:
        """Exploration is hard mode on one level, and the engines refuse a level range under its own name."""
        return str(self.levels.mode)

    @property
    def mirrored_actions(self) -> tuple[int, ...] | None:
        return MIRRORED_ACTIONS if GAMES[self.game].symmetric else None
