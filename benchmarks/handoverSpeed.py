"""Steps a second of trainHandover's synchronous and asynchronous runners, while they learn."""

from measuring import BARE, train

RUNNERS = [(1, 128, 1280), (2, 128, 1280), (1, 4, 60), (4, 4, 32)]
"""Workers, users among them all, and episodes."""

if __name__ == "__main__":
    for workers, users, episodes in RUNNERS:
        settings = [f"numWorkers={workers}", f"numWorlds={users}", f"maxEpisode={episodes}", "imitationEpisodes=0"]
        speed = train("trainHandover", *settings, *BARE)["stepsPerSecond"]
        print(f"numWorkers={workers} numWorlds={users}: {speed:,.0f} steps a second", flush=True)
