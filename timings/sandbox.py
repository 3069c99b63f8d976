"""The cost of the sandbox beside a bare bubblewrap start, and of 32 workspace attempts at once."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import ape
from ape.checker import Checker, Failed, Passed
from ape.middleware import Middleware
from ape.testing import ScriptedModel, call

BARE = "bwrap --unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev bash -c true"
CALLS = 200


class Beside(Middleware):
    """Times each tool call, and a bare start just before it, so that both meet the same load."""

    def __init__(self):
        self.bare, self.ours = [], []

    async def tool_call(self, proceed, attempt, call):
        began = time.perf_counter()
        subprocess.run(BARE.split(), check=True)
        between = time.perf_counter()
        result = await proceed(attempt, call)
        self.bare.append(between - began)
        self.ours.append(time.perf_counter() - between)
        assert not result.error, result.content
        return result


def made(workspace) -> str:
    return (workspace / "made").read_text()


class MadeOnce(Checker):
    async def check(self, data, solution):
        return Passed() if solution == "x\n" else Failed()


def run(rows, commands, middleware=()):
    """The seconds that so many attempts take at once, each running these commands."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "rows.csv")
        data.write_text("id\n" + "".join(f"{n}\n" for n in range(rows)))
        turns = [call("bash", command=command) for command in (*commands, "echo x >> made")]
        config = {
            "data": {"path": str(data)},
            "prompt": {"text": "Task {{id}}"},
            "solver": {"tools": ["bash"], "max_steps": CALLS + 2, "middleware": list(middleware)},
            "adapter": {"callable": made},
            "checker": {"callable": MadeOnce},
            "run": {"solver_workers": rows},
            "cli": {"enabled": False},
        }
        began = time.perf_counter()
        summary = ape.run(config, model=ScriptedModel([*turns, "done"]), output=Path(folder, "out"))
        assert summary.score == 1, summary
        return time.perf_counter() - began


if __name__ == "__main__":
    run(1, ["true"] * CALLS, [beside := Beside()])
    bare, ours = statistics.median(beside.bare), statistics.median(beside.ours)
    print(f"bash call {ours * 1e3:.1f} ms, bare start {bare * 1e3:.1f} ms: {ours / bare:.2f}x")
    one, many = run(1, ["sleep 2"]), run(32, ["sleep 2"])
    print(f"32 attempts that sleep 2 s take {many:.2f} s, one takes {one:.2f} s: {many / one:.2f}x")
    print(f"32 attempts of 20 trivial calls: {32 * 20 / run(32, ['true'] * 19):.0f} calls a second")
