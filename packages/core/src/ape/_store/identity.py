"""What makes results belong together, so that old and new are never mixed.

An identity has two halves, `solving` and `grading`. Each maps keys to values:

    model.name          a key of the config that is not at its default
    code:PART           a digest of a component's source
    revision:PART       the revision that its plugin gives in place of that
    uses:PART           a digest of all the author's own code that the component can reach
    inputs:PART         what the component's `identity` says; `rows:checker` if it says so by row
    named:PART:NAME     a digest of a file that one of its keys names, if it has no `identity`
    file:NAME           a digest of one of the benchmark's own modules

PART is where the config names the component, such as `checker` or `tools.search`.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ape._base.own_code import code_that_made
from ape._benchmark.benchmark import Benchmark
from ape._benchmark.tools import CHECKER_TOOL
from ape._plugins.bridge import model_identity
from ape._plugins.folder import PRIVATE_PACKAGE
from ape._plugins.registry import installed
from ape._store.named_files import named_files
from ape._store.settings import compared
from ape.config import ModelSettings
from ape.identity import ByRow, code_of, digest

type Identity = dict[str, dict[str, Any]]


def identity_of(benchmark: Benchmark) -> Identity:
    """All that decides a benchmark's answers, and all that decides their verdicts."""
    return {"solving": asking(benchmark) | _answering(benchmark), "grading": grading(benchmark)}


def asking(benchmark: Benchmark) -> dict[str, Any]:
    """The part of `solving` that says what was asked of whom. Rescoring needs no more of it."""
    config = benchmark.config
    prompt = benchmark.prompt
    # Defaults are left out, so that a later version can add keys.
    tables = benchmark.tables(defaults=False)
    names = ("model", "prompt", "solver", "middleware", *config.sections)
    chosen = {name: tables.get(name, {}) for name in names}
    for source in benchmark.tools:
        if source.key != CHECKER_TOOL:
            chosen[source.key] = {"callable": source.reference, **source.options}
    keys = compared(chosen, config)
    stated = _stated(benchmark, "prompt", prompt.render)
    if prompt.template is not None or stated is not None:
        keys["inputs:prompt"] = digest(prompt.template, stated)
    keys["inputs:system_prompt"] = prompt.system and digest(prompt.system)
    keys["inputs:model"] = _of_model(benchmark, config.model)
    return _given(keys)


def grading(benchmark: Benchmark) -> dict[str, Any]:
    """The half that decides verdicts."""
    config = benchmark.config
    grader = benchmark.grader
    tables = benchmark.tables(defaults=False)
    for_tool = ("expose_as_tool", CHECKER_TOOL)
    checker = {key: value for key, value in tables["checker"].items() if key not in for_tool}
    keys = compared({"adapter": tables.get("adapter", {}), "checker": checker}, config)
    keys |= _code(benchmark, "adapter", "adapter", grader.adapter.component, _module_source)
    keys |= _code(benchmark, "checker", "checker", grader.checker_class, _module_source)
    schema = benchmark.folder.find("schema", config.data.schema_, "[data] schema")
    keys["uses:schema"] = None if installed().revision("schema", schema) else code_of(schema)
    keys |= _inputs(benchmark, "adapter", grader.adapter.function, config.adapter.options)
    keys |= _inputs(benchmark, "checker", grader.checker_class, config.checker.options)
    keys |= {f"file:{name}": digest(source) for name, source in grader.sources.items()}
    return _given(keys)


