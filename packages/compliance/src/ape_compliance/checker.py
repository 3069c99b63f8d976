"""A rubric as the adapter and the checker of a benchmark."""

from collections.abc import Sequence
from typing import Any

from ape import json
from ape.checker import Checker, CheckResult, Failed, Passed
from ape.config import Config
from ape.messages import Message
from ape_compliance.rubric import Rubric


class Steps:
    """The attempt's transcript, as a solution."""

    def __init__(self, transcript: Sequence[Message]) -> None:
        self.messages = transcript

    def __str__(self) -> str:
        return f"{sum(len(message.tool_calls) for message in self.messages)} tool calls"


def trace(transcript: list[Message]) -> Steps:
    """The adapter for a rubric."""
    return Steps(transcript)


class RubricChecker(Checker[Any, Steps]):
    """Scores the share of applicable checks that pass. Only a full score is `passed`."""

    grades_unfinished = True

    def __init__(self, config: Config, rubric: str) -> None:
        self._rubric = Rubric(rubric, config.folder)

    @classmethod
    def identity(cls, config: Config) -> str | None:
        """Keeps records that different versions of the rubric graded apart."""
        reference = config.checker.options.get("rubric")
        return Rubric(reference, config.folder).digest if reference else None

    def check(self, data: Any, solution: Steps) -> CheckResult:
        grade = self._rubric.grade(solution.messages)
        metadata = {"checks": json.plain(grade.checks), "phases": grade.phases}
        if grade.score == 1:
            return Passed(metadata=metadata)
        failed = ", ".join(check.id for check in grade.checks if check.status == "fail")
        reason = f"Failed {failed}" if failed else "No check applied"
        return Failed(reason, metadata=metadata, score=grade.score or 0.0)
