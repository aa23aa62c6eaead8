"""Time minigrad beside its peers, and print the tables."""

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
parser.add_argument("--rounds", type=int, default=21, help="turns for each contestant")
options = parser.parse_args()

races = []
for workload in WORKLOADS:
    if re.search(options.only or "", workload.name):
        print(workload.name, "...", flush=True)
        results = race(
            workload.entries, min(options.rounds, workload.most_rounds), workload.threads
        )
        check_agreement(results)
        races.append((workload, results))
sections = [report.targets(races), report.times(races)]

if not options.only:
    growth = {
        (name, n): race({size: ("growth", "job", (name, size)) for size in (n, 10 * n)}, 3)
        for name, n in GROWTH.items()
    }
    sizes = 100, 10_000, 100_000
    study = race(
        {(t, n): ("growth", "study", (t, n)) for t in ("draw", "explain") for n in sizes}, 3
    )
    sections += [
        report.footprint(footprint.import_seconds(options.rounds), footprint.node_bytes()),
        report.growth(growth),
        report.study(study),
        report.ops(op_seconds()),
    ]
print("\n\n".join(sections))
if options.write:
    report.write(sections, races)
