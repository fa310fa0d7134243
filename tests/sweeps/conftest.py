from pathlib import Path

import pytest
import yaml

SHORT = {"n_envs": 2, "n_steps": 32, "batch_size": 32, "n_epochs": 1, "evaluation": {"every": 0, "test_episodes": 2}}


@pytest.fixture
def write_sweep(in_tmp_path):
    def write(**keys):
        sweep = {"env": "snake", "frames": 128, **keys, "set": {**SHORT, **keys.get("set", {})}}
        Path("mine.yml").write_text(yaml.safe_dump(sweep, sort_keys=False))
        return Path("mine.yml")

    return write
