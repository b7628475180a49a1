"""The CPU time and the peak memory of `evaluate`, by the length of an episode. Each length has a process of its own."""

import resource
import subprocess
import sys
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

RUN = Path(__file__).parents[1] / "trainedModels" / "pretrained" / "chase"
LENGTHS = (25, 250, 2500)


def measure(length: int) -> None:
    from rlcompose.exec.evaluate import main

    def seconds(*more: str) -> float:
        start = time.process_time()
        with redirect_stdout(StringIO()):
            assert main([str(RUN), f"maxTimeStep={length}", "--matchup", "learned", *more]) == 0
        return time.process_time() - start

    seconds("--episodes", "2")  # loads what is imported late
    taken = seconds("--episodes", "1000")
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"| {length:,} | {taken:.2f} | {1000 * taken / length:.1f} | {megabytes:,.0f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(int(sys.argv[1]))
    else:
        print("| `maxTimeStep` | CPU seconds | µs for each step | Peak MB |\n|---|---|---|---|", flush=True)
        for length in LENGTHS:
            subprocess.run([sys.executable, __file__, str(length)], check=True)
