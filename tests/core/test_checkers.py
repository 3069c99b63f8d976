import os
import threading

import pytest

import ape
from ape.checker import Checker, Passed
from ape.errors import InputError
from ape.testing import ScriptedModel
from support.doubling import right, set_check
from support.endpoint import fail, say, task

ASYNC = "async def check(self, data, solution, attempt):"


@pytest.mark.parametrize("start", ["auto", "spawn"])
def test_a_checker_that_misbehaves_costs_that_attempt_alone(project, bench, start):
    bench(rows=40, run={"checker_timeout": 1.5, "checker_start": start, "solver_workers": 32})
    set_check(
        project,
        "if data.k == 20: 5**5**5**5\n"
        "if data.k == 22: os._exit(0)\n"
        "if data.k == 24: sys.exit(0)\n"
        "if data.k == 26: os.kill(os.getpid(), 11)\n"
        "if data.k == 28: 1 / 0\n"
        "if data.k == 30: return True\n"
        "return Passed()",
    )
    project.run(code=1)
    others = {r["id"]: r["status"] for r in project.records() if r["status"] != "passed"}
    assert others == {"20": "timeout"} | dict.fromkeys(["22", "24", "26", "28", "30"], "error")
    assert (
        "ZeroDivisionError: division by zero (checker.py, line 9)"
        in project.records()[27]["reason"]
    )


def test_an_adapter_that_hangs_or_has_a_bug_is_no_wrong_answer(project, bench):
    bench(rows=3, run={"checker_timeout": 1.5})
    project.write(
        "adapter.py",
        """
        def last_answer(raw, row):
            while row.k == 1: pass
            return misspelled if row.k == 2 else "6"
        """,
    )
    project.run(code=1)
    assert project.statuses() == ["timeout", "error", "passed"]


def test_time_in_the_checkers_queue_is_not_charged(project, bench):
    bench(rows=8, run={"checker_timeout": 1.5, "attempt_timeout": 1.5})
    set_check(project, "time.sleep(0.3)\nreturn Passed()")
    project.run()
    assert project.statuses() == ["passed"] * 8


def test_checker_workers_check_at_once_in_processes_of_their_own(project, bench):
    bench(rows=3, run={"checker_workers": 3, "checker_timeout": 30})
    set_check(
        project,
        "open(f'here{data.k}', 'w').close()\n"
        "while not all(os.path.exists(f'here{k}') for k in (1, 2, 3)): time.sleep(0.01)\n"
        "return Passed(metadata={'pid': os.getpid()})",
    )
    project.run()
    assert len({record["metadata"]["pid"] for record in project.records()}) == 3


@pytest.mark.parametrize("start", ["auto", "spawn"])
def test_a_solution_and_a_checker_that_cannot_be_pickled_still_work(project, bench, start):
    bench(run={"checker_start": start})
    project.write("adapter.py", "def last_answer(raw): return (word for word in raw.split())")
    project.write(
        "checker.py",
        """
        import threading
        from ape.checker import Checker, Passed

        class Doubled(Checker):
            def __init__(self):
                self.lock = threading.Lock()
            def check(self, data, solution):
                return Passed(metadata={"words": list(solution), "lock": self.lock})
        """,
    )
    project.run()
    assert project.records()[0]["metadata"]["words"] == ["ANSWER:", "2"]


def test_a_class_that_cannot_cross_gets_a_message(tmp_path):
    lock = threading.Lock()

    class Local(Checker):
        def check(self, data, solution):
            return Passed(metadata={"lock": lock, "pid": os.getpid()})

    (tmp_path / "rows.csv").write_text("id\n1\n")
    config = {
        "data": {"path": tmp_path / "rows.csv"},
        "prompt": {"text": "Go"},
        "checker": {"callable": Local},
        "run": {"checker_start": "spawn"},
    }
    with pytest.raises(InputError, match="Define it in a module"):
        ape.run(config, model=ScriptedModel(["x"]), output=tmp_path)


def test_a_constructor_that_raises_is_found_before_any_call(project, bench):
    endpoint = bench()
    set_check(
        project,
        "raise OSError('no database')\n",
        "def check(self, d, s): ...\n    def __init__(self):",
    )
    assert "no database" in project.run(code=2).stderr and not endpoint.requests


def test_an_async_checker_shares_the_runs_retries_and_account(project, bench):
    verdicts = {"1": iter([fail(503), say("yes")]), "2": iter([fail(503)] * 3)}
    bench(
        lambda r: next(verdicts[task(r)]) if task(r).isdigit() else right(r),
        rows=3,
        run={"checker_timeout": 1.5},
    )
    set_check(
        project,
        "from ape.messages import Message\n"
        "if data.k == 3: await asyncio.sleep(600)\n"
        "judge = attempt.engine.caller(name='judge')\n"
        "reply = await attempt.call(judge, [Message('user', str(data.k))])\n"
        "return Passed(reply.message.content)",
        ASYNC,
    )
    project.run(code=1)
    assert project.statuses() == ["passed", "error", "timeout"]
    assert project.records()[0]["usage"]["calls"] == 2


def test_a_checker_can_grade_the_work_so_far_at_the_time_limit(project, bench):
    project.write("slow.py", "import asyncio\nasync def solve(attempt): await asyncio.sleep(600)")
    bench(solver={"callable": "slow.solve"}, run={"attempt_timeout": 0.3})
    project.write("adapter.py", "def last_answer(transcript): return len(transcript)")
    set_check(
        project,
        "return Passed(score=solution / 4)",
        "grades_unfinished = True\n    def check(self, data, solution):",
    )
    project.run()
    assert [(r["status"], r["score"], r["unfinished"]) for r in project.records()] == [
        ("timeout", 0.25, True)
    ]


def test_a_cancellation_of_the_checkers_own_is_an_error(project, bench):
    bench(rows=2)
    body = "if data.k == 1: raise asyncio.CancelledError\nreturn Passed()"
    set_check(project, body, "async def check(self, data, solution):")
    project.run(code=1)
    assert project.statuses() == ["error", "passed"]


def test_a_forked_child_and_metadata_that_refers_to_itself_cause_no_timeout(project, bench):
    bench(rows=2, run={"checker_timeout": 20})
    body = """if data.k == 1:
    os._exit(3) if os.fork() else time.sleep(60)
node = {}
node.update(parent=node, child=node)
return Passed(metadata=node)"""
    set_check(project, body)
    project.run(code=1)
    assert project.statuses() == ["error", "passed"]
