"""Packs `benchmarks/runs/procgen16` into the package, for `report --baseline`. Run it whenever those results change."""

from pathlib import Path

from sb3_fruitbot.common.files import write_text
from sb3_fruitbot.report.baseline import BASELINE_FILE, pack_runs
from sb3_fruitbot.report.runs import find_runs

benchmarks = Path(__file__).resolve().parents[1]
# The file belongs in this checkout, even if another copy of the package is installed.
target = benchmarks.parent / "sb3_fruitbot" / "report" / BASELINE_FILE.name
write_text(target, pack_runs(find_runs([benchmarks / "runs" / "procgen16"])))
print(f"Wrote {target}: {target.stat().st_size:,} bytes")
