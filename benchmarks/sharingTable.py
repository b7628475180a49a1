"""The table of the sharing study in docs/results.md: `sharingTable.py STUDY`."""

import sys

from rlcompose.study import claims, statistics
from rlcompose.study.results import loadResults

COLUMNS = ("pool.kills", "pool.length", "pace")

if __name__ == "__main__":
    runs = loadResults(sys.argv[1])
    runs["pace"] = 75 * runs["pool.kills"] / runs["pool.length"]
    print("| selfishIndex | costActionRatio | Episodes that end in a kill | Steps in an episode | Kills in 75 steps |")
    for (cost, index), seeds in runs.groupby(["costActionRatio", "selfishIndex"]):
        estimates = [statistics.mean(seeds[name], isRate=name == "pool.kills") for name in COLUMNS]
        print(f"| {index:g}", cost, *estimates, sep=" | ", end=" |\n")
    if runs.episodes.nunique() > 1:
        print(
            f"The runs trained for unequal lengths, {runs.episodes.min():,.0f} to {runs.episodes.max():,.0f} episodes."
        )
    leads = {}
    for cost, packs in runs.groupby("costActionRatio"):
        sharers, selfish = (seeds["pace"] for _, seeds in packs.groupby("selfishIndex"))
        leads[cost] = claims.compare(selfish, sharers)
    for cost, lead in zip(leads, claims.corrected(list(leads.values())), strict=True):
        print(f"At a cost of {cost:g}, the selfish wolves' kills in 75 steps less the sharers' are {lead}")
