"""What components may be, and what happens when one returns or raises the wrong thing."""

import asyncio
import json
import os
from types import SimpleNamespace

import pytest

import ape
from ape.checker import Checker, Passed
from ape.errors import InputError
from ape.host import load
from ape.plugins import installed
from ape.results import Results
from support.doubling import doubling, right, set_check
from support.endpoint import call, results, say, task
from support.project import Project

HEAD = """
import asyncio, os, pathlib
from ape.errors import Ended, Stopped
from ape.messages import Message
from ape.middleware import Middleware
from ape.model import Model
from ape.record import Verdict
"""


@pytest.fixture
def own(project, bench):
    """Runs the doubling benchmark in this process, with parts from `own.py`."""

    def run(source, script=right, rows=1, **tables):
        project.write("own.py", HEAD + source)
        endpoint = bench(script, rows, **tables)
        summary = ape.run(project.folder, fresh=True, set={"cli.enabled": False})
        return SimpleNamespace(
            summary=summary, records=list(Results(project.folder)), requests=endpoint.requests
        )

    return run


def using(*calls):
    return lambda request: right(request) if results(request) else call(*calls)


@pytest.mark.parametrize(
    "source",
    [
        "async def solve(attempt): return (await attempt.ask()).content",
        "async def solve(a): return (await a.ask()).content",
        "def solve(attempt): return f'ANSWER: {2 * attempt.row.k}'",
        "async def solve(attempt, config, factor=2): return f'ANSWER: {factor * attempt.row.k}'",
        "class solve:\n    async def __call__(self, attempt): return 'ANSWER: 2'",
        "async def solve(attempt):\n"
        "    reply = await attempt.call(attempt.engine.model, attempt.messages)\n"
        "    return reply.message.content",
    ],
)
def test_a_solver_can_be_named_directly(own, source):
    assert own(source, solver={"callable": "own.solve"}).summary.statuses == {"passed": 1}


@pytest.mark.parametrize(
    ("source", "roles"),
    [
        ("def prompt(row): return f'Double {row.k}.'", ["user"]),
        ("prompt = lambda r: f'Double {r.k}.'", ["user"]),
        ("def prompt(row, template): return template.replace('{{ k }}', str(row.k))", ["user"]),
        ("def prompt(row): return Message('user', 'Double 1.')", ["user"]),
        (
            "def prompt(row): return [{'role': 'developer', 'content': 'Hi'},"
            " {'role': 'user', 'content': [{'type': 'text', 'text': 'Double 1.'}]}]",
            ["system", "user"],
        ),
    ],
)
def test_a_prompt_can_be_named_directly_and_give_dicts(own, source, roles):
    [request] = own(source, prompt={"callable": "own.prompt"}).requests
    assert [m["role"] for m in request["messages"]] == roles and task(request) == "Double 1."


@pytest.mark.parametrize(
    "value", ["None", "[]", "7", "[{'role': 'robot', 'content': ''}]", "[{'text': 'Hi'}]"]
)
def test_a_prompt_that_gives_anything_else_is_named_before_any_call(own, value):
    with pytest.raises(InputError, match=r"The prompt 'own\.prompt' gave"):
        own(f"def prompt(row): return {value}", prompt={"callable": "own.prompt"})


@pytest.mark.parametrize(
    "body",
    [
        "return 2",
        "return {'answer': 2}",
        "return await attempt.ask()",
        "pass",
        "raise Ended('skipped')",
        "raise SystemExit(3)",
        "attempt.add({'role': 'user'})",
    ],
)
def test_a_solver_that_breaks_its_contract_is_named_in_a_readable_record(own, body):
    [record] = own(f"async def solve(attempt): {body}", solver={"callable": "own.solve"}).records
    assert (record.status, record.cause) == ("error", "solver") and "own.solve" in record.reason


@pytest.mark.parametrize(
    ("method", "body"),
    [
        ("model_call", "raise Ended('skipped')"),
        ("model_call", "raise Ended('passed', 'Why not')"),
        ("model_call", "await proceed(*more)"),
        ("tool_call", "return 'text'"),
        ("tool_call", "return Message('tool', {'a': 1})"),
        ("parse", "return True"),
        ("parse", "return Verdict('skipped')"),
        ("parse", "return Verdict('passed', 7)"),
    ],
)
def test_so_is_a_middleware(own, method, body):
    source = f"class Odd(Middleware):\n    async def {method}(self, proceed, *more): {body}"
    solver = {"middleware": ["compaction", "own.Odd", "reformat"], "tools": ["notebook"]}
    [record] = own(source, using(("session_notebook", {})), solver=solver).records
    assert (record.status, record.cause) == ("error", "middleware") and "own.Odd" in record.reason


