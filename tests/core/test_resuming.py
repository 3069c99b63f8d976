import json
import os
import resource
import signal
from pathlib import Path

import pytest

import ape
from ape.errors import InputError
from support.doubling import k_of, right, right_if_even, set_check, set_rows
from support.endpoint import fail, say, task
from support.project import wait_until

WAIT_FOR_GO = """open('pid', 'w').write(str(os.getpid()))
while not os.path.exists('go'): time.sleep(0.01)
return Passed()"""


def lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def alive(pid):
    try:
        os.kill(pid, 0)
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_more_rows_runs_or_workers_just_resume_and_the_summary_is_the_same(project, bench):
    endpoint = bench(right_if_even, rows=4)
    project.run("--limit", 2)
    set_rows(project, 7)
    project.configure(run={"runs_per_data": 2, "solver_workers": 3, "checker_workers": 2}).run()
    assert len(endpoint.requests) == 14
    project.run("--output", "whole")
    assert project.summary() == project.summary("whole")
    project.run("--limit", 1)
    assert (project.summary()["attempts"], len(project.records())) == (2, 14)


def test_an_answer_that_waits_for_its_checker_is_not_paid_for_again(project, bench):
    endpoint = bench(rows=5)
    set_check(project, WAIT_FOR_GO)
    with project.fork("run", "config.toml") as process:
        wait_until(lambda: lines(project.folder / "output/results.jsonl.pending") == 5)
        wait_until(
            lambda: (project.folder / "pid").exists() and (project.folder / "pid").read_text()
        )
        assert "Another run is writing" in project.run(code=2).stderr
        process.kill()
    wait_until(lambda: not alive(int((project.folder / "pid").read_text())))
    project.write("go", "")
    project.run()
    assert project.statuses() == ["passed"] * 5 and len(endpoint.requests) == 5
    assert not (project.folder / "output/results.jsonl.pending").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_and_leaves_no_process(project, bench, number):
    bench(lambda r: say(right(r), delay=600 * (k_of(r) > 3)), rows=9, run={"solver_workers": 1})
    set_check(
        project,
        "import subprocess\n"
        "if data.k == 3:\n"
        "    child = subprocess.Popen(['sleep', '600'])\n"
        "    open('pids', 'w').write(f'{os.getpid()} {child.pid}\\n')\n"
        "    child.wait()\n"
        "return Passed()",
    )
    with project.start("run", "config.toml") as process:
        wait_until(
            lambda: (
                lines(project.folder / "pids")
                and lines(project.folder / "output/results.jsonl") == 2
            )
        )
        process.send_signal(number)
        out, err = process.communicate(timeout=30)
    assert process.returncode == 130 and "Traceback" not in err and "Incomplete" in out
    assert (project.summary()["partial"], project.summary()["attempts"]) == (True, 2)
    wait_until(
        lambda: not any(alive(int(pid)) for pid in (project.folder / "pids").read_text().split())
    )


def test_errors_run_again_and_what_was_spent_carries_over(project, bench):
    endpoint = bench(lambda r: fail(500) if k_of(r) == 2 else right(r), rows=3)
    set_check(project, "if data.k == 3: open('fixed')\nreturn Passed()")
    project.run(code=1)
    assert project.statuses() == ["passed", "error", "error"]
    project.write("fixed", "")
    endpoint.script, before = right, len(endpoint.requests)
    project.run()
    assert [k_of(request) for request in endpoint.requests[before:]] == [2]
    assert [(r["status"], r["usage"]["calls"]) for r in project.records()] == [("passed", 1)] * 3


def test_a_failed_reformat_call_goes_on_from_the_saved_answer(project, bench):
    endpoint = bench(
        lambda r: "two" if len(r["messages"]) == 1 else fail(500),
        solver={"reformat_prompt": "Again"},
    )
    project.run(code=1)
    endpoint.script = right
    project.run()
    assert [m["content"] for m in endpoint.requests[-1]["messages"]] == [
        "Double 1.",
        "two",
        "Again",
    ]
    assert [(r["status"], r["usage"]["calls"]) for r in project.records()] == [("passed", 2)]


