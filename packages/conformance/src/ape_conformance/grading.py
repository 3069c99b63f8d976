"""Conformance suites for what grades an answer: adapters and checkers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ape.checker import Checker, CheckResult, Passed
from ape.host import Benchmark
from ape.record import Record
from ape.testing import ScriptedModel
from ape_conformance.base import AWKWARD, Suite, table, without_errors

_NONSENSE = (AWKWARD, "I do not know.", "9" * 5000, "((", "-")


class ShowsSolution(Checker[Any, Any]):
    """Puts what the adapter gave into the record."""

    async def check(self, data: Any, solution: Any) -> CheckResult:
        return Passed(metadata={"solution": repr(solution)})


class _Grading(Suite):
    def graded(self, folder: Path, replies: Sequence[str]) -> list[Record]:
        """The first row's record for each reply."""
        assert replies, "give at least one example"
        model = ScriptedModel(lambda request: replies[request.run])
        keys = {"data__limit": 1, "run__runs_per_data": len(replies), "solver__middleware": []}
        return self.run(folder, model__provider=model, **keys)


class AdapterSuite(_Grading):
    """An adapter. `examples` maps replies to their solutions; it must reject `unparsable`."""

    kind = "adapter"
    examples: Mapping[str, Any]
    unparsable: Sequence[str] = ()

    def placed(self) -> dict[str, Any]:
        keys = table("adapter", "callable", self.name, self.options)
        return keys | {"checker.callable": f"{__name__}:ShowsSolution"}

    def test_gives_each_solution_whatever_came_before(self, tmp_path: Path) -> None:
        replies = [*self.examples, *reversed(list(self.examples))]
        for reply, record in zip(replies, self.graded(tmp_path, replies), strict=True):
            got = record.metadata.get("solution", record.reason)
            assert got == repr(self.examples[reply]), f"{reply!r} gave {got}"

    def test_raises_where_there_is_no_answer(self, tmp_path: Path) -> None:
        records = without_errors(self.graded(tmp_path, [*self.unparsable, *_NONSENSE]))
        for number, record in enumerate(records):
            assert record.metadata.get("solution") != "None", "raise, instead of giving None"
            if number < len(self.unparsable):
                assert record.status == "parsing_failed", f"it takes {record.answer!r}"


class CheckerSuite(_Grading):
    """A checker. `right` and `wrong` are replies to the first of `rows`."""

    kind = "checker"
    right: Sequence[str]
    wrong: Sequence[str]

    def placed(self) -> dict[str, Any]:
        return table("checker", "callable", self.name, self.options)

    def test_right_passes_and_wrong_fails_every_time(self, tmp_path: Path) -> None:
        assert self.right and self.wrong, "give examples in both `right` and `wrong`"
        replies = [*self.right, *self.wrong] * 3
        scores = dict[str, float]()
        for reply, record in zip(replies, self.graded(tmp_path, replies), strict=True):
            wanted = "passed" if reply in self.right else "failed"
            assert record.status == wanted, f"{reply!r} got {record.status}: {record.reason}"
            assert scores.setdefault(reply, record.score) == record.score, f"{reply!r} varies"

    def test_nonsense_neither_passes_nor_breaks_it(self, tmp_path: Path) -> None:
        for record in without_errors(self.graded(tmp_path, _NONSENSE)):
            assert record.status != "passed", f"it passes {record.answer!r}"

    def test_its_reference_answer_passes_if_it_has_one(self, tmp_path: Path) -> None:
        benchmark = Benchmark(self.configure(tmp_path))
        row = benchmark.schema.model_validate(self.rows[0])
        if (reply := benchmark.grader.make_checker().reference(row)) is not None:
            (record,) = self.graded(tmp_path, [reply])
            assert record.status == "passed", f"{reply!r} got {record.status}: {record.reason}"
