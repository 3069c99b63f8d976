import pytest

from ape.messages import visible_text

FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Quito?</think>\n\nLima",
        "It's Quito.</think> Lima",
        'They say: "Quito\n```python\nx = 1\n</think>\nLima',
        "<think>a</think>Li<think>b</think>ma<think>and more",
        "<seed:think>Quito?</seed:think>Lima<seed:eos>",
        "◁think▷Quito?◁/think▷Lima",
        "[THINK]Quito?[/THINK]Lima</s>",
        "<|channel>thought\nQuito?<channel|>Lima<turn|>",
        f"<|channel|>analysis<|message|>Quito?{FINAL}Lima<|return|>",
        f"Quito?{FINAL}Lima",
        "analysisWe want one word.assistantfinalLima",
        "We want one word.assistantfinalLima",
        "[THINK]Quito?[/THINK]Lima",
        "Here are my reasoning steps: Quito? [BEGIN FINAL RESPONSE]Lima[END FINAL RESPONSE]",
        "Lima[|endofturn|]",
        "Lima[e~[",
        "<|START_THINKING|>Quito?<|END_THINKING|><|START_RESPONSE|>Lima<|END_RESPONSE|>",
        "<|begin_of_box|>Lima<|end_of_box|>",
        "Lima<|im_end|>\n<|im_start|>user\nAnd Ecuador?",
        "Lima<\uff5cend▁of▁sentence\uff5c>",
    ],
)
def test_only_what_is_said_to_the_user_is_left(reply):
    assert visible_text(reply) == "Lima"


@pytest.mark.parametrize(
    "reply", ["<think>Lima", "<|channel|>analysis<|message|>Lima<|end|>", "analysisIt is Lima"]
)
def test_thinking_that_never_ends_is_no_answer(reply):
    assert visible_text(reply) == ""


@pytest.mark.parametrize(
    "reply",
    [
        '{"note": "no <think> tag, no <|im_end|>", "city": "Lima"}',
        '```python\nFORM = """\n<think>\n</think>\n"""\n```',
        "    return '<thought>' + s + '</thought>'",
        "Write `<think>` first.",
        "Not <s>Quito</s>",
        "analysis of the data",
    ],
)
def test_a_mark_in_code_or_in_a_string_is_text(reply):
    assert visible_text(reply) == reply
    assert visible_text(f"<think>Hm.</think>\n{reply}") == reply
