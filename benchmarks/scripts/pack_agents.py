"""
Packs seed 1 of each finished long run into the package, in place of that game's `pretrained-GAME`:

    python benchmarks/scripts/pack_agents.py logs/procgen16_long
"""

import io
import json
import sys
import zipfile
from pathlib import Path

import torch as th

from sb3_fruitbot.storage.shipped import GAMES_FOLDER, LISTING_FILE, ListedAgent, Listing, read_listing

SEED = 1
#: A test plays the first test levels again, and expects the episodes that the table counted.
EPISODES_FILE = Path(__file__).parents[2] / "tests" / "data" / "agent_episodes.json"
N_EPISODES = 3
OPTIMIZER_MEMBER = "policy.optimizer.pth"


def without_momentum(optimizer_file: bytes) -> bytes:
    """An optimiser's averages are half of a model's file, and fine-tuning starts without them."""
    th.save(th.load(io.BytesIO(optimizer_file)) | {"state": {}}, emptied := io.BytesIO())
    return emptied.getvalue()


def pack_model(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(source) as model, zipfile.ZipFile(target, "w") as packed:
        for member in model.infolist():
            content = model.read(member)
            packed.writestr(member, without_momentum(content) if member.filename == OPTIMIZER_MEMBER else content)


if not EPISODES_FILE.parents[2].samefile(LISTING_FILE.parents[2]):
    sys.exit("The package must be installed from this checkout, with pip install -e .")
listing, episodes = read_listing(), json.loads(EPISODES_FILE.read_text())
for scores_file in sorted(Path(sys.argv[1]).glob(f"*/seed{SEED}/scores.json")):
    scores = json.loads(scores_file.read_text())
    name, model_file = f"pretrained-{scores['game']}", f"{scores['game']}.zip"
    pack_model(scores_file.with_name(model_file), GAMES_FOLDER / model_file)
    facts = {"frames": scores["train_frames"], "seed": SEED, "command": "sb3-fruitbot sweep procgen16_long"}
    listing[name] = ListedAgent.model_validate(scores | facts)
    episodes[name] = [[episode[key] for key in ("level", "return", "frames")] for episode in scores["episodes"][:N_EPISODES]]
LISTING_FILE.write_bytes(Listing.dump_json(listing, indent=1) + b"\n")
EPISODES_FILE.write_text(json.dumps(episodes) + "\n")
size = sum(path.stat().st_size for path in GAMES_FOLDER.iterdir())
print(f"{GAMES_FOLDER} holds {size:,} bytes")