@pytest.mark.parametrize(("cut", "repaid"), [(1, 0), (20, 1)])
def test_a_torn_last_line_is_dropped_and_a_whole_one_kept(project, bench, cut, repaid):
    endpoint = bench(rows=3)
    project.run()
    path = project.folder / "output/results.jsonl"
    path.write_bytes(path.read_bytes()[:-cut])
    set_rows(project, 4)
    project.run()
    assert project.statuses() == ["passed"] * 4 and len(endpoint.requests) == 4 + repaid


def test_damage_in_the_middle_is_named_and_left_untouched(project, bench):
    bench(rows=3)
    project.run()
    path = project.folder / "output/results.jsonl"
    first, second, third = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(damaged := first + second[:30] + b"\n" + third[:-9])
    assert "line 2 is damaged" in project.run(code=2).stderr
    assert path.read_bytes() == damaged


def test_old_and_new_are_never_mixed(project, bench):
    project.write("tools.py", "def look(x: int) -> int: return x")
    endpoint = bench(rows=2, solver={"tools": ["tools.look"]})
    project.write("data.py", (project.folder / "data.py").read_text() + "    note: str = ''\n")
    project.run()
    settings = {
        "model.name=other": "model.name was 'm' and is 'other'",
        "model.temperature=0.5": "model.temperature",
        "solver.tools=notebook": "tools.notebook",
        "solver.max_steps=3": "max_steps",
        "solver.user_system_prompt=Hi": "the system prompt changed",
    }
    for setting, named in settings.items():
        message = project.run("--set", setting, code=2).stderr
        assert named in message and "--fresh" in message
    edits = [
        ("prompt.md", "Double {{k}}!", "the prompt changed", "--fresh"),
        ("tools.py", "def look(x: int) -> int: return -x", "tools.look", "--fresh"),
        ("rows.csv", "k,note\n1,\n2,new\n", "row '2' changed", "--fresh"),
        ("adapter.py", "def last_answer(raw): return raw", "adapter.py changed", "ape rescore"),
    ]
    for name, content, named, fix in edits:
        before = (project.folder / name).read_bytes()
        project.write(name, content)
        message = project.run(code=2).stderr
        assert named in message and fix in message
        project.write(name, before)
    project.write("rows.csv", "Saved again\r\n\r\n K ;\r\n2;\r\n1;\r\n")
    project.run()
    assert len(endpoint.requests) == 2


@pytest.mark.parametrize("how", [["--fresh"], ["--set", "run.load_save=false"]])
def test_a_fresh_run_moves_the_old_results_aside(project, bench, how):
    endpoint = bench(rows=2)
    project.run()
    old = (project.folder / "output/results.jsonl").read_bytes()
    project.run(*how, "--set", "data.start_id=9", code=2)
    assert not (project.folder / "output/previous").exists()
    project.run(*how, "--set", "model.name=other")
    [aside] = (project.folder / "output/previous").iterdir()
    assert (aside / "results.jsonl").read_bytes() == old and (aside / "metadata.json").exists()
    assert len(endpoint.requests) == 4 and len(project.records()) == 2


def test_a_full_disk_is_a_clear_stop_with_the_journal_valid(project, bench):
    bench(rows=200)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))  # noqa: E731
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    assert "cannot be saved" in project.run(code=1, preexec_fn=limit).stderr
    assert 0 < len(project.records()) < 200
    project.run()
    assert project.statuses() == ["passed"] * 200


def test_a_sink_that_raises_is_dropped_and_the_rest_go_on(project, bench):
    project.write(
        "sinks.py",
        """
        from ape.sink import Sink

        class Bad(Sink):
            def record(self, record):
                raise OSError("no room")

        class Good(Sink):
            def record(self, record):
                open("seen", "a").write("x")
        """,
    )
    bench(rows=3, run={"sinks": ["sinks.Bad", "sinks.Good"]})
    assert project.run().stderr.count("Bad failed and was dropped: OSError: no room") == 1
    assert (project.folder / "seen").read_text() == "xxx" and len(project.records()) == 3


def test_a_newer_format_is_refused(project, bench):
    bench()
    project.run()
    path = project.folder / "output/metadata.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
    for command in ("run", "rescore"):
        assert "format version 3" in project.ape(command, "config.toml", code=2).stderr