def _answering(benchmark: Benchmark) -> dict[str, Any]:
    """The rest of `solving`: the code that runs only while an answer is made, and its files."""
    config = benchmark.config
    solver = benchmark.solver
    keys = _code(benchmark, "prompt", "prompt", benchmark.prompt.component, _own_source)
    keys |= _code(benchmark, "model", "model", benchmark.model_component, _own_source)
    keys |= _code(benchmark, "solver", "solver", solver.component, _own_source)
    keys |= _inputs(benchmark, "solver", solver.component, config.solver.options, solver.make)
    keys |= _named(benchmark, "model", config.model.options)
    if _stated(benchmark, "prompt", benchmark.prompt.render) is None:
        keys |= _named(benchmark, "prompt", config.prompt.options)
    if changes := config.model.helper_changes():
        keys["inputs:helper"] = _of_model(benchmark, config.model.varied(changes))
    for layer in benchmark.middleware():
        part = f"middleware.{layer.name}"
        keys |= _code(benchmark, "middleware", part, layer.component, _own_source)
        keys |= _inputs(benchmark, part, layer.component, layer.options, layer.make)
    for source in benchmark.tools:
        keys |= _code(benchmark, "tool", source.key, source.thing, _source)
        keys |= _inputs(benchmark, source.key, source.thing, source.options)
        if source.key == CHECKER_TOOL:
            keys |= compared({CHECKER_TOOL: source.options}, config)
    for name, section in config.sections.items():
        keys |= _inputs(benchmark, name, section, {})
    return _given(keys)


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def _inputs(
    benchmark: Benchmark,
    part: str,
    component: Any,
    options: Mapping[str, Any],
    make: Callable[[], Any] | None = None,
) -> dict[str, Any]:
    needs_instance = inspect.isclass(component) and inspect.isfunction(
        inspect.getattr_static(component, "identity", None)
    )
    stated = _stated(benchmark, part, make() if needs_instance and make else component)
    if stated is None:
        return _named(benchmark, part, options)
    if isinstance(stated, ByRow):
        return {f"rows:{part}": {id: _as_digest(value) for id, value in stated.items()}}
    return {f"inputs:{part}": _as_digest(stated)}


def _named(benchmark: Benchmark, part: str, options: Mapping[str, Any]) -> dict[str, Any]:
    files = named_files(options, benchmark.config)
    return {f"named:{part}:{name}": value for name, value in files.items()}


def _of_model(benchmark: Benchmark, settings: ModelSettings) -> str | None:
    model = benchmark.folder.find("model", settings.provider, "[model] provider")
    with benchmark.folder.reporting("[model] identity"):
        return _as_digest(model_identity(model, settings, benchmark.config))


def _as_digest(stated: Any) -> str | None:
    return stated if stated is None or isinstance(stated, str) else digest(stated)


def _stated(benchmark: Benchmark, part: str, component: Any) -> Any:
    identity = getattr(component, "identity", None)
    if not callable(identity):
        return None
    with benchmark.folder.reporting(f"[{part}] identity"):
        return identity(benchmark.config)


def _code(
    benchmark: Benchmark,
    kind: str,
    part: str,
    component: Any,
    source_of: Callable[[Any], str | None],
) -> dict[str, Any]:
    if revision := installed().revision(kind, component):
        return {f"revision:{part}": revision}
    uses = code_of(component)
    if making := code_that_made(component, benchmark.folder.modules()):
        uses = digest(uses, *making)
    return {f"code:{part}": source_of(component), f"uses:{part}": uses}


def _source(component: Any) -> str | None:
    """Its own lines, which is all there is to go by for an installed library or a notebook."""
    things = component if isinstance(component, list | tuple) else [component]
    bodies = (getattr(t, "func", None) or getattr(t, "coroutine", None) or t for t in things)
    texts = [_text(body if hasattr(body, "__qualname__") else type(body)) for body in bodies]
    return digest(*texts) if any(texts) else None


def _own_source(component: Any) -> str | None:
    is_own = getattr(component, "__module__", "").startswith((PRIVATE_PACKAGE, "__main__"))
    return _source(component) if is_own else None


def _module_source(component: Any) -> str | None:
    module = inspect.getmodule(component)
    if module is None or module.__name__.startswith(PRIVATE_PACKAGE):
        return None  # the benchmark's own files are listed one by one
    text = _text(component if module.__name__ == "__main__" else module)
    return text and digest(text)


def _text(thing: Any) -> str | None:
    try:
        return inspect.getsource(thing)
    except (OSError, TypeError):
        return None
