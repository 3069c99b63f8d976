"""The marks that open models leave in their text: around thinking, and at the end of a turn."""

import re

# Each model's marks for the start and the end of its thinking, as patterns.
_NEXT_CHANNEL = r"(?:<\|end\|>\s*+)?(?:<\|start\|>assistant)?<\|channel\|>"
_THINKING = [
    (r"<(?:think|thinking|thought)>", r"</(?:think|thinking|thought)>"),
    (r"<(?:seed:|mm:|longcat_)think>", r"</(?:seed:|mm:|longcat_)think>"),
    (r"\[THINK\]", r"\[/THINK\]"),
    ("◁think▷", "◁/think▷"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),
    (r"<\|channel>thought", r"<channel\|>"),
    ("<unused94>", "<unused95>"),
    (r"\AHere are my reasoning steps:(?=(?s:.*)\[BEGIN FINAL)", r"\[BEGIN FINAL RESPONSE\]"),
    # Harmony, and what is left of it by a server that drops special tokens.
    (rf"{_NEXT_CHANNEL}(?:analysis|commentary)", rf"{_NEXT_CHANNEL}final.{{0,40}}?<\|message\|>"),
    (r"\Aanalysis(?=[A-Z][a-z]*+ |(?s:.*)assistantfinal)", "assistantfinal"),
]
_AROUND_ANSWER = [
    "<|begin_of_solution|>",
    "<|end_of_solution|>",
    "<|begin_of_box|>",
    "<|end_of_box|>",
    "<|START_RESPONSE|>",
    "<|END_RESPONSE|>",
    "<|START_TEXT|>",
    "<|END_TEXT|>",
    "[END FINAL RESPONSE]",
]
_END_OF_TEXT = [
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|eos|>",
    "<|end|>",
    "<|return|>",
    "<|user|>",
    "<|end_of_turn|>",
    "<|assistant_end|>",
    "<|END_OF_TURN_TOKEN|>",
    "<\uff5cend▁of▁sentence\uff5c>",
    "<end_of_turn>",
    "<turn|>",
    "<eos>",
    "<seed:eos>",
    "[|endofturn|]",
    "[e~[",
]
# In these a mark is only text: a fenced block, inline code, and a string of JSON or of a program.
_QUOTED = [
    r"^[ \t]*+```[^`\n]*+\n(?:(?![ \t]*+```).*+\n)*+[ \t]*+```[ \t\r]*+$",  # a block
    r"(?<![`\w])`[^`\n]++`(?![`\w])",  # inline
    # A string counts only where code would have it, as in {"a": "x"}, f('x') or return "x".
    r"(?:[\[{(,:=+]|\b(?:return|in) )\s{0,40}+[rfb]{0,2}"
    r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')(?= *+(?:[\]}),:+.\r\n]|in |$))""",
]

_OPENS = "|".join(start for start, _ in _THINKING)
_CLOSES = "|".join(end for _, end in _THINKING)
_MARKS = (
    f"(?P<opens>{_OPENS})|(?P<closes>{_CLOSES})"
    f"|(?P<ends>{'|'.join(map(re.escape, _END_OF_TEXT))})"
    f"|(?P<wraps>{'|'.join(map(re.escape, _AROUND_ANSWER))})"
)
_SIGNS_IN_BRACKETS = ("THINK]", "FINAL RESPONSE]", "[|", "[e~[")


def without_marks(text: str) -> str:
    """What the model says to the user, up to the end of its turn."""
    if not _may_have_marks(text):
        return text
    shown = "".join(_shown_parts(text))
    if "<s>" not in shown and shown.rstrip().endswith("</s>"):  # with both, it is HTML
        shown = shown.rstrip().removesuffix("</s>")
    if shown == text:
        return text
    # The first line keeps its indent, which may be that of code.
    return re.sub(r"\A\s*\n", "", shown).rstrip()


def _may_have_marks(text: str) -> bool:
    """Most replies have none, and this is far quicker than looking for them."""
    return (
        "<" in text
        or "◁" in text
        or ("[" in text and any(sign in text for sign in _SIGNS_IN_BRACKETS))
        or text.startswith("analysis")
        or "assistantfinal" in text
    )


def _shown_parts(text: str) -> list[str]:
    mark_or_quoted = re.compile("|".join([_MARKS, *_QUOTED]), re.MULTILINE)
    end_of_thinking = re.compile(rf"(?:{_CLOSES})[ \t]*")
    parts: list[str] = []
    start = 0
    position = 0
    while found := mark_or_quoted.search(text, position):
        position = found.end()
        if not found.lastgroup:
            continue
        parts.append(text[start : found.start()])
        if found.lastgroup == "ends":
            return parts
        if found.lastgroup == "closes":  # the chat template opened it
            parts.clear()
        if found.lastgroup != "wraps":
            if not (end := end_of_thinking.search(text, found.start())):
                return parts
            position = end.end()
        start = position
    return [*parts, text[start:]]
