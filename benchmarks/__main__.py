"""Run races side by side, and record them in results.json, from which the docs' table and chart are made."""

import argparse
import json
import warnings
from dataclasses import asdict
from pathlib import Path

from benchmarks import adapters, experiments, features, serving, solvers, text  # noqa: F401 (importing them registers their races)
from benchmarks.harness import RACES

RESULTS = Path(__file__).with_name("results.json")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("races", nargs="*", help=f"all by default: {', '.join(RACES)}")
    parser.add_argument("--on", nargs="+", metavar="CORPUS", help="use these corpora, and record nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.races) - set(RACES):
        parser.error(f"there is no race {unknown.pop()}")
    warnings.simplefilter("ignore")
    for race in (RACES[name] for name in arguments.races or RACES):
        print(f"{race.job}, against {race.peer}")
        heats = []
        for name in arguments.on or race.corpora:
            heats.append(heat := race.run(name))
            print(f"  {name:18} {heat.peer:9.4g} {heat.ours:9.4g} {race.unit:2} {heat.ratio:7.2f}×  {heat.note}")
        mean, met = race.verdict(heats)
        print(f"  {mean:.2f}×, target {race.target:g}×: {'met' if met else 'MISSED'}")
        if not arguments.on:
            recorded = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
            RESULTS.write_text(json.dumps(recorded | {race.name: list(map(asdict, heats))}, indent=1) + "\n")


main()
