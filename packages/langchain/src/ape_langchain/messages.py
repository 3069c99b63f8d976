"""Converts between APE's messages and LangChain's."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from ape import json
from ape.errors import Fault
from ape.messages import NO_TEXT, Message, split_blocks, tool_call
from ape.model import MAX_REPLY, Reply
from ape.provider import Transient, finish_of
from ape.record import Usage
from ape.text import valid_text

_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")


def to_langchain(
    messages: Sequence[Message], memo: dict[Any, Any], *, plain: bool
) -> list[BaseMessage]:
    """Each message is converted once in an attempt. `plain` leaves out the model's thinking."""
    known = memo.setdefault((to_langchain, plain), {})
    for message in messages:
        if id(message) not in known:
            known[id(message)] = (
                message,
                _convert(message, plain),
            )  # holding it keeps its id its own
    return [known[id(message)][1] for message in messages]


def _convert(message: Message, plain: bool) -> BaseMessage:
    if message.role == "system":
        return SystemMessage(message.content)
    if message.role == "tool":
        status = "error" if message.error else "success"
        return ToolMessage(
            message.content, tool_call_id=message.tool_call_id, name=message.name, status=status
        )
    if message.role == "user":
        images: list[Any] = [
            {"type": "image_url", "image_url": {"url": url}} for url in message.images
        ]
        return HumanMessage(
            [{"type": "text", "text": message.content}, *images] if images else message.content
        )
    calls = [{"id": c.id, "name": c.name, "args": c.arguments} for c in message.tool_calls]
    text = message.content or ("" if calls else NO_TEXT)
    fields: dict[str, Any] = {"content": text, "tool_calls": calls}
    return AIMessage(**fields | ({} if plain else message.extra or {}))


def from_langchain(reply: Any, *, streamed: bool = False) -> Reply:
    """A chat model's reply, with what it must be sent back with."""
    text, reasoning = split_blocks(reply.content)
    if len(text) + len(reasoning) > MAX_REPLY:
        raise Fault(f"The reply is over the limit of {MAX_REPLY:,} bytes")
    about = reply.response_metadata
    kept = {
        k: v
        for k, v in reply.additional_kwargs.items()
        if v and k not in ("tool_calls", "function_call")
    }
    refusal = kept.pop("refusal", None)
    extra: dict[str, Any] = {"additional_kwargs": kept} if kept else {}
    if isinstance(reply.content, list) and reply.content:
        extra["content"] = reply.content
        extra["response_metadata"] = {
            k: about[k] for k in ("model_provider", "output_version") if k in about
        }
    calls = [*reply.tool_calls, *reply.invalid_tool_calls]
    message = Message(
        "assistant",
        valid_text(text or refusal or ""),
        reasoning=valid_text(reasoning or str(kept.get("reasoning_content", ""))) or None,
        tool_calls=tuple(tool_call(c["name"] or "", c["args"], c["id"]) for c in calls),
        extra=json.plain(extra) or None,
    )
    reason = next((about[key] for key in _FINISH_KEYS if about.get(key)), None)
    reason = reason or (about.get("incomplete_details") or {}).get("reason")
    blocked = (about.get("prompt_feedback") or {}).get("block_reason")  # Gemini's filter
    usage = _usage(reply.usage_metadata)
    finish = finish_of(reason, has_calls=bool(calls), usage=usage)
    if streamed and not (reason or blocked or about.get("status") == "completed"):
        raise Transient("The stream ended before the reply did", usage=usage)
    if about and not (reason or blocked or usage or reply.content or calls or refusal):
        raise Transient("The provider's response holds no reply")
    return Reply(message, "refusal" if refusal or blocked else finish, usage)


def _usage(counts: Any) -> Usage | None:
    if not counts or not (counts["input_tokens"] or counts["output_tokens"]):
        return None
    given = counts.get("input_token_details") or {}
    made = counts.get("output_token_details") or {}
    return Usage(
        1,
        counts["input_tokens"],
        counts["output_tokens"],
        cached_tokens=given.get("cache_read") or 0,
        cache_write_tokens=given.get("cache_creation") or 0,
        reasoning_tokens=made.get("reasoning") or 0,
    )
