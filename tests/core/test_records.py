import errno
import json
import math
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ape import json as exact
from ape._store.journal import Journal
from ape._store.records import Records
from ape.executor import JournalEntry
from ape.messages import Message, ToolCall
from ape.record import STATUSES, Cause, Record, Status, Usage
from ape.results import Results, encode, pending_beside

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
integers = st.integers() | st.integers(-(10**40), 10**40)
scalars = (
    st.none()
    | st.booleans()
    | integers
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
objects = st.dictionaries(st.text(), values, max_size=3)
calls = st.lists(st.builds(ToolCall, st.text(), st.text(), objects), max_size=2).map(tuple)
messages = st.builds(
    Message, st.sampled_from(["user", "assistant", "tool"]), st.text(), tool_calls=calls
)


def record(id="a", status="passed", calls=1, **more):
    fields = {
        "run": 0,
        "score": 1.0,
        "answer": "é\n",
        "reason": None,
        "metadata": {},
        "row": {},
        "cost": None,
    }
    times = {"started": "", "seconds": 0.0, "checker_seconds": 0.0, "steps": 1, "transcript": []}
    cause = None if status in ("passed", "pending") else Cause.UNKNOWN
    return Record(
        id=id, status=Status(status), cause=cause, usage=Usage(calls, 1, 1), **fields | times | more
    )


def opened(path):
    journal = Records(path)
    journal.open()
    return journal


@quick
@given(
    st.builds(
        record,
        st.text(),
        st.sampled_from(STATUSES),
        answer=st.none() | st.text(),
        score=st.floats(0, 1),
        metadata=objects,
        row=objects,
        transcript=st.lists(messages, max_size=3),
    )
)
def test_any_record_survives_the_journal_exactly(tmp_path_factory, saved):
    path = tmp_path_factory.mktemp("journal") / "results.jsonl"
    journal = opened(path)
    journal.write(saved)
    journal.finish()
    assert list(map(repr, Results(path))) == [repr(saved)]
    assert json.loads(path.read_bytes())["metadata"] == saved.metadata


@quick
@given(values)
def test_json_agrees_with_the_standard_library(value):
    assert (
        repr(exact.loads(json.dumps(value))) == repr(value) == repr(json.loads(exact.dumps(value)))
    )


def test_what_json_cannot_hold_becomes_the_nearest_that_it_can():
    assert exact.loads(exact.dumps(["\ud800", math.inf, {2, 1}])) == ["\ufffd", None, [1, 2]]
    assert exact.loads('["\\ud800", NaN, Infinity]') == ["\ufffd", None, math.inf]


def test_a_journal_cut_at_any_byte_resumes(tmp_path):
    records = [record(id) for id in "abc"]
    whole, path = b"".join(encode(one)[1] for one in records), tmp_path / "results.jsonl"
    for cut in range(len(whole) + 1):
        path.write_bytes(whole[:cut])
        pending_beside(path).write_bytes(whole.replace(b"passed", b"pending")[: len(whole) - cut])
        journal = opened(path)
        assert len(journal.saved) == whole[: cut + 1].count(b"\n")
        for missing in records[len(journal.saved) :]:
            journal.write(missing)
        journal.close()
        assert path.read_bytes() == whole


@quick
@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"),
            st.sampled_from([Status.PENDING, "error", "passed"]),
            st.booleans(),
        )
    )
)
def test_after_any_crashes_each_attempt_is_there_once_as_last_saved(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("journal") / "results.jsonl"
    journal, final, spent, ended = opened(path), {}, {}, set()
    for id, status, crash in steps:
        if final.get(id) != "passed" and id not in ended:
            spent[id] = spent.get(id, 0) + 1
            journal.write(record(id, status, spent[id]))
            if status != Status.PENDING:
                final[id] = status
                ended.add(id)
        if crash:
            journal.close()
            journal, ended = opened(path), set()
            assert journal.spent.calls == sum(spent.values())
    journal.finish()
    assert sorted((saved.id, saved.status) for saved in Results(path)) == sorted(final.items())


def test_a_rewrite_that_finds_the_disk_full_leaves_the_journal_in_use(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    first, second = (JournalEntry("a", 0, calls, 0.0, request="key") for calls in (1, 2))
    journal = Journal(tmp_path / "journal")
    journal.append(first)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        journal.keep_only_costs()
    journal.append(second)
    assert journal.entries(("a", 0)) == (first, second)
    journal.finish()


@pytest.mark.parametrize("field", Usage.__struct_fields__)
def test_each_count_of_a_usage_adds_up_by_itself(field):
    ones = dict.fromkeys(Usage.__struct_fields__, 1)
    total = Usage(**ones)
    total.add(Usage(**dict.fromkeys(ones, 0) | {field: 2}))
    assert total == Usage(**ones | {field: 3})
