import pytest

from ape.errors import InputError
from ape.host import Benchmark, load


def test_exact_text_ignores_only_surrounding_space_and_unicode_form(grade):
    cases = [
        (" Paris ", "Paris\n", "passed"),
        ("caf\xe9", "cafe\u0301", "passed"),
        (7, "7", "passed"),
        (["UK", "Britain"], "Britain", "passed"),
        ("Paris", "paris", "failed"),
        ("Paris", "Not Paris", "failed"),
        ("007", "7", "failed"),
    ]
    grade.expect(cases, "exact")
    grade.expect([("Straße", "STRASSE", "passed")], {"callable": "exact", "ignore_case": True})
    grade.refuse("Paris", "", "answer is empty", "exact")
    with pytest.raises(InputError, match="true or false"):
        grade(cases, {"callable": "exact", "ignore_case": "false"})


def test_tags(grade):
    cases = [
        ("b", "<city>a</city> or rather <CITY>\nb\n</CITY>", "passed"),
        ("b", "I will use <city> tags: <city>b</city>", "passed"),
        ("b", "<city>b", "parsing_failed"),
    ]
    grade.expect(cases, "exact", {"callable": "tags", "tag": "city"})
    grade.expect(cases, "exact", {"callable": "tags", "tag": "<city>"})


def test_regex(grade):
    cases = [("b", "= a\n= b", "passed"), ("c", "is c", "passed"), ("b", "b", "parsing_failed")]
    grade.expect(cases, "exact", {"callable": "regex", "pattern": r"^= (\w)$|is (\w)"})
    with pytest.raises(InputError, match="not a regex"):
        grade(cases, "exact", {"callable": "regex", "pattern": "("})


def test_boxed(grade):
    cases = [
        (r"\frac{1}{2}", r"\boxed{1} no, \boxed{\frac{1}{2}}, in \boxed{} or \boxed{ }", "passed"),
        (r"\{1", r"\boxed{\{1}", "passed"),
        ("1", r"\boxed{1", "parsing_failed"),
    ]
    grade.expect(cases, "exact", "boxed")


def test_json_values_are_compared_as_values(grade):
    cases = [
        ({"a": 1, "b": [2]}, 'Here: {"b": [2.0], "a": 1}, see [1].', "passed"),
        ({"a": "}"}, 'A [stray bracket, then {"a": "}"}', "passed"),
        ('{"a": 1}', '{"a": 0}\n```json\n{"a": 1}\n```', "passed"),
        ({"a": 2}, '{"a": 1}, or rather {"a": 2}', "passed"),
        ({"a": 1}, '{"a": 1}, see [1, 2]\n- [ ] done', "passed"),
        ([10**21], f"[{10**21 + 1}]", "failed"),
        ({"a": 1}, '{"a": true}', "failed"),
        ({"a": 1}, "{a: 1}", "parsing_failed"),
    ]
    grade.expect(cases, "exact", "json")
    cases = [("4", '{"n": 4}', "passed"), ("4", '{"m": 4}', "parsing_failed")]
    grade.expect(cases, "exact", {"callable": "json", "key": "n"})


def test_code(grade):
    cases = [
        ("b", "```py\na\n```\n```Python\nb\n```\nOutput:\n```\nc\n```", "passed"),
        ("if a:\n  b", "1. Do this:\n   ```\n   if a:\n     b\n   ```", "passed"),
        ('"""\n```\n"""', '````python\n"""\n```\n"""\n````', "passed"),
        ("b", "Here it is: ```python\r\nb\r\n```", "passed"),
        ("b", "```python\nb```", "passed"),
        ("b", "```python\nb", "passed"),
        ("b", "b", "passed"),
        ("b", "```sh\nb\n```", "parsing_failed"),
    ]
    grade.expect(cases, "exact", {"callable": "code", "language": "python"})
    asides = ["```\n3\n```", "```bash\npython f.py\n```", "```python\nprint(f())\n```"]
    cases = [("def f(): 3", f"**Code:**```python\ndef f(): 3\n```\n{a}", "passed") for a in asides]
    grade.expect(cases, "exact", "code")


@pytest.mark.parametrize("adapter", ["text", "tags", "boxed", "json", "code", "last-number"])
@pytest.mark.parametrize("checker", ["exact", "number"])
def test_the_reference_reply_suits_the_adapter(grade, project, adapter, checker):
    project.write("rows.csv", "answer\n12\n")
    project.configure(
        data={"path": "rows.csv"},
        prompt={"text": "?"},
        adapter={"callable": adapter},
        checker={"callable": checker},
    )
    benchmark = Benchmark(load(project.folder)[0])
    reply = benchmark.grader.make_checker().reference(benchmark.schema(answer="12"))
    grade.expect([("12", reply, "passed")], checker, adapter)