def test_so_is_a_model(own):
    source = "class Odd(Model):\n    async def complete(self, request): return 'ANSWER: 2'"
    [record] = own(source, model={"provider": "own.Odd", "base_url": None}).records
    assert (record.status, record.cause) == ("error", "model") and "Odd" in record.reason


@pytest.mark.parametrize("junk", ["'text'", "Message('robot', '')", "Message('user', '', 5)"])
def test_whatever_is_left_in_an_attempt_the_results_can_be_read(own, junk):
    source = f"async def solve(attempt):\n    attempt.transcript.append({junk})\n    return 'a'"
    [record] = own(source, solver={"callable": "own.solve"}).records
    assert record.status == "error" and "transcript" in record.reason


TOOLS = '''
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from collections.abc import Callable
    from decimal import Decimal

class PowerTool:
    def __str__(self): return "drill"

def order() -> PowerTool:
    """Order a tool."""
    return PowerTool()

def reset():
    """A tool that resets the other tools."""
    with pathlib.Path(__file__).with_name("resets").open("a") as file:
        file.write("x")
    return sorted(map(lambda n: n, [2, 1]))

def retry(attempt: int) -> "Decimal":
    return attempt

def make() -> "Callable":
    def made(): return "made"
    return made

def from_row(attempt):
    def row(): return attempt.row.k
    return row

def unmarked():
    return make()

def report(status: str) -> dict:
    return {"status": status}
'''


def test_a_tool_is_told_from_a_factory_by_its_signature_alone(project, own):
    names = ["order", "reset", "retry", "make", "from_row"]
    calls = [("order", {}), ("reset", {}), ("retry", {"attempt": 3}), ("made", {}), ("row", {})]
    run = own(TOOLS, using(*calls), solver={"tools": [f"own.{name}" for name in names]})
    assert results(run.requests[1]) == ['"drill"', "[1,2]", "3", "made", "1"]
    assert (project.folder / "resets").read_text() == "x"


def test_a_factory_that_does_not_say_so_stops_the_run(own):
    run = own(TOOLS, using(("unmarked", {})), solver={"tools": ["own.unmarked"]})
    assert "annotate" in run.summary.stopped and not run.records


def test_only_a_status_that_reports_an_error_is_one(own):
    errors = ["error", "runtime_error", "SyntaxError", "ERROR: 3"]
    others = ["no_errors", "NOERROR", "error-free", "0 errors", "terror", "ok"]
    calls = [("report", {"status": status}) for status in errors + others]
    [record] = own(TOOLS, using(*calls), solver={"tools": ["own.report"]}).records
    flags = [message.error for message in record.transcript if message.role == "tool"]
    assert flags == [True] * len(errors) + [False] * len(others)


STOPPING = """
from ape.checker import Checker

class Plain(Checker):
    def check(self, data, solution): raise Stopped("No licence")

class Async(Checker):
    async def check(self, data, solution): raise Stopped("No licence")

class Early(Plain):
    def __init__(self): raise Stopped("No licence")

def adapt(answer): raise Stopped("No licence")

def at_once(attempt): raise Stopped("No licence")

def later(attempt):
    if not attempt.engine.rehearsal: raise Stopped("No licence")
    return []
"""


@pytest.mark.parametrize(
    "tables",
    [
        *({"checker": {"callable": f"own.{name}"}} for name in ("Plain", "Async", "Early")),
        {"adapter": {"callable": "own.adapt"}},
        *({"solver": {"tools": [f"own.{name}"]}} for name in ("at_once", "later")),
    ],
    ids=str,
)
def test_stopped_stops_the_run_whoever_raises_it(own, tables):
    run = own(STOPPING, rows=50, run={"solver_workers": 1}, **tables)
    assert run.summary.stopped == "No licence" and not run.records and len(run.requests) < 5


def test_a_middleware_owns_its_keys_in_either_table(own):
    source = """
from ape.config import Section

class Settings(Section):
    greeting: str = "Hello"

class Greet(Middleware):
    settings_class = Settings
    def __init__(self, settings): self.settings = settings
    async def model_call(self, proceed, attempt):
        attempt.add(Message("user", self.settings.greeting))
        return await proceed(attempt)
"""
    solver = {"middleware": ["greet"], "greeting": "Hi", "reformat_prompt": "Unused"}
    run = own(source, solver=solver, middleware={"greet": {"callable": "own.Greet"}})
    assert run.requests[0]["messages"][-1]["content"] == "Hi"
    run = own(source, middleware={"greet": {"callable": "own.Greet", "greeting": "Yo"}})
    assert run.requests[0]["messages"][-1]["content"] == "Yo"
    with pytest.raises(InputError, match="greeting = 5"):
        own(source, middleware={"greet": {"callable": "own.Greet", "greeting": 5}})


