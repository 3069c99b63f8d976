import os
import shutil
import signal
import subprocess
import sys

import pytest

import ape
from ape.testing import ScriptedModel, call
from support import endpoint
from support.project import wait_until


def bash(command):
    return call("bash", command=command)


def test_32_attempts_run_at_once_each_in_a_fresh_copy_of_the_fixture(bench, bubblewrap, tmp_path):
    bench.write("rows.csv", "id\n" + "".join(f"{n}\n" for n in range(32)))
    bench.write("start/deep/log", "start\n").chmod(0o444)
    (bench.folder / "start/short").symlink_to(bench.folder / "start/deep/log")
    (gate := tmp_path / "gate").mkdir()
    bench.configure(
        run={"solver_workers": 32}, workspace={"fixture": "start", "readable": [str(gate)]}
    )
    wait = f"touch here; until [ -e {gate}/open ]; do sleep 0.3; done; rm here"
    replies = {"tool": "bash", "command": f"echo $RANDOM >> short; {wait}"}
    bench.configure(model={"replies": [replies, "done"]})
    with bench.start("run", "config.toml") as run:
        try:
            wait_until(lambda: len(list(bench.folder.glob("output/workspaces/*/here"))) == 32)
        finally:
            (gate / "open").touch()
        assert run.wait() == 0
    logs = [record["metadata"]["deep/log"].splitlines() for record in bench.records()]
    assert [(log[0], len(log)) for log in logs] == [("start", 2)] * 32
    assert (bench.folder / "start/deep/log").read_text() == "start\n"
    assert not (bench.folder / "output/workspaces").exists()


def test_planted_links_lead_the_checker_nowhere_else(play, bench):
    answers = bench.folder / "rows.csv"
    play(
        bash(f"""echo mine > real; mkdir sub; ln -s /workspace/real sub/absolute; ln -s real near
        ln -s {answers} out; ln -s ../../../rows.csv up; ln -s out hop; ln -s {bench.folder} tree
        ln -s /proc/self/cwd/rows.csv magic; ln -s .. sub/parent
        ln -s sub/parent/../../../rows.csv s
        ln -s loop loop; ln -s nothing dangling; mkfifo pipe
        mkdir locked; ln -s {answers} locked/out; chmod 0 real locked ."""),
        bash("echo still here > after"),
    )
    same = dict.fromkeys(["real", "near", "sub/absolute"], "mine\n")
    assert bench.records()[0]["metadata"] == same | {"after": "still here\n"}
    assert answers.exists() and not (bench.folder / "output/workspaces").exists()


def test_folders_nested_too_deep_are_cut_off_and_the_rest_is_graded(play, bench):
    nest = "import os\nfor _ in range({1}): os.mkdir({0}); os.chdir({0})\nos.symlink('/usr', 'out')"
    play(
        call("python", code=nest.format("'d' * 200", 25)),
        call("python", code=nest.format("'e'", 1200)),
        bash("echo 1 > made"),
    )
    assert bench.records()[0]["metadata"] == {"made": "1\n"}
    assert not (bench.folder / "output/workspaces").exists()


def test_kept_workspaces_go_under_the_named_parent_and_can_be_rescored(bench, bubblewrap, tmp_path):
    bench.env["LLMBENCH_WORKSPACE"] = str(parent := tmp_path / "parent")
    replies = [{"tool": "bash", "command": "echo 1 > made"}, "done"]
    bench.configure(workspace={"keep": True}, model={"replies": replies})
    bench.run()
    bench.run("--set", "workspace.keep=false")
    [kept] = parent.iterdir()
    assert bench.records()[0]["workspace"] == str(kept)
    (kept / "made").write_text("2")
    bench.ape("rescore", "config.toml")
    assert bench.records()[0]["metadata"] == {"made": "2"}


@pytest.mark.parametrize("mishap", ["crash", signal.SIGINT, signal.SIGKILL])
def test_an_ungraded_workspace_is_graded_on_resume_and_then_removed(
    bench, bubblewrap, serve, mishap
):
    server = serve(endpoint.in_turn(endpoint.call(("bash", {"command": "echo 1 > made"})), "done"))
    bench.configure(
        model={"provider": "openai", "name": "m", "base_url": server.url, "replies": None}
    )
    if mishap == "crash":
        obstacle = bench.write("broken", "")
        bench.run(code=1)
    else:
        obstacle = bench.write("slow", "")
        with bench.start("run", "config.toml") as run:
            wait_until((bench.folder / "checking").exists)
            run.send_signal(mishap)
    obstacle.unlink()
    bench.run()
    assert bench.records()[0]["metadata"] == {"made": "1\n"}
    assert len(server.requests) == 2
    assert not (bench.folder / "output/workspaces").exists()


