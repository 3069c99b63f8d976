"""Answers stay hidden even where they lie inside something that the model may read."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from ape.testing import call

PLUGIN = """
from ape.hooks import Component, hookimpl

@hookimpl
def ape_benchmark():
    yield Component(__name__, "unused:CONFIG")
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_the_benchmark_its_data_and_home_are_hidden_inside_a_readable_folder(
    play, bench, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("APE_ORIGINAL_PATHS", str(tmp_path / "original"))
    for name in ("home/key", "original/key", "extra/key", "public.txt", "bench/shared/hint.txt"):
        write(tmp_path / name, "text")
    write(tmp_path / "elsewhere.csv", "id,text\n1,text\n")
    (tmp_path / "alias").symlink_to("bench")
    bench.configure(
        data={"path": "../elsewhere.csv"},
        workspace={"readable": ["..", "shared"], "hidden": ["../extra"]},
    )
    [found] = play(call("bash", command=f"cd {tmp_path}; grep -Rls '' . | sort"))
    assert found.split() == ["./alias/shared/hint.txt", "./bench/shared/hint.txt", "./public.txt"]


def test_answers_and_keys_are_hidden_by_whatever_name_they_have(play, bench, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    data = tmp_path / "data"
    for name in ("rows.csv", "examples.csv", "public.csv"):
        write(data / name, "id,answer\n1,text\n")
    write(data / "keys", "UNUSED=text")
    (bench.folder / ".env").symlink_to(data / "keys")
    (data / "soft").symlink_to("rows.csv")
    (data / "hard").hardlink_to(data / "rows.csv")
    bench.configure(
        data={"path": "~/data/rows.csv"},
        prompt={"callable": "few-shot", "examples": "~/data/examples.csv", "shots": 1},
        workspace={"readable": ["~/data"]},
    )
    assert play(call("bash", command=f"cd {data}; grep -ls text * | cat")) == ["public.csv\n"]


def test_installed_packs_are_hidden_and_other_libraries_work(bench, bubblewrap, tmp_path):
    # The environment lies in the benchmark's folder, as a project's .venv does.
    root = bench.folder / ".venv"
    venv.create(root, symlinks=True)
    site = next(root.glob("lib/*/site-packages"))
    source = root / "lib" / "checkout"
    ours = sysconfig.get_path("purelib")
    write(site / "ape.pth", f"import site; site.addsitedir({ours!r})\n{source / 'src'}\n")
    write(site / "library.py", "print('library works')")
    for name, home in (("regular", site), ("editable", source / "src"), ("broken", site)):
        write(home / name / "__init__.py", "raise OSError" if name == "broken" else PLUGIN)
        write(home / name / "answers.csv", "forty-two")
        info = site / f"{name}-1.dist-info"
        write(info / "METADATA", f"Name: {name}\nVersion: 1\n")
        write(info / "entry_points.txt", f"[ape]\n{name} = {name}\n")
    write(site / "regular_data" / "answers.csv", "forty-two")
    write(site / "regular-1.dist-info" / "RECORD", "regular_data/answers.csv,,\n")
    write(source / "data" / "answers.csv", "forty-two")
    write(site / "editable-1.dist-info" / "direct_url.json", json.dumps({"url": source.as_uri()}))

    command = f"grep -rl forty-two {tmp_path}; python -c 'import library'"
    bench.configure(model={"replies": [{"tool": "bash", "command": command}, "done"]})
    python = root / "bin" / Path(sys.executable).name
    subprocess.run(
        [python, "-m", "ape", "config.toml"], cwd=bench.folder, env=bench.env, check=True
    )
    assert bench.records()[0]["transcript"][2]["content"] == "library works\n"
