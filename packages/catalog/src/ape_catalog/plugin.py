"""Advises on missing components."""

from ape.hooks import hookimpl

# For each folder of `packages/`, what people ask for first in a partial install.
_COMPONENTS = {
    "dask": {"executor": "dask cluster"},
    "model-openai": {"model": "openai ollama vllm llamacpp openrouter mistral"},
    "langchain": {"model": "anthropic google"},
    "tools-notebook": {"tool": "notebook SessionNotebook"},
    "tools-julia": {"tool": "julia Julia"},
    "tools-workspace": {"tool": "bash python editor workspace", "section": "workspace"},
    "bench-sum-of-cubes": {"benchmark": "sum-of-cubes"},
    "bench-gsm8k": {"benchmark": "gsm8k"},
    "bench-humaneval": {"benchmark": "humaneval"},
}


@hookimpl
def ape_advice(kind: str, name: str) -> str | None:
    from importlib.metadata import distributions

    from ape.plugins import install_command, own_requirement

    folder = _folder_of(kind, name)
    if folder is None or any(distributions(name=f"ape-eval-{folder}")):
        return None
    if requirement := own_requirement(folder):
        return f"It comes with ape-eval-{folder}: {install_command(requirement)}"
    return (
        f"It comes with ape-eval-{folder}, which is on no index. Install its wheel, "
        f"or packages/{folder} of APE's repository."
    )


def _folder_of(kind: str, name: str) -> str | None:
    if kind == "testing" and name.endswith("Suite"):
        return "conformance"
    if kind == "module" and name.startswith("langchain_"):
        return "langchain"
    return next((f for f, has in _COMPONENTS.items() if name in has.get(kind, "").split()), None)
