"""`ape run`."""

from __future__ import annotations

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import typer

from ape.cli.ending import show_end
from ape.cli.importing import as_if_missing
from ape.cli.streams import prints_to_stderr
from ape.commands import (
    JsonOption,
    LimitOption,
    ModelsOption,
    OutputOption,
    SetOption,
    SkipOption,
    TargetsArgument,
    load_suite,
)
from ape.text import say

if TYPE_CHECKING:
    from ape._config.suite import Suite
    from ape.record import Summary

_OBJECTS_AN_ATTEMPT = 150

ShardOption = Annotated[str | None, typer.Option(metavar="I/N", help="Only shard I of N.")]


def run(
    targets: TargetsArgument,
    models: ModelsOption = None,
    settings: SetOption = None,
    skip: SkipOption = None,
    limit: LimitOption = None,
    output: OutputOption = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Move saved results aside first.")] = False,
    as_json: JsonOption = False,
    fail_under: Annotated[
        float | None, typer.Option(metavar="X", help="Exit 1 if the score is worse.")
    ] = None,
    until_decided: Annotated[
        bool, typer.Option("--until-decided", help="Stop once the models or conditions differ.")
    ] = False,
    precision: Annotated[
        float | None,
        typer.Option(metavar="X", help="Stop once the 95% interval is within X of the score."),
    ] = None,
    shard: ShardOption = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on a cluster: `local` or a scheduler."),
    ] = None,
    batch: Annotated[
        bool, typer.Option("--batch", help="Use the provider's batch API, at half the price.")
    ] = False,
) -> None:
    """Run benchmarks, or go on with a run that was stopped."""
    from ape._run.event_loop import run_blocking
    from ape._run.scheduler import execute

    with as_if_missing("rich"):  # for a renderer that APE does not use, at a tenth of the start
        import_module("structlog")
    more = {
        "data.limit": limit,
        "data.shard": shard,
        "run.cluster": cluster,
        "run.until_decided": until_decided or None,
        "run.precision": precision,
        "run.batch": batch or None,
    }
    interrupted = False
    with prints_to_stderr():
        suite = load_suite(targets, models, settings, output, more, skip)
        try:
            summaries = run_blocking(execute(suite, fresh=fresh, on_loaded=_tune_collector))
        except KeyboardInterrupt as interrupt:
            interrupted = True
            summaries = getattr(interrupt.__cause__, "summaries", [])
    show_end(suite, summaries, skip or [], as_json=as_json)
    if interrupted:
        raise typer.Exit(130)
    falls_short = fail_under is not None and _show_shortfalls(suite, summaries, fail_under)
    incomplete = any(one.partial or one.score_metric in one.missing_metrics for one in summaries)
    raise typer.Exit(int(incomplete or falls_short))


def _tune_collector(attempts: int) -> None:
    """Look for garbage neither in what is loaded, nor just because so many attempts have begun."""
    gc.freeze()
    gc.set_threshold(min(30_000 + _OBJECTS_AN_ATTEMPT * attempts, 500_000), 20, 20)


def _show_shortfalls(suite: Suite, summaries: list[Summary], bar: float) -> bool:
    """Name the runs that miss `--fail-under`, and return whether there are any."""
    shortfalls: dict[str, list[str]] = {}
    for name, summary in zip(suite.names(), summaries, strict=False):
        if shortfall := _shortfall(summary, bar):
            shortfalls.setdefault(shortfall, []).append(name)
    for shortfall, names in shortfalls.items():
        say(f"{shortfall} in {'; '.join(names)}." if any(names) else f"{shortfall}.", err=True)
    return bool(shortfalls)


def _shortfall(summary: Summary, bar: float) -> str | None:
    if summary.score is None:
        return "There is no score"
    if summary.lower_is_better:
        return None if summary.score <= bar else f"Lower is better, and the score is over {bar}"
    return None if summary.score >= bar else f"The score is under {bar}"
