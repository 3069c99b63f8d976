"""Tokens and cost, before any are spent."""

from ape import json
from ape.messages import Message, estimate_tokens
from ape.record import Usage
from ape_authoring.census import Census
from ape_authoring.dry import DryRun
from ape_authoring.report import Estimate

_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def estimate(dry: DryRun, census: Census, reply_tokens: int) -> Estimate:
    """One call for each attempt: the prompt and the tools' schemas in, one reply out."""
    config = dry.config
    attempts = census.attempts
    caps = [config.model.options.get(key) for key in _CAPS]
    reply = min([reply_tokens, *(cap for cap in caps if isinstance(cap, int))])
    schemas = [Message("system", json.dumps(schema).decode()) for schema in dry.tool_schemas]
    tokens = census.input_tokens + attempts * estimate_tokens(schemas)
    assumes = f"For one call an attempt and {reply:,} tokens a reply (--reply-tokens)."
    if config.solver.callable != "chat":  # it may use [model] only as a label
        assumes += f" The solver {config.solver.callable} may use far more, so there is no price."
        return Estimate(tokens, attempts * reply, None, assumes)
    if dry.tool_schemas:
        assumes += f" With tools, an attempt may make {config.solver.max_steps} calls."
    if config.model.provider is None:
        return Estimate(tokens, attempts * reply, None, f"{assumes} For a price, pass --model.")
    # Some prices rise with the size of a call, so it is one call that is priced.
    price = dry.context.model.price(Usage(1, round(tokens / attempts), reply))
    if price is None:
        assumes += " For a price, set [model] prices = { input = ..., output = ... }."
    return Estimate(tokens, attempts * reply, price and round(price * attempts, 8), assumes)
