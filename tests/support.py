"""What tests of whole runs share."""

import csv
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent

TINY = {
    "layerWidth": [8],
    "minibatchSize": 16,
    "bufferSize": 300,
    "learningStart": 40,
    "learnInterval": 10,
    "maxTimeStep": 5,
    "numWorlds": 4,
    "maxEpisode": 40,
    "logEvery": 8,
    "evaluateEvery": 16,
    "saveEvery": 16,
    "evaluationEpisodes": 10,
    "pictures": False,
}


def start(script, *words, **options):
    command = [sys.executable, str(ROOT / script), *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def runScript(script, *words, **options):
    process = start(script, *words, **options)
    out, err = process.communicate(timeout=300)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def waitFor(isTrue, process):
    deadline = time.monotonic() + 200
    while not isTrue():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def metricsOf(folder):
    """The rows of metrics.csv, apart from timings."""
    with (folder / "metrics.csv").open() as file:
        return [{name: cell for name, cell in row.items() if name != "seconds"} for row in csv.DictReader(file)]


def resultOf(folder):
    return (folder / "policies.npz").read_bytes(), metricsOf(folder)


def contentsOf(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
