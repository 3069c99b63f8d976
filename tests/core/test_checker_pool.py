import asyncio
import time

import pytest

from ape._base.uptime import Uptime
from ape._benchmark.adapter import Submission
from ape._benchmark.grader import Grader
from ape._checking.pool import Pool
from ape._checking.process import CheckerProcess
from ape._plugins.folder import Folder
from ape.host import load
from support.doubling import set_check


@pytest.fixture
def batch_sizes(project, bench, monkeypatch):
    """Grades so many answers at once, while each turn of the loop takes `busy` seconds."""
    sizes = []
    send = CheckerProcess.send

    def counting(process, value):
        if isinstance(value, list):
            sizes.append(len(value))
        send(process, value)

    async def keep_busy(seconds):
        while True:
            time.sleep(seconds)
            await asyncio.sleep(0)

    async def grade(count, busy):
        [config] = load(project.folder / "config.toml")
        pool = Pool(1, Uptime())
        number = pool.add(Grader(config, Folder(config.folder)))
        await pool.load(number)
        hog = asyncio.create_task(keep_busy(busy))
        submission = Submission({"k": 1}, "ANSWER: 2", None, None, 0)
        try:
            verdicts = await asyncio.gather(*(pool.grade(number, submission) for _ in range(count)))
        finally:
            hog.cancel()
            await pool.close()
        assert [verdict.status for verdict in verdicts] == ["passed"] * count
        return sizes

    bench()
    monkeypatch.setattr(CheckerProcess, "send", counting)
    return lambda count, busy: asyncio.run(grade(count, busy))


def test_quick_checks_cross_in_batches_however_busy_the_run_is(batch_sizes):
    assert max(batch_sizes(100, busy=0.02)) >= 8


def test_slow_checks_cross_singly_so_that_workers_can_share_them(project, batch_sizes):
    set_check(project, "time.sleep(0.02)\nreturn Passed()")
    assert batch_sizes(6, busy=0) == [1] * 6


def test_a_verdict_of_many_reads_and_lines_goes_to_its_own_row(project, bench):
    bench(rows=40, run={"solver_workers": 40})
    set_check(project, 'return Failed(f"{data.k}\\n" * (900_000 if data.k % 13 == 0 else 1))')
    project.run()
    reasons = {int(record["id"]): record["reason"] for record in project.records()}
    assert reasons == {k: f"{k}\n" * (900_000 if k % 13 == 0 else 1) for k in range(1, 41)}
