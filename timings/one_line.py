"""Times a file of one-line problems beside the same problems as a config benchmark.

Both run against a loopback server that answers at once. It also times the same problems over MCP.

    python timings/one_line.py [PROBLEMS]
"""

import asyncio
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.endpoint import Endpoint, task
from support.project import APE

ROUNDS = 3
CONFIG = """
data = { path = "rows.csv", fields = { id = "str", a = "int", b = "int" } }
prompt.text = '''What is {{a}} + {{b}}?

Put your final answer, and nothing else, between <answer> and </answer>.'''
adapter.callable = "tags"
checker.callable = "checker.Sum"
"""
CHECKER = """
from ape.checker import Checker, Failed, Passed

class Sum(Checker):
    def check(self, data, solution):
        return Passed() if int(solution) == data.a + data.b else Failed()
"""


def write(folder, count):
    rows = [(f"p{n}", n, 7 * n % 101) for n in range(count)]
    lines = (
        f'bench("{id}", lambda: promptval("What is {a} + {b}?") == {a + b})' for id, a, b in rows
    )
    files = {
        "lines.py": "from ape_simple import bench, promptval\n" + "\n".join(lines),
        "rows.csv": "id,a,b\n" + "\n".join(",".join(map(str, row)) for row in rows),
        "config.toml": CONFIG,
        "checker.py": CHECKER,
    }
    for name, text in files.items():
        (folder / name).write_text(text)


def solve(prompt):
    return f"<answer>{sum(map(int, re.findall(r'[0-9]+', prompt)))}</answer>"


def child_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(folder, target, url, count):
    """Wall and CPU seconds."""
    command = [APE, "run", target, "--model", "openai:m", f"--set=model.base_url={url}"]
    wall, cpu = time.perf_counter(), child_seconds()
    done = subprocess.run(
        [*command, "--fresh", "--json"], cwd=folder, capture_output=True, check=True
    )
    assert json.loads(done.stdout)["statuses"] == {"passed": count}
    return time.perf_counter() - wall, child_seconds() - cpu


async def served(folder, count):
    """Seconds to connect, and for each setup with its grade."""
    server = StdioServerParameters(command=APE, args=["serve", "lines.py"], cwd=folder)
    began = time.perf_counter()
    with (folder / "stderr.txt").open("w") as log:
        async with Client(stdio_client(server, log)) as client:
            await client.list_tools()
            ready = time.perf_counter()
            for n in range(count):
                prompt = await client.call_tool("setup_problem", {"problem_id": f"p{n}"})
                answer = solve(prompt.content[0].text)
                grade = await client.call_tool("grade_problem", {"transcript": answer})
                assert json.loads(grade.content[0].text)["score"] == 1
            return ready - began, (time.perf_counter() - ready) / count


def main(count):
    endpoint = Endpoint(lambda request: solve(task(request)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, count)
        times = {"config.toml": [], "lines.py": []}
        for _ in range(ROUNDS):
            for target, taken in times.items():
                taken.append(run(folder, target, endpoint.url, count))
        start, each = asyncio.run(served(folder, min(count, 1000)))
    endpoint.close()
    print(f"{count:,} problems, best of {ROUNDS}")
    for column, clock in enumerate(("wall", "CPU")):
        config, lines = (min(row[column] for row in taken) for taken in times.values())
        print(
            f"{clock:<5} config {config:.2f} s, one-line {lines:.2f} s, ratio {lines / config:.2f}"
        )
    print(f"MCP   {start:.2f} s to connect, {1000 * each:.1f} ms for a setup and its grade")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