def test_results_from_another_fixture_are_not_mixed_in(play, bench):
    bench.write("start/file", "one")
    bench.configure(workspace={"fixture": "start"})
    play()
    bench.write("start/file", "two")
    with pytest.raises(ape.errors.InputError, match="files of workspace changed"):
        play()


def test_every_attempt_gets_the_fixture_as_it_was_at_the_start(bench, serve):
    file = bench.write("start/file", "one")
    bench.write("rows.csv", "id\n1\n2\n3\n4\n")

    def script(request):
        if len(server.requests) == 1:
            file.write_text("two")
            bench.write("start/more", "")
        else:
            shutil.rmtree(file.parent, ignore_errors=True)
        return endpoint.say("done")

    server = serve(script)
    bench.configure(
        model={"provider": "openai", "name": "m", "base_url": server.url, "replies": None},
        solver={"tools": ["editor"]},
        workspace={"fixture": "start"},
        run={"solver_workers": 1},
    ).run()
    assert [record["metadata"] for record in bench.records()] == [{"file": "one"}] * 4


def test_a_fixtures_digest_is_the_one_that_saved_runs_hold(bench):
    for name in ("a/b", "a.txt", "a-b/c", ".git/HEAD", "a/__pycache__/x.pyc", "é"):
        bench.write(f"start/{name}", f"{name}\r\n")
    (bench.folder / "start/file").symlink_to("a/b")
    (bench.folder / "start/folder").symlink_to("a")
    bench.configure(solver={"tools": ["editor"]}, workspace={"fixture": "start"}).run()
    assert "sha256:6c42c7850c02564e" in (bench.folder / "output/metadata.json").read_text()


RUNS = """
from ape.checker import Checker, Passed
from ape_workspace import Sandbox

class Runs(Checker):
    def __init__(self, config):
        self.sandbox = Sandbox(config)

    def check(self, data, solution):
        ran = self.sandbox.run("v/bin/python3 -m mine; v/bin/script; ./say hello", solution)
        outward = [p for p in solution.rglob("*") if not p.resolve().is_relative_to(solution)]
        return Passed(metadata={"said": ran.stdout + ran.stderr, "outward": len(outward)})
"""


def test_a_venv_still_runs_at_grading_and_leads_no_checker_outside(play, bench):
    bench.write("runs.py", RUNS)
    bench.configure(checker={"callable": "runs.Runs"})
    play(
        bash(f"""python -m venv --without-pip v; ln -s /bin/echo say
        echo 'import sys; print(sys.prefix)' > $(echo v/lib/*/site-packages)/mine.py
        printf '#!/workspace/v/bin/python\\nimport mine' > v/bin/script; chmod +x v/bin/script
        ln -s {bench.folder}/rows.csv v/bin/answers""")
    )
    said = "/workspace/v\n/workspace/v\nhello\n"
    assert bench.records()[0]["metadata"] == {"said": said, "outward": 0}


@pytest.mark.parametrize(
    "hog", ["for n in 1 2 3; do cp start $n; done", "for n in {1..600}; do : > $n; done; sleep 600"]
)
def test_only_its_owner_fails_at_a_workspaces_size_limit(bench, bubblewrap, serve, hog):
    bench.write("rows.csv", "id\nhog\nmodest\n")
    bench.write("start/start", "x" * 3_000_000)

    def script(request):
        if len(request["messages"]) > 1:
            return endpoint.say("done")
        is_hog = "hog" in request["messages"][0]["content"]
        return endpoint.call(("bash", {"command": hog if is_hog else "echo 1 > made"}))

    bench.configure(
        model={"provider": "openai", "name": "m", "base_url": serve(script).url, "replies": None},
        workspace={"fixture": "start", "max_workspace_mb": 2},
    ).run()
    assert {record["id"]: (record["status"], record["reason"]) for record in bench.records()} == {
        "hog": ("failed", "Out of room: [workspace] max_workspace_mb = 2"),
        "modest": ("passed", None),
    }