def test_text_that_is_hidden_changes_no_id_and_no_verdict(project, bench):
    endpoint = bench(lambda request: "ANSWER: tango-4471", data={"schema": None, "id": "name"})
    project.write("rows.csv", "name,k\ntango-4471/1,1\n")
    set_check(project, "return Failed() if 'tango' in solution else Passed()")
    project.env["MY_SECRET"] = "tango-4471"
    project.run()
    project.ape("rescore", "config.toml")
    assert [(r["id"], r["status"]) for r in project.records()] == [("tango-4471/1", "failed")]
    assert len(endpoint.requests) == 1


def test_the_code_of_a_prompt_and_the_path_of_an_address_are_compared(project, bench):
    endpoint = bench(prompt={"template": None, "callable": "own.make"})
    project.write("own.py", "def make():\n    return lambda row: f'Double {row.k}.'\n")
    project.run()
    project.write("own.py", "def make():\n    return lambda row: f'Hint. Double {row.k}.'\n")
    refusal = project.run("--set", f"model.base_url={endpoint.url}/other", code=2).stderr
    assert "code of [prompt]" in refusal
    assert "model.base_url" in refusal


def test_an_answer_that_waits_outlives_a_corrected_label(project, bench):
    endpoint = bench(data={"schema": None, "id": "k"})
    project.write("rows.csv", "k,label\n1,3\n")
    set_check(project, WAIT_FOR_GO)
    with project.fork("run", "config.toml") as process:
        wait_until((project.folder / "pid").exists)
        process.kill()
    project.write("rows.csv", "k,label\n1,2\n")
    project.write("go", "")
    project.run()
    assert [record["row"]["label"] for record in project.records()] == ["2"]
    assert len(endpoint.requests) == 1


def test_rows_that_are_always_rejected_keep_no_others_from_their_retry(project, bench):
    def script(request):
        k = k_of(request)
        return right(request) if k % 3 else fail(400) if k < 99 else fail(503)

    endpoint = bench(script, 99, run={"solver_workers": 1})
    project.run(code=1)
    endpoint.script = lambda request: fail(400) if k_of(request) < 99 else right(request)
    project.run(code=1)
    assert project.statuses()[-1] == "passed"


def test_damage_in_a_transcript_or_a_score_is_named(project, bench):
    bench(rows=2)
    project.run()
    path = project.folder / "output/results.jsonl"
    whole = path.read_bytes()
    for old, new in ((b"Double", b"Doubl\xff"), (b'"score":1.0', b'"score":7.0')):
        path.write_bytes(whole.replace(old, new, 1))
        assert "line 1 is damaged" in project.run(code=2).stderr


def test_an_interrupt_ends_a_slow_import(project, bench):
    bench()
    # Python handles a signal that comes just before a sleep only after it, so the first is short.
    slow = "import time\nopen('importing', 'w')\ntime.sleep(0.5)\ntime.sleep(600)"
    project.write("adapter.py", slow)
    with project.start("run", "config.toml") as process:
        wait_until((project.folder / "importing").exists)
        process.terminate()
        _, err = process.communicate(timeout=30)
    assert process.returncode == 130 and "Traceback" not in err


def test_mending_a_checker_that_gave_no_verdict_just_resumes(project, bench):
    endpoint = bench(rows=2)
    set_check(project, "return Pased()")
    project.run(code=1)
    set_check(project, "return Passed()")
    project.run()
    assert project.statuses() == ["passed"] * 2 and len(endpoint.requests) == 2


def test_a_row_that_was_rejected_can_be_mended(project, bench):
    bench(lambda r: fail(400) if "bad" in task(r) else right(r), data={"schema": None})
    set_check(project, "return Passed()")
    project.write("rows.csv", "k\n1\n2 bad\n")
    project.run(code=1)
    set_rows(project, 2)
    project.run()
    assert project.statuses() == ["passed"] * 2


def test_a_langchain_object_resumes_only_as_the_same_model(project, bench):
    from langchain_openai import ChatOpenAI

    endpoint, key = bench(), "sk-0123456789abcdef"

    def run(**keys):
        model = ChatOpenAI(model="m", base_url=endpoint.url, api_key=key, **keys)
        return ape.run(project.folder, model=model, output=project.folder / "out")

    assert run().model == run().model == "ChatOpenAI:m" and len(endpoint.requests) == 1
    assert key not in (project.folder / "out/metadata.json").read_text()
    with pytest.raises(InputError, match="temperature"):
        run(temperature=0.5)