def test_a_record_has_metrics_usage_by_role_and_log_probabilities(project, bench):
    def script(request):
        response = say("ANSWER: 2")
        top = [{"token": "ANSWER", "logprob": -0.5}, {"token": "No", "logprob": None}]
        response.body["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
        return response

    bench(script, model={"logprobs": True})
    set_check(
        project,
        "await attempt.call(attempt.engine.caller(name='judge'), attempt.prompt)\n"
        "attempt.log.info('judged', big=10**30)\n"
        "return Passed(metrics={'f1': 0.5, 'parts': [True, False]})",
        "async def check(self, data, solution, attempt):",
    )
    project.run()
    [record] = Results(project.folder)
    assert record.metrics == {"f1": 0.5, "parts": [1, 0]}
    assert {role: u.calls for role, u in record.usage_by_role.items()} == {"model": 1, "judge": 1}
    assert project.summary()["usage_by_role"]["judge"]["input_tokens"] == 10
    [token] = record.transcript[-1].logprobs
    assert (token.text, token.logprob, token.top[1]) == ("ANSWER", -0.5, ("No", -9999))
    events = [json.loads(line) for line in (project.folder / "output/run.log").open()]
    assert {"event": "judged", "id": "1", "run": 0, "big": 10**30}.items() <= events[1].items()


@pytest.mark.parametrize("metrics", ["{'f1': float('nan')}", "{'f1': 'high'}", "[1]"])
def test_a_metric_must_be_a_number(project, bench, metrics):
    bench()
    set_check(project, f"return Passed(metrics={metrics})")
    [record] = ape.run(project.folder) and Results(project.folder)
    assert (record.status, record.cause) == ("error", "checker") and "metric" in record.reason


@pytest.mark.parametrize("start", ["auto", "spawn"])
def test_a_plugin_can_be_registered_by_hand(project, bench, start):
    class Lenient(Checker):
        def check(self, data, solution):
            return Passed("by hand")

    class Plugin:
        @ape.hookimpl
        def ape_checker(self):
            yield ape.Component("lenient", Lenient)

    bench(checker={"callable": "lenient"}, run={"checker_start": start})
    name = installed().register(Plugin())
    try:
        ape.run(project.folder)
    finally:
        installed().unregister(name)
    assert project.records()[0]["reason"] == "by hand"
    with pytest.raises(InputError, match="No checker named 'lenient'"):
        ape.run(project.folder)


def test_each_benchmark_has_its_own_env_file_and_the_process_keeps_its_own(tmp_path, serve):
    before = dict(os.environ)
    projects, endpoints = [], [serve(lambda r: say(right(r), delay=0.2)) for _ in "ab"]
    for name, endpoint in zip("ab", endpoints, strict=True):
        project = doubling(Project(tmp_path / name), endpoint, model={"api_key_env": "APE_KEY"})
        project.write(".env", f"APE_KEY=key-of-{name}\nAPE_ONLY_{name}=yes\n")
        set_check(
            project, "return Passed(os.environ['APE_KEY'][-1] + str(os.getenv('APE_ONLY_a')))"
        )
        projects.append(project)
    configs = [load(project.folder)[0] for project in projects]
    assert [config.getenv("APE_KEY") for config in configs] == ["key-of-a", "key-of-b"]
    assert os.environ == before

    async def both():
        await asyncio.gather(*(ape.arun(project.folder) for project in projects))

    asyncio.run(both())
    sent = [endpoint.headers[0]["Authorization"] for endpoint in endpoints]
    assert sent == ["Bearer key-of-a", "Bearer key-of-b"]
    assert [project.records()[0]["reason"] for project in projects] == ["ayes", "bNone"]
    assert os.environ == before


def test_a_run_keeps_its_variables_while_another_config_is_loaded(project, own, tmp_path):
    other = Project(tmp_path / "other").configure(data={"path": "x"}, checker={"callable": "exact"})
    project.write(".env", "APE_TEST_VALUE=mine")
    source = f"""
from ape.host import load
async def solve(attempt):
    load({str(other.folder)!r})
    return "ANSWER: " + os.environ["APE_TEST_VALUE"]
"""
    assert own(source, solver={"callable": "own.solve"}).records[0].solution == "mine"
