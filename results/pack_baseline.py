"""Packs `results/procgen16` into the package, for `report --baseline`. Run it whenever those results change."""

from pathlib import Path

from sb3_fruitbot.report.baseline import BASELINE_FILE, pack_runs
from sb3_fruitbot.report.runs import find_runs
from sb3_fruitbot.storage.files import write_text

results = Path(__file__).resolve().parent
# The file belongs in this checkout, even if another copy of the package is installed.
target = results.parent / "sb3_fruitbot" / "report" / BASELINE_FILE.name
write_text(target, pack_runs(find_runs([results / "procgen16"])))
print(f"Wrote {target}: {target.stat().st_size:,} bytes")
