"""The core's public names, and that APE's own plugins need no others."""

import ast
import importlib
import re
from pathlib import Path

from support.reference import CORE, PUBLIC_MODULES

ROOT = Path(__file__).parents[2]


def test_the_public_modules_are_few_and_each_lists_its_names():
    assert 20 <= len(PUBLIC_MODULES) <= 27
    for name in PUBLIC_MODULES:
        module = importlib.import_module(name)
        assert all(hasattr(module, offered) for offered in module.__all__), name


def test_plugins_and_built_ins_use_only_those_names():
    files = [path for path in ROOT.glob("packages/*/src/**/*.py") if not path.is_relative_to(CORE)]
    used = set()
    for path in [*files, *CORE.glob("builtin/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.ImportFrom(str(module), names) if module.split(".")[0] == "ape":
                    used |= {(module, alias.name) for alias in names}
                case ast.Attribute(ast.Name("json" | "secrets" as module), name):
                    if re.search(rf"^from ape import .*\b{module}\b", path.read_text(), re.M):
                        used.add((f"ape.{module}", name))
    private = [
        (module, name)
        for module, name in used
        if not module.startswith("ape.builtin")
        and f"{module}.{name}" not in PUBLIC_MODULES
        and not (module in PUBLIC_MODULES and name in importlib.import_module(module).__all__)
    ]
    assert len(used) > 50 and private == []


def test_the_core_names_no_plugin():
    plugins = r"\b(mcp|dask|langchain\w*|julia|gsm8k|humaneval|cubes|one-line)\b|\[workspace\]"
    named = [
        (path.name, found[0])
        for path in CORE.rglob("*.py")
        for found in re.finditer(plugins, path.read_text(), re.I)
    ]
    assert named == []
