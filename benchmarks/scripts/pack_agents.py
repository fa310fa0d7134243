"""
Packs seed 1 of the 16-game table into the package, as `pretrained-GAME`:

    python benchmarks/scripts/pack_agents.py logs/procgen16
"""

import json
import sys
from pathlib import Path

from model_files import pack_model

from sb3_fruitbot.storage.shipped import GAME_AGENTS, GAMES_FOLDER, LISTING_FILE, ListedAgent, Listing, read_listing

SEED = 1
#: A test plays the first test levels again, and expects the episodes that the table counted.
EPISODES_FILE = Path(__file__).parents[2] / "tests" / "data" / "agent_episodes.json"
N_EPISODES = 3

if not EPISODES_FILE.parents[2].samefile(LISTING_FILE.parents[2]):
    sys.exit("The package must be installed from this checkout, with pip install -e .")
listing = {name: agent for name, agent in read_listing().items() if name not in GAME_AGENTS}
episodes = {}
for scores_file in sorted(Path(sys.argv[1]).glob(f"*/seed{SEED}/scores.json")):
    scores = json.loads(scores_file.read_text())
    name, model_file = f"pretrained-{scores['game']}", f"{scores['game']}.zip"
    pack_model(scores_file.with_name(model_file), GAMES_FOLDER / model_file)
    facts = {"frames": scores["train_frames"], "seed": SEED, "command": "sb3-fruitbot sweep procgen16"}
    listing[name] = ListedAgent.model_validate(scores | facts)
    episodes[name] = [[episode[key] for key in ("level", "return", "frames")] for episode in scores["episodes"][:N_EPISODES]]
LISTING_FILE.write_bytes(Listing.dump_json(listing, indent=1) + b"\n")
EPISODES_FILE.write_text(json.dumps(episodes) + "\n")
size = sum(path.stat().st_size for path in GAMES_FOLDER.iterdir())
print(f"Packed {len(episodes)} agents. {GAMES_FOLDER} holds {size:,} bytes")
