"""The trained agents that come with the package. ``benchmarks/scripts/pack_agents.py`` writes those of the 16 games."""

from pathlib import Path

from pydantic import BaseModel, TypeAdapter

FOLDER = Path(__file__).parents[1] / "pretrained"
LISTING_FILE = FOLDER / "agents.json"
PRETRAINED = FOLDER / "fruitbot.zip"
#: Holds the general recipe's agent for each game.
GAMES_FOLDER = FOLDER / "general"
GAME_AGENTS = {f"pretrained-{path.stem}": path for path in sorted(GAMES_FOLDER.glob("*.zip"))}
SHIPPED_MODELS = {"pretrained": PRETRAINED, "pretrained-ppo": FOLDER / "fruitbot_ppo.zip", **GAME_AGENTS}


class ListedAgent(BaseModel):
    """
    How a shipped agent was trained, and what ``evaluate`` gives it on its test levels.

    :param frames: Game frames of training
    :param command: What trained it
    """

    game: str
    frames: int
    seed: int
    command: str
    mean_return: float
    ci95: tuple[float, float]
    normalized_score: float


#: The content of ``LISTING_FILE``: each agent by its name.
Listing = TypeAdapter(dict[str, ListedAgent])


def read_listing() -> dict[str, ListedAgent]:
    return Listing.validate_json(LISTING_FILE.read_bytes())


def shipped_name(path: Path) -> str | None:
    """The name of the shipped agent whose file this is, if it is one's."""
    return next((name for name, shipped in SHIPPED_MODELS.items() if shipped.resolve() == path.resolve()), None)