def test_a_disk_that_others_have_filled_is_an_error(bench, bubblewrap, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    write = {"tool": "bash", "command": "head -c 500000 /dev/zero > mine"}
    bench.configure(workspace={"parent": str(disk)}, model={"replies": [write, "done"]})
    small = ["bwrap", "--dev-bind", "/", "/", "--size", "4000000", "--tmpfs", disk]
    line = f"head -c 3800000 /dev/zero > {disk}/theirs; {sys.executable} -m ape config.toml"
    subprocess.run([*small, "sh", "-c", line], cwd=bench.folder, env=bench.env)
    [record] = bench.records()
    assert record["status"] == "error" and "is full" in record["reason"]


@pytest.mark.parametrize("secret", ["~", "hard link", ".env", "linked .env", "replay", "examples"])
def test_a_fixture_that_holds_answers_or_keys_is_refused(bench, tmp_path, monkeypatch, secret):
    (start := tmp_path / "home/start").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(start.parent))
    (start / "rows.jsonl").write_text('{"id": 1, "answer": "2"}\n')
    (start / ".env").write_text("UNUSED=1")
    match secret:
        case "~":
            bench.configure(data={"path": "~/start/rows.jsonl"})
        case "hard link":
            os.link(bench.folder / "rows.csv", start / "notes")
        case ".env":
            monkeypatch.chdir(start)
        case "linked .env":
            (bench.folder / ".env").symlink_to(start / ".env")
        case "replay":
            replay = {"provider": "replay", "name": str(start / "rows.jsonl"), "replies": None}
            bench.configure(model=replay)
        case "examples":
            bench.configure(
                prompt={"callable": "few-shot", "examples": "~/start/rows.jsonl", "shots": 1}
            )
    bench.configure(solver={"tools": ["editor"]}, workspace={"fixture": "~/start"})
    with pytest.raises(ape.errors.InputError, match="which the model must not see"):
        ape.run(bench.folder, output=bench.folder / "output")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"fixture": "absent"}, "absent, which is not a folder"),
        ({"fixture": "."}, "which the model must not see"),
        ({"fixture": "data"}, "rows.csv, which the model must not see"),
        ({"fixture": "linked"}, "a link that leads out"),
        ({"folder": "mine"}, "each attempt needs a clean workspace"),
        ({"readable": "."}, "which must stay hidden"),
        ({"parent": "rows.csv"}, "No workspace can be made"),
        ({"netwrk": True}, "Did you mean 'network'"),
    ],
)
def test_a_bad_table_is_refused_before_any_model_call(bench, bubblewrap, table, message):
    (bench.folder / "linked").mkdir()
    (bench.folder / "linked/answers").symlink_to("../rows.csv")
    bench.write("data/rows.csv", "id,answer\n1,2\n")
    bench.configure(data={"path": "data/rows.csv"})
    bench.configure(workspace=table, model={"provider": None, "replies": None})
    model = ScriptedModel(["done"])
    with pytest.raises(ape.errors.InputError, match=message):
        ape.run(bench.folder, model=model, output=bench.folder / "output")
    assert not model.requests and not (bench.folder / "output").exists()


@pytest.mark.parametrize("table", ["workspace", "tools.workspace"])
def test_without_a_backend_the_run_is_refused_unless_the_user_opts_out(bench, tmp_path, table):
    (programs := tmp_path / "bin").mkdir()
    (programs / "bash").symlink_to(shutil.which("bash"))
    bench.env["PATH"] = str(programs)
    bench.configure(model={"replies": [{"tool": "bash", "command": "echo 1 > made"}, "done"]})
    refusal = bench.run(code=2).stderr
    assert "install" in refusal and 'sandbox = "none"' in refusal
    bench.run("--set", f"{table}.sandbox=none")
    assert bench.records()[0]["metadata"] == {"made": "1\n"}


def test_a_sandbox_that_breaks_is_an_error_and_at_the_start_a_refusal(
    bench, bubblewrap, serve, tmp_path
):
    (programs := tmp_path / "bin").mkdir()
    (bwrap := programs / "bwrap").symlink_to(shutil.which("bwrap"))

    def script(request):
        bwrap.unlink()
        bwrap.write_text("#!/bin/sh\necho no namespaces >&2; exit 1")
        bwrap.chmod(0o755)
        return endpoint.call(("bash", {"command": "true"}))

    bench.env["PATH"] = str(programs)
    model = {"provider": "openai", "name": "m", "base_url": serve(script).url, "replies": None}
    bench.configure(model=model).run(code=1)
    [record] = bench.records()
    assert record["status"] == "error" and "no namespaces" in record["reason"]
    assert "no namespaces" in bench.run(code=2).stderr
