"""Registers one model for each preset."""

from ape.hooks import Component, Components, hookimpl


@hookimpl
def ape_model() -> Components:
    for name, attribute, summary in (
        ("openai", "OpenAI", "OpenAI, or any compatible server at base_url"),
        ("ollama", "Ollama", "A local Ollama server"),
        ("vllm", "VLLM", "A vLLM server"),
        ("llamacpp", "LlamaCpp", "A llama.cpp server"),
        ("openrouter", "OpenRouter", "OpenRouter"),
        ("mistral", "Mistral", "Mistral's API"),
    ):
        yield Component(name, f"ape_openai.presets:{attribute}", summary, revision=1)
