"""Conformance suites for what produces an answer: models, tools, middleware and solvers."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ape import json
from ape.errors import Fault
from ape.host import Benchmark, run_blocking
from ape.messages import Message
from ape.model import Reply, Request
from ape.record import Record
from ape.testing import ScriptedModel, Turn, call
from ape_conformance.base import Suite, table, without_errors


class ModelSuite(Suite):
    """A model. `options` are its `[model]` keys: point them at a server of your own."""

    kind = "model"

    def placed(self) -> dict[str, Any]:
        return table("model", "provider", self.name, self.options)

    def test_calls_at_once_each_get_a_sound_reply(self, tmp_path: Path) -> None:
        config = self.configure(tmp_path)
        row = self.rows[0]
        question = [Message("user", row["question"])]
        requests = [Request(list(question), id=str(row["id"])) for _ in range(3)]

        async def ask() -> list[Reply]:
            model = Benchmark(config).make_model(config.model)
            try:
                return await asyncio.gather(*map(model.complete, requests))
            finally:
                await model.aclose()

        replies = run_blocking(ask())
        for request, reply in zip(requests, replies, strict=True):
            assert request.messages == question, "it changed the request's messages"
            assert isinstance(reply, Reply), f"it gave {reply!r}, not an ape.model.Reply"
            assert reply.message.role == "assistant", "a reply's role is `assistant`"
            assert isinstance(reply.message.content, str), "content is text, even if empty"
            if usage := reply.usage:
                assert 0 <= usage.cached_tokens <= usage.input_tokens, "cached is part of input"
                assert 0 <= usage.reasoning_tokens <= usage.output_tokens, "reasoning is output"

    def test_answers_in_a_run(self, tmp_path: Path) -> None:
        for record in without_errors(self.run(tmp_path)):
            assert record.answer, f"it gave no answer: {record.reason}"


class ToolSuite(Suite):
    """A tool. `calls` work in this order; any that read state come before those that write it."""

    kind = "tool"
    calls: Sequence[Message]
    repeatable = True
    """Whether the same calls give the same results in each attempt."""

    def placed(self) -> dict[str, Any]:
        return table("tools.tried", "callable", self.name, self.options) | {"solver.middleware": []}

    def test_describes_itself_as_providers_require(self, tmp_path: Path) -> None:
        model = ScriptedModel(["4"])
        without_errors(self.run(tmp_path, model__provider=model))
        assert model.requests[0].tools, "it offers no tool"
        for schema in model.requests[0].tools:
            name = schema["name"]
            assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"providers refuse the name {name!r}"
            assert schema["description"].strip(), f"{name} has no docstring for the model"
            assert schema["parameters"].get("type") == "object", f"{name} must take an object"
            json.dumps(schema)

    def test_its_calls_work(self, tmp_path: Path) -> None:
        assert self.calls, "give at least one example in `calls`"
        for result in self._results(tmp_path, self.calls)[0]:
            assert not result.error, f"{result.name} gave {result.content!r}"

    def test_no_attempt_sees_another(self, tmp_path: Path) -> None:
        for workers in (1, 2):
            first, second = self._results(tmp_path, self.calls, runs=2, workers=workers)
            for one, other in zip(first, second, strict=True):
                same = one.content == other.content if self.repeatable else one.error == other.error
                assert same, f"one attempt got {one.content!r}, the next {other.content!r}"

    def test_bad_arguments_do_not_end_the_attempt(self, tmp_path: Path) -> None:
        example = self.calls[0].tool_calls[0]
        wrong: dict[str, Any] = {key: {"not": ["expected"]} for key in example.arguments}
        bad = [call(example.name), call(example.name, **wrong)]
        after = self._results(tmp_path, [*bad, *self.calls])[0][len(bad) :]
        assert not any(result.error for result in after), "a bad call broke the calls after it"

    def _results(
        self, folder: Path, calls: Sequence[Message], runs: int = 1, workers: int = 1
    ) -> list[list[Message]]:
        records = self.run(
            folder,
            model__provider=ScriptedModel([*calls, "4"]),
            solver__max_steps=len(calls) + 1,
            data__limit=1,
            run__runs_per_data=runs,
            run__solver_workers=workers,
        )
        return [_tool_results(record) for record in without_errors(records)]


class MiddlewareSuite(Suite):
    """A middleware, around an attempt that calls a tool, gets a long error, and answers."""

    kind = "middleware"

    def placed(self) -> dict[str, Any]:
        keys = {"solver.middleware": ["tried"], "tools.probe.callable": f"{__name__}:probe"}
        return table("middleware.tried", "callable", self.name, self.options) | keys

    def test_a_right_answer_passes_and_every_call_has_its_result(self, tmp_path: Path) -> None:
        def reply(request: Request) -> Turn:
            used = request.memo["used"] = request.memo.get("used", 0) + bool(request.tools)
            return call("probe", fails=used == 2) if request.tools and used < 3 else "4"

        model = ScriptedModel(reply)
        for record in self.run(tmp_path, model__provider=model, run__runs_per_data=3):
            assert record.status == "passed", f"it became {record.status}: {record.reason}"
            assert len(_tool_results(record)) == 2, "the transcript lost a tool's result"
        for request in model.requests:
            asked = [one.id for message in request.messages for one in message.tool_calls]
            answered = [m.tool_call_id for m in request.messages if m.role == "tool"]
            assert asked == answered, "providers refuse a call without its result"

    def test_a_wrong_answer_fails_and_an_outage_is_an_error(self, tmp_path: Path) -> None:
        _wrong_answer_and_outage(self, tmp_path)


class SolverSuite(Suite):
    """A solver. The scripted model says `4`; a solver without a model must answer so itself."""

    kind = "solver"
    uses_model = True

    def placed(self) -> dict[str, Any]:
        return table("solver", "callable", self.name, self.options)

    def test_each_attempt_gets_its_answer(self, tmp_path: Path) -> None:
        model = ScriptedModel(lambda _: "4")
        for record in self.run(tmp_path, model__provider=model, run__runs_per_data=3):
            assert record.status == "passed", f"{record.answer!r} got {record.reason}"
            assert record.transcript[-1].role != "user", "the transcript lacks the answer"
            assert record.usage.calls or not self.uses_model, "its calls must be counted"
        if self.uses_model:
            _wrong_answer_and_outage(self, tmp_path)


def probe(fails: bool) -> str:
    """Give a short result, or a long error."""
    if fails:
        raise ValueError("broken " * 500)
    return "fine"


def _tool_results(record: Record) -> list[Message]:
    return [message for message in record.transcript if message.role == "tool"]


def _wrong_answer_and_outage(suite: Suite, folder: Path) -> None:
    turns: dict[str, Turn] = {"failed": "5", "error": Fault("The provider is down")}
    for status, turn in turns.items():
        for record in suite.run(folder, model__provider=ScriptedModel([turn] * 100)):
            assert record.status == status, f"{turn!r} gave {record.status}, not {status}"
