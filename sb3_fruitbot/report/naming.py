"""Which runs are one method, and what that method is called."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sb3_fruitbot.report.paths import hide_paths
from sb3_fruitbot.report.runs import EARLIER_STEPS, StoredRun
from sb3_fruitbot.report.wording import describe_frames
from sb3_fruitbot.storage.kept_code import CODE_FOLDER

PUBLISHED_SUFFIX = ", published"
BASELINE_SUFFIX = ", baseline"
PAPER_LABEL = "Paper's PPO"
ZOO_LABEL = "Zoo's PPO"
#: The first column of the table of settings, whose other columns are named after methods.
SETTING_COLUMN = "setting"

_BUDGET_KEYS = ("n_timesteps", EARLIER_STEPS)
#: These change how a run is measured or drawn, and not what it learns. An empty section is flattened to its own key.
OUTSIDE_THE_RECIPE = (
    *("evaluation", "evaluation.every", "evaluation.validation_episodes", "evaluation.test_episodes"),
    *("evaluation.test_start_level", "evaluation.looks", "env_kwargs.engine"),
)
_MAX_SUFFIX = 60
_MAX_VALUE = 24

#: The runs of one method.
Recipe = list[StoredRun]


def name_methods(runs: Sequence[StoredRun]) -> dict[str, list[StoredRun]]:
    """The runs of each method, by the method's name. Recipes that share a name are told apart by what they differ in."""
    families: dict[tuple[str, str | None], list[StoredRun]] = defaultdict(list)
    limited = {(_family_name(run), run.record.task.distribution_mode) for run in runs if not run.is_unlimited}
    for run in runs:
        name, mode = _family_name(run), run.record.task.distribution_mode
        # Runs on unlimited levels have tables of their own, so they need not lengthen the names of the others.
        if run.is_unlimited and (name, mode) in limited:
            name += ", unlimited"
        families[name, mode].append(run)

    methods: dict[str, list[StoredRun]] = defaultdict(list)
    for (family_name, mode), family in families.items():
        keys = _contested_keys(family)
        recipes = _split_by(family, keys)
        for recipe, suffix in zip(recipes, _describe_differences(recipes, keys), strict=True):
            wanted = f"{family_name} ({suffix})" if suffix else family_name
            # A user may have typed the very name that another recipe gets. One name may cover several modes, though.
            name = wanted
            number = 1
            while any(run.record.task.distribution_mode == mode for run in methods.get(name, ())):
                number += 1
                name = f"{wanted} ({number})"
            methods[name] += recipe
    return methods


def given_name(run: StoredRun) -> str:
    """The name that a run came with, before the report adds to it what tells its method from others."""
    return run.method or hide_paths(run.record.algo)


def _family_name(run: StoredRun) -> str:
    name = given_name(run)
    if run.is_baseline:
        return name + BASELINE_SUFFIX
    if (
        name == SETTING_COLUMN
        or name.startswith((PAPER_LABEL, ZOO_LABEL))
        or name.endswith((PUBLISHED_SUFFIX, BASELINE_SUFFIX))
    ):
        return f"{name} (yours)"
    return name


def _contested_keys(family: Sequence[StoredRun]) -> list[str]:
    """
    The settings that make several methods of a family: those that differ within a game, and modules of several versions.
    A setting that differs only between games is part of a preset tuned for each.
    """
    first_on_game: dict[str, StoredRun] = {}
    keys = set()
    for run in family:
        first = first_on_game.setdefault(run.record.game, run)
        keys |= {key for key, _ in run.settings.items() ^ first.settings.items()}
    # A run without a copy of a module is not known to have had another version of it.
    versions: dict[str, set[str]] = defaultdict(set)
    for run in family:
        for module, version in run.code_versions.items():
            versions[module].add(version)
    keys -= versions.keys()
    keys |= {module for module, found in versions.items() if len(found) > 1}
    return sorted(keys.difference(OUTSIDE_THE_RECIPE))


def _split_by(family: Sequence[StoredRun], keys: Sequence[str]) -> list[Recipe]:
    recipes = defaultdict(list)
    for run in family:
        recipes[tuple(run.settings.get(key) for key in keys)].append(run)
    return list(recipes.values())


def _describe_differences(recipes: Sequence[Recipe], keys: Sequence[str]) -> list[str]:
    """A suffix for each recipe. Where all the differences are too long for a name, it has enough to tell them apart."""
    # Each difference has a phrase for each recipe.
    phrases = {key: _describe_setting(recipes, key, _shorten_key(key, keys)) for key in keys}
    budgets = _describe_budgets(recipes, phrases)
    others = [phrases[key] for key in keys if key not in _BUDGET_KEYS]
    in_full = [", ".join(difference[index] for difference in [*budgets, *others]) for index in range(len(recipes))]
    if max(map(len, in_full)) <= _MAX_SUFFIX:
        return in_full
    return [_describe_briefly(index, budgets, others) for index in range(len(recipes))]


def _describe_briefly(index: int, budgets: Sequence[list[str]], others: Sequence[list[str]]) -> str:
    """The budget of the recipe at ``index``, and then as few of its settings as no other recipe has too."""
    chosen = list(budgets)
    n_recipes = len([*budgets, *others][0])

    def count_alike(differences: Sequence[list[str]]) -> int:
        return sum(all(each[other] == each[index] for each in differences) for other in range(n_recipes))

    while count_alike(chosen) > count_alike([*budgets, *others]):
        chosen.append(min(others, key=lambda each: (count_alike([*chosen, each]), len(each[index]))))
    phrases = [each[index] for each in chosen]
    if len(chosen) < len(budgets) + len(others):
        phrases.append("etc.")
    return ", ".join(phrases)


def _describe_budgets(recipes: Sequence[Recipe], phrases: Mapping[str, list[str]]) -> list[list[str]]:
    """Phrases for the recipes' budgets: in game frames if all have a finished run and those differ, or else in steps."""
    in_steps = [phrases[key] for key in _BUDGET_KEYS if key in phrases]
    frames = [[run.frames for run in recipe if run.scores] for recipe in recipes]
    if not in_steps or not all(frames):
        return in_steps
    in_frames = [f"{describe_frames(counts)} frames" for counts in frames]
    if len(set(in_frames)) < len(set(zip(in_frames, *in_steps, strict=True))):
        return in_steps
    return [in_frames]


def _describe_setting(recipes: Sequence[Recipe], key: str, short_key: str) -> list[str]:
    values = [recipe[0].settings.get(key, "unset") for recipe in recipes]
    # The table of settings has the long values in full.
    long_values = [value for value in dict.fromkeys(values) if len(value) > _MAX_VALUE]
    numbered = {value: f"{short_key} no. {number}" for number, value in enumerate(long_values, start=1)}
    return [numbered.get(value, f"{short_key}={value}") for value in values]


def _shorten_key(key: str, keys: Collection[str]) -> str:
    """The shortest ending of a dotted key that no other of ``keys`` has."""
    if key.startswith(f"{CODE_FOLDER}/"):
        return key.removeprefix(f"{CODE_FOLDER}/")
    parts = key.split(".")
    for count in range(1, len(parts)):
        if not any(other != key and other.split(".")[-count:] == parts[-count:] for other in keys):
            return ".".join(parts[-count:])
    return key
