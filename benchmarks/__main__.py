"""Run races and checks, record them in results.json, and write the docs' tables and chart from that."""

import argparse
import importlib
import json
import pkgutil
import warnings
from dataclasses import asdict

import benchmarks
from benchmarks.harness import CHECKS, RACES, Figure, Heat, Race
from benchmarks.publish import RESULTS, publish


def run_race(race: Race, corpora: list[str] | None) -> list[Heat]:
    print(f"{race.job}, against {race.peer}")
    heats = []
    for name in corpora or race.corpora:
        heats.append(heat := race.run(name))
        print(f"  {name:18} {heat.peer:9.4g} {heat.ours:9.4g} {race.unit:2} {heat.ratio:7.2f}×  {heat.note}")
    mean, met = race.verdict(heats)
    print(f"  {mean:.2f}×, target {race.target:.3g}×: {'met' if met else 'MISSED'}")
    return heats


def run_check(name: str) -> list[Figure]:
    print(name)
    figures = []
    for figure in CHECKS[name]():
        figures.append(figure)
        what = "; ".join(filter(None, [figure.what, figure.column, figure.note]))
        print(f"  {figure.value:10.4g}  {'' if figure.met else 'MISSED: '}{what}", flush=True)
    return figures


def main() -> None:
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if module.name != "__main__":
            importlib.import_module(f"benchmarks.{module.name}")
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"all by default: {', '.join([*RACES, *CHECKS])}")
    parser.add_argument("--on", nargs="+", metavar="CORPUS", help="race on these corpora, and record nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(RACES) - set(() if arguments.on else CHECKS):
        parser.error(f"there is no race {unknown.pop()}")
    warnings.simplefilter("ignore")
    for name in arguments.names or [*RACES, *(() if arguments.on else CHECKS)]:
        found = run_race(RACES[name], arguments.on) if name in RACES else run_check(name)
        if not arguments.on:
            recorded = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
            RESULTS.write_text(json.dumps(recorded | {name: list(map(asdict, found))}, indent=1, default=bool) + "\n")
            publish()


if __name__ == "__main__":
    main()
