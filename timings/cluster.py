"""Times a run whose checker computes, on one Dask worker and then on two, on loopback.

Usage: python timings/cluster.py [ROWS]. The 200 rows of the default take about a minute.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from distributed import Client

BIN = Path(sys.executable).parent
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

CONFIG = """
data = { path = "rows.jsonl" }
prompt = { text = "Say {{answer}}" }
model = { provider = "replay", name = "rows.jsonl" }
checker = { callable = "checker.Busy" }
run = { checker_workers = 1 }
"""

CHECKER = """
import time
from ape.checker import Checker, Failed, Passed

class Busy(Checker):
    def check(self, row, solution):
        end = time.process_time() + 0.2
        while time.process_time() < end:
            sum(range(1000))
        return Passed() if solution == row.answer else Failed(reason="Wrong")
"""


def start(stack: ExitStack, file: Path, *arguments: str) -> None:
    command = [BIN / "dask", *arguments, *LOOPBACK, "--scheduler-file", file]
    process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    stack.callback(process.terminate)


def timed_run(folder: Path, file: Path, rows: int) -> float:
    """Seconds for the whole command, from its start to its exit."""
    began = time.perf_counter()
    command = [BIN / "ape", "run", folder, "--cluster", file, "--fresh", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode or json.loads(done.stdout)["statuses"] != {"passed": rows}:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - began


def main(rows: int = 200) -> None:
    with ExitStack() as stack:
        place = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder, file = place / "busy", place / "scheduler.json"
        folder.mkdir()
        (folder / "config.toml").write_text(CONFIG)
        (folder / "checker.py").write_text(CHECKER)
        lines = (json.dumps({"id": n, "answer": f"word {n}"}) for n in range(rows))
        (folder / "rows.jsonl").write_text("\n".join(lines))
        start(stack, file, "scheduler", "--port", "0")
        seconds = []
        for workers in (1, 2):
            start(stack, file, "worker", "--nthreads", "1")
            with Client(scheduler_file=str(file)) as client:
                client.wait_for_workers(workers, timeout=60)
            seconds.append(timed_run(folder, file, rows))
            print(f"{rows} rows, workers = {workers}: {seconds[-1]:.1f} s", flush=True)
        print(f"Two workers are {seconds[0] / seconds[1]:.2f}x as fast as one (target: 1.7x)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
