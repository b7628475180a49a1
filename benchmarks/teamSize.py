"""How the cost of a step grows with a team whose critics see three neighbours: `teamSize.py [AGENTS ...]`."""

import sys

from measuring import BARE, train


def main(sizes: list[int]) -> None:
    print("| Agents | Steps a second | µs for each agent and step | Peak memory, GB |")
    for size in sizes:
        keys = [f"numFounders={size}", "numNewcomers=0", f"maxEpisode={100 + 50 * max(60 // size, 2)}", "logEvery=50"]
        run = train("trainNewcomer", *BARE, *keys)
        rate = run["stepsPerSecond"]
        print(f"| {size} | {rate:,.0f} | {1e6 / rate / size:.0f} | {run['peakGB']:.1f} |")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [5, 10, 50])
