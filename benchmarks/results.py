"""Train the runs behind one table of docs/results.md, and print it: `results.py TABLE [key=value ...]`.

Each row is a study under trainedModels/results/, so the command resumes, and a second call only prints.
"""

import argparse
import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from measuring import ROOT, command

from rlcompose.storage.names import nameAfter
from rlcompose.study.results import loadResults


@dataclass(frozen=True)
class Row:
    script: str
    conditions: list[str] = field(default_factory=list)
    settings: dict[str, object] = field(default_factory=dict)
    numSeeds: int = 3


SHORT, PENDULUM = {"maxEpisode": 12000}, {"env": "Pendulum-v1"}
SPEAKER = {"env": "mpe2.simple_speaker_listener_v4"}
FASTER = {"sheepSpeedMultiplier": 1.5, "layerWidth": [128, 128], "maxEpisode": 6000, "evaluateEvery": 500}
START = {"startFrom": str(ROOT / "trainedModels/pretrained/chase")}
TABLES = {
    "chase": (
        [Row("trainMADDPG", [], SHORT), Row("trainMADDPG", numSeeds=1)],
        "randomSheep.touches pursuingWolves.touches learned.touches",
    ),
    "robust": ([Row("trainMADDPG", ["robust"])], "randomSheep.touches fleeingSheep.touches learned.touches"),
    "mixed": (
        [
            Row("trainMADDPG", [], {"learner": {"wolves": wolves, "sheep": sheep}, "maxEpisode": 20000})
            for wolves, sheep in (("mappo", "maddpg"), ("maddpg", "mappo"))
        ],
        "randomSheep.touches pursuingWolves.touches",
    ),
    "fineTuning": (
        [Row("trainMADDPG", conditions, FASTER | start) for conditions in ([], ["robust"]) for start in ({}, START)],
        "randomSheep.touches pursuingWolves.touches",
    ),
    "communication": ([Row("trainParticle", numSeeds=5)], "learned.finalDistance shuffledMessages.finalDistance"),
    "swarm": (
        [Row("trainParticle", ["swarm"], {"scenario": "navigation", "numAgents": 100})],
        "learned.distance random.distance assigned.distance",
    ),
    "spread": ([Row("trainPettingZoo", ["spread"], numSeeds=5)], "learned.Return random.Return"),
    "iteratedSheep": (
        [Row("trainIterSheep", ["fast"], {"maxEpisode": 20000}, 1)],
        "learned.touches randomSheep.touches individualPack.touches individualOnRandom.touches",
    ),
    "mujoco": (
        [Row("trainLeash", [], SHORT), Row("trainWalls")],
        "randomSheep.touches randomOnRandom.touches pursuingWolves.touches pursuersOnRandom.touches",
    ),
    "master": (
        [
            Row("trainLeash", ["fast"], {"maxEpisode": 6000, "evaluationEpisodes": 300, "masterForce": f})
            for f in (0, 2)
        ],
        "randomSheep.touches learned.touches randomSheep.subtlety learned.subtlety",
    ),
    "oneAgent": (
        [
            *(Row("trainDDPG", conditions, PENDULUM, 5) for conditions in ([], ["td3"])),
            *(Row("trainDDPG", [], PENDULUM | {"learner": learner}) for learner in ("sac", "ppo")),
            Row("trainDDPG", ["pendulumClassic"]),
            Row("trainDDPG", ["mountainCar"]),
        ],
        "learned.agentReturn random.agentReturn",
    ),
    "pettingZoo": (
        [
            Row("trainPettingZoo", ["mpe"], settings)
            for settings in ({"env": "mpe2.simple_spread_v4"}, SPEAKER, SPEAKER | {"localCritic": "speaker,listener"})
        ],
        "learned.Return random.Return",
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    arguments = parser.parse_args()
    rows, columns = TABLES[arguments.table]
    lines = [["Run", *columns.split()]]
    for row in rows:
        name = "_".join([row.script, *row.conditions, nameAfter(row.settings)]).rstrip("_")
        folder = Path("trainedModels", "results", name)
        folder.parent.mkdir(parents=True, exist_ok=True)
        study = {"script": row.script, "base": [*row.conditions, row.settings], "seeds": list(range(row.numSeeds))}
        (path := Path(f"{folder}.json")).write_text(json.dumps(study))
        subprocess.run(command("exec/sweep.py", path, *arguments.overrides, "--out", folder), check=True, stdout=2)
        results = loadResults(folder).sort_values("seed")
        # MATCHUP.Return stands for the mean over the teams, which each PettingZoo world names differently.
        means = [results.filter(regex="^" + name.replace(".", r"\.\w*") + "$").mean(axis=1) for name in columns.split()]
        lines.append([folder.name, *(", ".join(f"{value:.4g}" for value in seeds) for seeds in means)])
    print(*(f"| {' | '.join(line)} |" for line in lines), sep="\n")


if __name__ == "__main__":
    main()
