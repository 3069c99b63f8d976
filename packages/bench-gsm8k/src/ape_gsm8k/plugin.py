"""Registers the pack and its schema."""

from ape.hooks import Component, Components, hookimpl


@hookimpl
def ape_benchmark() -> Components:
    yield Component(
        "gsm8k", "ape_gsm8k.task:config", "1,319 maths word problems (Cobbe et al., OpenAI, 2021)"
    )


@hookimpl
def ape_schema() -> Components:
    yield Component(
        "gsm8k", "ape_gsm8k.task:Problem", "A question, and steps that end in #### n", revision=1
    )
