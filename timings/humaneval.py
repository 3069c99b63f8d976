"""Times the grading of HumanEval's canonical solutions, beside the `human-eval` package.

Usage: python timings/humaneval.py HumanEval.jsonl.gz [--workers 1 2] [--samples 1] [--rounds 3]

Each side is one whole command, start-up included. The peer is installed in a throwaway
environment by uv. It has no sandbox, so it is given nothing but the canonical solutions.
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEER = """
import json, sys
from human_eval.evaluation import evaluate_functional_correctness as evaluate
scores = evaluate("peer.jsonl", [1], int(sys.argv[1]), 3.0, sys.argv[2])
print(json.dumps({"score": float(scores["pass@1"])}))
"""


def timed(command: list[str | Path], folder: Path) -> float:
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    if done.returncode or json.loads(done.stdout[done.stdout.index("{") :])["score"] != 1:
        sys.exit(f"{command[0]} did not pass every solution:\n{done.stdout}\n{done.stderr}")
    return seconds


def write_samples(data: Path, samples: int, folder: Path) -> int:
    with gzip.open(data) as lines:
        rows = [json.loads(line) for line in lines] * samples
    for name, keys in (("ape", ("id", "answer")), ("peer", ("task_id", "completion"))):
        pairs = ((row["task_id"], row["canonical_solution"]) for row in rows)
        text = "".join(json.dumps(dict(zip(keys, pair, strict=True))) + "\n" for pair in pairs)
        (folder / f"{name}.jsonl").write_text(text)
    return len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--samples", type=int, default=1, help="solutions for each problem")
    parser.add_argument("--rounds", type=int, default=3, help="the best of these counts")
    options = parser.parse_args()
    data = options.data.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        python = folder / "peer/bin/python"
        subprocess.run(["uv", "venv", "-q", "-p", sys.executable, folder / "peer"], check=True)
        install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", python, "human-eval"]
        subprocess.run(install, check=True)
        count = write_samples(data, options.samples, folder)
        for workers in options.workers:
            ape: list[str | Path] = [Path(sys.executable).with_name("ape"), "run", "humaneval"]
            ape += ["--model", "replay:ape.jsonl", "--fresh", "--json"]
            ape += ["--set", f"data.path={data}", "--set", f"run.checker_workers={workers}"]
            peer: list[str | Path] = [python, "-c", PEER, str(workers), data]
            rounds = [(timed(ape, folder), timed(peer, folder)) for _ in range(options.rounds)]
            ours, theirs = map(min, zip(*rounds, strict=True))
            print(
                f"{count} solutions, {workers} workers: APE {ours:.2f} s, "
                f"human-eval {theirs:.2f} s, APE is {theirs / ours:.2f} times as fast"
            )


if __name__ == "__main__":
    main()
