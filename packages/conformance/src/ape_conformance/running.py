"""Conformance suites for what surrounds a run: sinks, executors and commands."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from ape.errors import Fault
from ape.messages import Message
from ape.model import Reply
from ape.testing import ScriptedModel, Turn, call
from ape_conformance.base import AWKWARD, Suite, table


class SinkSuite(Suite):
    """A sink, told of attempts that end in different ways and hold awkward text."""

    kind = "sink"

    def placed(self) -> dict[str, Any]:
        return table("sinks.tried", "callable", self.name, self.options)

    def test_takes_every_kind_of_record_and_spoils_none(self, tmp_path: Path, capsys: Any) -> None:
        turns: list[tuple[str, Turn]] = [
            ("passed", "4"),
            ("failed", f"{AWKWARD}\n\ud800"),
            ("parsing_failed", call("no_such_tool", text=AWKWARD)),
            ("truncated", Reply(Message("assistant", ""), "length")),
            ("error", Fault(AWKWARD)),
        ]
        model = ScriptedModel(lambda request: turns[request.run][1])
        for _ in range(2):  # the second run meets the first one's files
            records = self.run(tmp_path, model__provider=model, run__runs_per_data=len(turns))
            assert [record.status for record in records] == [status for status, _ in turns]
            shown = capsys.readouterr()
            assert "failed and was dropped" not in shown.err, shown.err
            assert not shown.out, "text on standard output would spoil --json"
            assert "\x1b[31m\x00" not in shown.err, "a model's escape codes reached the terminal"


class ExecutorSuite(Suite):
    """An executor, which must give the records that the local one gives."""

    kind = "executor"
    rows = tuple({"id": str(n), "question": AWKWARD, "answer": str(n)} for n in range(1, 7))

    def test_gives_the_same_records_as_a_local_run(self, tmp_path: Path) -> None:
        tried, local = (
            [
                (r.id, r.run, r.status, r.score, r.answer, r.metadata, r.usage, r.transcript)
                for r in self.run(tmp_path, run__executor=name, run__runs_per_data=2)
            ]
            for name in (self.name, "local")
        )
        assert tried == local, f"it gave {tried}, and a local run {local}"


class CommandSuite(Suite):
    """A command, called as a user would."""

    kind = "command"

    def test_has_help(self, tmp_path: Path) -> None:
        done = subprocess.run(
            [sys.executable, "-m", "ape", self.name, "--help"],
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0 and "Usage" in done.stdout, done.stdout + done.stderr
        assert not any(tmp_path.iterdir()), "asking for help wrote files"
