import json
import signal

import psutil
import pytest

from support.endpoint import Response, call, results, task
from support.project import wait_until

ECHO = {"echo": {"callable": "tools.echo"}}
TOOL = 'import os\ndef echo() -> str:\n    """Says hello."""\n    return {}'


def double(request):
    return str(2 * int(task(request)))


@pytest.fixture
def gate(tmp_path):
    """Checkers leave their process id in this folder, and wait until it holds `open`."""
    (tmp_path / "gate").mkdir()
    return tmp_path / "gate"


def held(project):
    path = project.folder / "output/results.jsonl.pending"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_late_worker_takes_over_the_answers_of_a_killed_one(
    project, cluster, doubling, gate, start
):
    server = doubling(double, 60, checker={"gate": str(gate)})
    [first] = cluster.add("a")
    driver = start("--cluster", cluster.address)
    wait_until(lambda: len(held(project)) == 17 and any(gate.iterdir()))
    [checker] = gate.iterdir()
    cluster.add("b")
    wait_until(lambda: len(held(project)) == 34)
    first.kill()
    wait_until(lambda: gone(int(checker.name)))
    (gate / "open").touch()

    assert "Lost the worker" in driver.communicate(timeout=120)[1]
    assert driver.returncode == 0
    records = project.records()
    assert [(r["id"], r["status"]) for r in records] == [(str(n), "passed") for n in range(60)]
    assert {r["metadata"]["worker"] for r in records} == {"b"}
    assert len(server.requests) == project.summary()["usage"]["calls"] == 60


def test_a_killed_driver_leaves_nothing_running_and_no_answer_is_bought_twice(
    project, cluster, doubling, gate, start
):
    server = doubling(double, 60, checker={"gate": str(gate)})
    workers = cluster.add("a", "b")
    driver = start("--cluster", cluster.address)
    wait_until(lambda: len(held(project)) == 34)
    started = [p.pid for w in workers for p in psutil.Process(w.pid).children(recursive=True)]
    assert len(started) >= 4
    driver.kill()
    wait_until(lambda: all(map(gone, started)))
    (gate / "open").touch()

    project.run("--cluster", cluster.address)
    assert project.statuses() == ["passed"] * 60
    assert len(server.requests) == project.summary()["usage"]["calls"] == 60


@pytest.mark.parametrize("loss", ["interrupt", "scheduler"])
def test_calls_of_unfinished_attempts_stay_on_the_bill(project, cluster, doubling, start, loss):
    server = doubling(
        lambda request: Response(fault="hang") if results(request) else call(("echo", {})),
        3,
        tools=ECHO,
        run={"requests_per_minute": 6000},  # so the driver knows of a call before the next goes out
    )
    project.write("tools.py", TOOL.format('"hello"'))
    cluster.add("a")
    driver = start("--cluster", cluster.address)
    wait_until(lambda: server.in_flight == 3 and len(server.requests) == 6)
    if loss == "interrupt":
        driver.send_signal(signal.SIGINT)
    else:
        cluster.scheduler.kill()
    error = driver.communicate(timeout=120)[1]

    assert "Traceback" not in error, error
    assert driver.returncode == (130 if loss == "interrupt" else 1)
    assert ("scheduler was lost" in error) == (loss == "scheduler")
    wait_until(lambda: server.in_flight == 0)
    assert project.summary()["usage"]["calls"] == 3
    server.script = lambda request: "ANSWER: 0"
    project.run()
    assert len(server.requests) == 9
    assert [record["usage"]["calls"] for record in project.records()] == [2, 2, 2]


def test_an_attempt_that_kills_its_worker_each_time_ends_in_error(project, doubling):
    doubling(lambda _: call(("echo", {})), 1, tools=ECHO)
    project.write("tools.py", TOOL.format("os._exit(1)"))
    project.run("--cluster", "local:1", code=1)
    [record] = project.records()
    assert (record["status"], record["reason"][:14]) == ("error", "3 workers died")
