import json

import pytest

from support.doubling import set_check
from support.endpoint import results, task

OUTSIDER = """
    import ape
    from ape.checker import Checker, Failed, Passed
    from ape.data import DataModel
    from ape.messages import Message
    from ape.middleware import Middleware
    from ape.model import Model, Reply
    from ape.sink import Sink

    class Row(DataModel):
        id: str = "outside"
        k: int

    def dataset(path):
        yield 1, {"k": 21}

    def prompt(template):
        return lambda row: f"Double {row.k} now"

    def adapter(raw):
        return "2"

    def tool(word: str) -> str:
        return word

    class Fussy(Checker):
        def check(self, data, solution):
            return Failed("fussy")

    class Polite(Middleware):
        async def model_call(self, proceed, attempt):
            attempt.add(Message("user", "Please."))
            return await proceed(attempt)

    class Parrot(Model):
        async def complete(self, request):
            return Reply(Message("assistant", "ANSWER: parrot"))

    class Shout(Sink):
        def record(self, record):
            open("shout.txt", "w").write(record.status.upper())

    def benchmark():
        return "config.toml"

    def solver():
        async def solve(attempt):
            return "ANSWER: solver"
        return solve

    def command(word: str):
        print(word * 2)

    def offer(kind, attribute):
        def hook():
            yield ape.Component("outsider", f"{__name__}:{attribute}", f"An outside {kind}")
        globals()[f"ape_{kind}"] = ape.hookimpl(hook)

    classes = dict(schema="Row", checker="Fussy", middleware="Polite", model="Parrot", sink="Shout")
    for kind, attribute in classes.items():
        offer(kind, attribute)
    for kind in ("dataset", "prompt", "adapter", "tool", "benchmark", "solver", "command"):
        offer(kind, kind)
    """


@pytest.fixture
def install(project, tmp_path):
    """Installs a module as a distribution with an entry point."""
    site = tmp_path / "site"
    project.env["PYTHONPATH"] = str(site)

    def put(name, source):
        project.write(site / f"{name}.py", source)
        info = site / f"{name}-1.2.dist-info"
        project.write(info / "METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n")
        project.write(info / "entry_points.txt", f"[ape]\n{name} = {name}\n")

    return put


@pytest.mark.parametrize(
    ("key", "holds"),
    [
        ("data.schema", lambda record, request: record["id"] == "outside"),
        ("data.format", lambda record, request: record["row"] == {"k": 21}),
        ("prompt.callable", lambda record, request: task(request) == "Double 1 now"),
        ("adapter.callable", lambda record, request: record["status"] == "passed"),
        ("checker.callable", lambda record, request: record["reason"] == "fussy"),
        ("solver.tools", lambda record, request: request["tools"][0]["function"]["name"] == "tool"),
        ("solver.callable", lambda record, request: record["solution"] == "solver"),
    ],
)
def test_an_outside_plugin_replaces_a_part(project, bench, install, key, holds):
    endpoint = bench(lambda request: "ANSWER: 0")
    install("outsider", OUTSIDER)
    set_check(project, "return Passed() if solution == '2' else Failed()")
    project.run("--set", f"{key}=outsider")
    assert holds(project.records()[0], endpoint.requests and endpoint.requests[0])


def test_outside_middleware_model_sink_benchmark_and_command(project, bench, install):
    endpoint = bench(solver={"middleware": ["outsider"]}, cli={"display": "outsider"})
    install("outsider", OUTSIDER)
    assert not project.run().stderr
    assert endpoint.requests[0]["messages"][-1]["content"] == "Please."
    assert not results(endpoint.requests[0])
    assert (project.folder / "shout.txt").read_text() == "PASSED"
    project.ape("run", "outsider", "--model", "outsider")
    assert project.records("output/outsider_outsider")[0]["solution"] == "parrot"
    assert project.ape("outsider", "ab").stdout == "abab\n"


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("raise RuntimeError('boom')", "boom"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("import ape\n@ape.hookimpl\ndef ape_tools(): ...", "unknown hook 'ape_tools'"),
        ("import ape\n@ape.hookimpl\ndef ape_tool(): yield 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_broken_plugin_is_listed_and_stops_only_a_run_that_needs_it(
    project, bench, install, source, error
):
    bench()
    install("wreck", source)
    rows = json.loads(project.ape("list-plugins", "--json").stdout)
    [wreck] = [row for row in rows if row["package"] == "wreck"]
    assert error in wreck["error"] and wreck["version"] == "1.2"
    project.run()
    assert error in project.run("--set", "solver.tools=wrecked", code=2).stderr


def test_two_plugins_that_claim_one_name_are_both_named(project, bench, install):
    bench()
    install("first", OUTSIDER)
    install("second", OUTSIDER)
    project.run()
    message = project.run("--set", "adapter.callable=outsider", code=2).stderr
    assert "first (first:adapter)" in message and "second (second:adapter)" in message
    assert "is claimed by" in project.ape("list-plugins").stdout


def test_listing_imports_no_component(project):
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = project.ape("list-plugins")
    assert "sum-of-cubes" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"msgspec", "aiohttp", "langchain_core", "ape._run"}


def test_every_installed_component_loads(project):
    rows = json.loads(project.ape("list-plugins", "--json", "--load").stdout)
    assert rows and [row for row in rows if row["error"]] == []
