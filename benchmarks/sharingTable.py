"""The table of the sharing study in docs/results.md: `sharingTable.py STUDY`."""

import sys

from rlcompose.study import statistics
from rlcompose.study.results import loadResults

if __name__ == "__main__":
    runs = loadResults(sys.argv[1])
    columns = [runs["pool.kills"], runs["pool.length"], 75 * runs["pool.kills"] / runs["pool.length"]]
    print("| selfishIndex | costActionRatio | Episodes that end in a kill | Steps in an episode | Kills in 75 steps |")
    for (cost, index), seeds in runs.groupby(["costActionRatio", "selfishIndex"]):
        estimates = [statistics.mean(column[seeds.index].to_numpy()) for column in columns]
        print(f"| {index:g}", cost, *estimates, sep=" | ", end=" |\n")
