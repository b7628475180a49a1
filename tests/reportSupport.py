"""Made-up studies, for tests of the report."""

import itertools
import re
from html import unescape

import numpy as np

from rlcompose.contracts import Recording
from rlcompose.storage.files import asJson, writeJson, writeText
from rlcompose.storage.trajectories import Trajectories, saveTrajectories
from rlcompose.study.crossTable import writeTable
from rlcompose.study.folder import errorPath, logPath
from rlcompose.study.results import deriving, writePool
from rlcompose.visualize import report

NASTY = "<script>$x^$&"
SCENE = {"kind": "discs", "stepSeconds": 0.1, "bodies": [{"role": role, "radius": 0.1} for role in ("wolf", "sheep")]}


def planStudy(grid, seeds):
    points = [dict(zip(grid, levels, strict=True)) for levels in itertools.product(*grid.values())]
    runs = [
        {"name": f"runs/c{number}s{seed}", "seed": seed, "factors": point}
        for number, point in enumerate(points)
        for seed in seeds
    ]
    return {"script": "trainMADDPG", "factors": list(grid), "seeds": seeds, "runs": runs}


def makeStudy(folder, grid, seeds, failed=(), summaryOf=lambda score: {}):
    """The runs score 0, 1, 2 and so on."""
    study = planStudy(grid, seeds)
    writeJson(folder / "study.json", "study", study)
    states = np.linspace(-1, 1, 24).reshape(1, 3, 2, 4)
    for score, run in enumerate(study["runs"]):
        if score in failed:
            writeText(errorPath(logPath(folder, run["name"])), f"it broke {NASTY}")
            continue
        settings = {"seed": run["seed"], **run["factors"], "label": NASTY, "layers": [8, 8], "cost": 0.0, "fast": True}
        condition = {"experiment": "trainMADDPG", "ownScript": False, "settings": settings | {"logEvery": score // 2}}
        writeJson(folder / run["name"] / "condition.json", "condition", condition)
        totals = dict.fromkeys(["episodes", "steps", "seconds", "stepsPerSecond"], 200)
        evaluation = {"learned": {"kills": 0}, "randomSheep": {"kills": score}}
        summary = {"format": "summary", "formatVersion": 1, **totals, "evaluation": evaluation} | summaryOf(score)
        writeText(folder / run["name"] / "summary.json", asJson(summary))
        writeText(folder / run["name"] / "metrics.csv", f"episode,randomSheep.kills\n100,0\n200,{score}\n")
        recording = Recording(states, [np.zeros((1, 2, 5))] * 2, np.zeros((1, 2, 2)), np.array([2]))
        saveTrajectories(Trajectories(recording, SCENE), folder / run["name"] / "trajectories.npz")
    return folder


def storeCrossPlay(folder, table):
    with deriving(folder, [folder / "crossPlay.csv", folder / "pool.json"]):
        writeTable(table, folder / "crossPlay.csv")
        writePool(folder, table)


def pageOf(folder):
    assert report.main([str(folder)]) == 0
    return (folder / "report.html").read_text("utf-8")


def rowsOf(page):
    return [" ".join(unescape(re.sub("<.*?>", " ", row)).split()) for row in re.findall("<tr>(.*?)</tr>", page, re.S)]
