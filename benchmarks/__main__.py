"""Time minigrad beside its peers, and print the table."""

import argparse
import re

from benchmarks import footprint, report
from benchmarks.ops import op_seconds
from benchmarks.race import check_agreement, race
from benchmarks.workloads import GROWTH, WORKLOADS

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
choice = parser.add_mutually_exclusive_group()
choice.add_argument("--only", help="just the workloads whose name matches this pattern")
choice.add_argument("--write", action="store_true", help="rewrite docs/performance.md")
choice.add_argument("--ops", action="store_true", help="time each op by itself against torch")
parser.add_argument("--rounds", type=int, default=21, help="turns for each contestant")
options = parser.parse_args()

if options.ops:
    print(report.ops(op_seconds()))
    raise SystemExit

races = []
for workload in WORKLOADS:
    if re.search(options.only or "", workload.name):
        print(workload.name, "...", flush=True)
        results = race(workload.entries, min(options.rounds, workload.most_rounds))
        check_agreement(results)
        races.append((workload, results))
sections = [report.speeds(races)]

if not options.only:
    growth = {
        (name, n): race({size: ("growth", "job", (name, size)) for size in (n, 10 * n)}, 3)
        for name, n in GROWTH.items()
    }
    study = race({tool: ("growth", "study", (tool, 100_000)) for tool in ("draw", "explain")}, 1)
    sizes = report.footprint(footprint.import_seconds(options.rounds), footprint.node_bytes())
    sections.append("\n".join([sizes, report.growth(growth), report.study(study)]))
print("\n\n".join(sections))
if options.write:
    report.write(sections, races)
