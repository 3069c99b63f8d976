"""Whatever the benchmark's folder contributes is part of a run's identity."""

import os

import pytest

import ape
from ape.errors import InputError
from support.doubling import right, set_rows
from support.endpoint import call, results

FILES = {
    "task.py": """
        import json, math
        from pathlib import Path
        from ape.checker import Checker, Failed, Passed
        from ape.middleware import Middleware
        from lib import scale
        import lib.units

        OFFSET = 1
        GREETING = "Double"
        TABLE = json.loads(Path(__file__).with_name("table.json").read_text())
        TABLE["extra"] = "added"
        TABLE["seen"] = Path(__file__).with_name("cache.txt").read_text()
        TOLERANCE = 0.5

        def look(x: int, notes: str, secret: str, counts: str) -> float:
            with open(counts, "a") as file:
                file.write("x")
            return scale(x) + OFFSET + len(TABLE) + lib.units.METRE

        def prompt(row):
            from lib.words import ending
            return f"{GREETING} {row.k}{ending()}"

        class Layer(Middleware):
            async def model_call(self, proceed, attempt):
                return await proceed(attempt)  # as it is

        class Check(Checker):
            def __init__(self, expected_output): ...
            async def check(self, data, solution):
                import late
                return Passed() if late.same(solution, 2 * data.k, TOLERANCE) else Failed()
        """,
    "lib/__init__.py": "from .scaling import scale",
    "lib/scaling.py": "FACTOR = 2\ndef scale(x): return FACTOR * x\ndef unused(): return 0",
    "lib/units.py": "METRE = 100",
    "lib/words.py": "def ending(): return '.'",
    "late.py": "def same(a, b, tolerance): return a == str(b)",
    "table.json": '{"a": 1}',
    "notes.txt": "Notes",
    "words.txt": "Words",
    "counts.txt": "",
    "cache.txt": "",
}


@pytest.fixture
def resume(project, bench, monkeypatch):
    """Makes half a run. Gives a function that edits a file and goes on."""
    monkeypatch.chdir(project.folder)
    for name, text in FILES.items():
        project.write(name, text)
    keys = {"notes": "notes.txt", "secret": "swordfish", "counts": "counts.txt"}
    bench(
        lambda r: right(r) if results(r) else call(("look", {"x": 1})),
        prompt={"template": None, "callable": "task.prompt"},
        solver={"middleware": ["task.Layer"]},
        tools={"look": {"callable": "task.look", **keys}},
        checker={"callable": "task.Check", "expected_output": "words.txt"},
        cli={"enabled": False},
    )
    ape.run(project.folder)
    set_rows(project, 2)

    def go_on(name, old, new):
        text = (project.folder / name).read_text()
        assert old in text
        project.write(name, text.replace(old, new))
        return ape.run(project.folder)

    return go_on


@pytest.mark.parametrize(
    ("name", "old", "new", "named"),
    [
        ("task.py", "as it is", "changed", r"middleware\.task\.Layer"),
        ("task.py", "OFFSET = 1", "OFFSET = 2", r"tools\.look"),
        ("task.py", '"added"', '"other"', r"tools\.look"),
        ("task.py", '"Double"', '"Please double"', "prompt"),
        ("lib/scaling.py", "FACTOR = 2", "FACTOR = 3", r"tools\.look"),
        ("lib/units.py", "100", "1000", r"tools\.look"),
        ("lib/words.py", "'.'", "'!'", "prompt"),
        ("table.json", "1", "2", r"tools\.look"),
        ("notes.txt", "Notes", "Hints", r"notes\.txt"),
        ("config.toml", "swordfish", "marlin", r"tools\.look\.secret changed"),
    ],
)
def test_a_change_to_what_solves_needs_a_fresh_start(resume, name, old, new, named):
    with pytest.raises(InputError, match=f"other settings.*{named}.*--fresh"):
        resume(name, old, new)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("late.py", "==", "!="),
        ("words.txt", "Words", "Others"),
        ("task.py", "TOLERANCE = 0.5", "TOLERANCE = math.e"),
        ("task.py", "Checker, Failed, Passed", "Checker, CheckResult, Failed, Passed"),
    ],
)
def test_a_change_to_the_checker_alone_needs_only_a_rescore(project, resume, name, old, new):
    with pytest.raises(InputError, match="ape rescore"):
        resume(name, old, new)
    project.ape("rescore", "config.toml")
    assert ape.run(project.folder).attempts == 2


def test_a_file_that_the_run_itself_writes_is_no_change(project, resume):
    assert resume("cache.txt", "", "filled").attempts == 2
    assert (project.folder / "counts.txt").read_text() == "xx"


def test_a_named_file_goes_by_its_content_and_not_by_its_time(project, resume):
    os.utime(project.folder / "counts.txt")  # as when the folder is copied
    assert ape.run(project.folder).attempts == 2
    os.utime(project.write("notes.txt", "An older version"), (0, 0))
    project.ape("rescore", "config.toml")
    with pytest.raises(InputError, match=r"notes\.txt"):
        ape.run(project.folder)


@pytest.mark.parametrize("provider", ["openai", "langchain_openai.ChatOpenAI"])
def test_the_server_behind_the_environment_counts_but_not_its_port(project, bench, serve, provider):
    first = bench(rows=3, model={"provider": provider, "base_url": None})
    project.env |= {"OPENAI_API_KEY": "sk-first-0123456789", "OPENAI_BASE_URL": first.url}
    project.run("--limit", 1)
    project.env |= {"OPENAI_API_KEY": "sk-other-0123456789", "OPENAI_BASE_URL": serve(right).url}
    project.run("--limit", 2)
    project.env["OPENAI_BASE_URL"] = first.url.replace("127.0.0.1", "localhost")
    assert "server" in project.run(code=2).stderr


MADE = """
    import functools

    def times(n):
        def look(x: int) -> int: return x * n
        return look

    class Table:
        def size(self): return 7
        def look(self, x: int) -> int: return self.size()

    def cut(function):
        return functools.wraps(function)(lambda x: function(x)[:3])

    def text(x: int) -> str: return "abcdef"

    closure = times(5)
    method = Table().look
    wrapped = cut(text)
    """


@pytest.mark.parametrize(
    ("tool", "old", "new"), [("closure", "(5)", "(6)"), ("method", "7", "8"), ("wrapped", "3", "4")]
)
def test_the_code_that_made_a_tool_counts(project, bench, tool, old, new):
    project.write("made.py", MADE)
    bench(solver={"tools": [f"made.{tool}"]}, cli={"enabled": False})
    ape.run(project.folder)
    project.write("made.py", MADE.replace(old, new))
    with pytest.raises(InputError, match=f"other settings.*{tool}"):
        ape.run(project.folder)


def test_looking_at_a_named_folder_is_no_change(project, bench):
    project.write("own.py", "def look(pages: str) -> str: return pages")
    project.write("pages/one.txt", "One")
    bench(tools={"look": {"callable": "own.look", "pages": "pages"}}, cli={"enabled": False})
    ape.run(project.folder)
    project.write("pages/.DS_Store", "Icons")
    assert ape.run(project.folder).attempts == 1


def test_a_hidden_keyword_from_the_environment_may_rotate(project, bench, monkeypatch):
    project.write("own.py", "def look(serper_key: str) -> str: return ''")
    bench(cli={"enabled": False})
    for key in ("first-key-0123456789", "other-key-0123456789"):
        monkeypatch.setenv("SERPER", key)
        project.configure(tools={"look": {"callable": "own.look", "serper_key": key}})
        assert ape.run(project.folder).attempts == 1
