import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ape
from ape.checker import Checker, Passed
from ape.messages import Message, estimate_tokens, tool_call
from ape.provider import Overflow
from ape.testing import ScriptedModel
from support.doubling import right
from support.endpoint import Response, call, fail, in_turn, results, say, task

AGAIN = "Answer again."
TOOLS = """
    import json

    def pad(size: int) -> str:
        return "x" * size

    def crash(size: int) -> str:
        raise ValueError("e" * size)

    def report(status: str) -> str:
        return json.dumps({"status": status, "detail": "d" * 600})
    """


@pytest.fixture
def agent(project, bench):
    def lay_out(script, model=None, **solver):
        project.write("tools.py", TOOLS)
        tools = ["tools.pad", "tools.crash", "tools.report"]
        return bench(script, solver={"tools": tools} | solver, model=model or {})

    return lay_out


def is_helper(request):
    return not task(request).startswith("Double")


def test_the_last_step_can_be_a_tool_call(project, agent, either_client):
    def script(request):
        return (
            right(request)
            if request["messages"][-1]["content"] == AGAIN
            else call(("pad", {"size": 1}))
        )

    endpoint = agent(script, either_client, max_steps=3, reformat_prompt=AGAIN)
    project.run()
    assert not endpoint.refused and len(endpoint.requests) == 4
    assert "tools" not in endpoint.requests[-1]
    assert (project.records()[0]["status"], project.records()[0]["steps"]) == ("passed", 3)


def test_at_the_last_step_what_was_last_said_is_parsed(project, agent):
    pad = ("pad", {"size": 1})
    agent(in_turn(call(pad, content="ANSWER: 2"), call(pad)), max_steps=2)
    project.run()
    assert project.statuses() == ["passed"]


def test_only_the_last_reformat_reply_parses(project, agent):
    endpoint = agent(
        in_turn("no", "", call(("crash", {"size": 1})), "ANSWER: 2"),
        reformat_prompt=AGAIN,
        max_steps=1,
    )
    assert "1 of the passes needed a reformat" in project.run().stdout
    assert project.records()[0]["reformats"] == 3 and not endpoint.refused
    assert "ValueError" not in json.dumps(endpoint.requests)


@pytest.mark.parametrize(
    ("solver", "calls"),
    [
        ({}, 1),
        ({"reformat_prompt": AGAIN}, 4),
        ({"reformat_prompt": AGAIN, "solution_adaption_attempts": 1}, 2),
        ({"reformat_prompt": AGAIN, "middleware": ["compaction"]}, 1),
    ],
)
def test_reformat_calls_are_bounded_and_can_be_dropped(project, bench, solver, calls):
    endpoint = bench(lambda request: "no", solver=solver)
    project.run()
    assert (project.statuses(), len(endpoint.requests)) == (["parsing_failed"], calls)


def test_long_errors_are_summarized_by_the_helper_and_kept_whole(project, agent):
    calls = [("crash", {"size": 900}), ("crash", {"size": 9}), ("pad", {"size": 900})]
    calls += [("report", {"status": "runtime_error"}), ("report", {"status": "success"})]

    def script(request):
        return (
            "Short." if is_helper(request) else right(request) if results(request) else call(*calls)
        )

    endpoint = agent(script, {"helper_name": "small"})
    project.run()
    assert [request["model"] for request in endpoint.requests] == ["m", "small", "small", "m"]
    assert ["Short." in result for result in results(endpoint.requests[-1])] == [
        True,
        False,
        False,
        True,
        False,
    ]
    [record] = project.records()
    assert "e" * 900 in record["transcript"][2]["original"]
    assert (record["usage"]["calls"], record["usage"]["input_tokens"]) == (4, 40)


def padding(steps, size, helper="A summary.", window=None, overflow=None):
    """Calls tools `steps` times. A request of over `window` bytes gets `overflow`."""
    made = []

    def script(request):
        length = len(json.dumps(request["messages"]))
        if window and length > window:
            return overflow
        if is_helper(request):
            return helper
        made.append(request)
        usage = {
            "prompt_tokens": length // 4,
            "completion_tokens": 5,
            "total_tokens": length // 4 + 5,
        }
        pad = ("pad", {"size": size})
        return call(pad, pad, usage=usage) if len(made) <= steps else say("ANSWER: 2", usage=usage)

    return script


@pytest.mark.parametrize("status", [500, 401])
def test_a_helper_that_is_down_costs_neither_a_score_nor_a_reply(project, agent, status):
    down = [True]
    script = padding(12, 500)
    endpoint = agent(
        lambda r: fail(status) if down and is_helper(r) else script(r),
        context_window_size=1500,
        max_steps=20,
    )
    project.run(code=1)
    assert set(project.statuses()) <= {"error"}
    down.clear()
    project.run()
    assert project.statuses() == ["passed"] and "were cut" not in json.dumps(endpoint.requests)
    assert sum(not is_helper(request) for request in endpoint.requests) == 13


@pytest.mark.parametrize(
    ("helper", "mark"),
    [("A summary.", "A summary."), (fail(400), "were cut")],
)
def test_compaction_keeps_the_task_and_the_latest_steps(project, agent, helper, mark):
    script = padding(12, 500, helper)
    endpoint = agent(script, context_window_size=1500, max_steps=20, user_system_prompt="System.")
    project.run()
    main = [request for request in endpoint.requests if not is_helper(request)]
    assert not endpoint.refused and len(main) == 13
    assert max(len(json.dumps(request["messages"])) for request in main) < 4 * 1500
    last = main[-1]["messages"]
    assert [m["content"] for m in last[:2]] == ["System.", "Double 1."] and mark in last[2][
        "content"
    ]
    assert results(main[-1])[-2:] == ["x" * 500] * 2
    [record] = project.records()
    assert record["status"] == "passed"
    assert [m["content"] for m in record["transcript"] if m["role"] == "tool"] == ["x" * 500] * 24


def test_one_result_larger_than_the_window_is_cut_and_marked(project, agent):
    endpoint = agent(padding(1, 100_000), context_window_size=1000)
    project.run()
    assert all("characters cut" in text for text in results(endpoint.requests[-1]))
    assert len(json.dumps(endpoint.requests[-1]["messages"])) < 4000
    assert project.records()[0]["transcript"][2]["content"] == "x" * 100_000


def test_a_result_that_fits_beside_a_long_task_is_not_cut(project, agent):
    endpoint = agent(padding(1, 2500), context_window_size=8192)
    project.write("prompt.md", "Double {{ k }}." + " pad" * 5200)
    project.run()
    assert results(endpoint.requests[-1]) == ["x" * 2500] * 2


def test_an_adapter_whose_loop_found_nothing_did_not_parse(project, bench):
    bench()
    project.write("adapter.py", "def last_answer(raw):\n    for n in (): pass\n    return n")
    project.run()
    assert project.statuses() == ["parsing_failed"]


def test_the_window_comes_from_the_models_profile(project, agent):
    model = {"provider": "langchain_openai.ChatOpenAI", "profile": {"max_input_tokens": 1000}}
    endpoint = agent(padding(1, 100_000), model)
    project.run()
    assert "characters cut" in results(endpoint.requests[-1])[0]


OVERFLOWS = [
    fail(400, "Too much", "context_length_exceeded"),
    fail(400, "This model's maximum context length is 2048 tokens"),
    fail(400, "prompt is too long: 3000 tokens > 2048 maximum"),
    Response(
        {"error": {"code": 500, "type": "exceed_context_size_error", "message": "No room"}}, 500
    ),
]


@pytest.mark.parametrize(
    ("provider", "overflow"),
    [
        *(("openai", overflow) for overflow in OVERFLOWS),
        ("langchain_openai.ChatOpenAI", OVERFLOWS[3]),
    ],
)
def test_an_overflow_is_compacted_and_never_sent_again(project, agent, provider, overflow):
    endpoint = agent(padding(8, 500, window=5000, overflow=overflow), {"provider": provider})
    project.run()
    sent = [json.dumps(request) for request in endpoint.requests]
    assert project.statuses() == ["passed"] and len(set(sent)) == len(sent) > 9


def test_a_task_that_overflows_alone_is_truncated(project, agent):
    endpoint = agent(lambda request: OVERFLOWS[0])
    project.run()
    assert (project.statuses(), len(endpoint.requests)) == (["truncated"], 1)


class Accept(Checker):
    async def check(self, data, solution):
        return Passed()


def pad(size: int) -> str:
    return "y" * size


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    steps=st.lists(st.lists(st.integers(0, 4000), min_size=1, max_size=4), max_size=12),
    window=st.integers(500, 3000),
    told=st.booleans(),
)
def test_compaction_never_leaves_a_call_unpaired(tmp_path_factory, steps, window, told):
    folder, turns, sent = tmp_path_factory.mktemp("compaction"), iter(steps), []

    def script(request):
        if request.messages[0].content != "Go":
            return "A summary."
        sent.append(list(request.messages))
        if estimate_tokens(request.messages) > window:
            return Overflow("too long")
        calls = tuple(tool_call("pad", {"size": size}) for size in next(turns, ()))
        return Message("assistant", "Done", tool_calls=calls)

    (folder / "rows.csv").write_text("id\n1\n")
    config = {
        "data": {"path": folder / "rows.csv"},
        "prompt": {"text": "Go"},
        "solver": {"max_steps": 20, "context_window_size": window if told else None},
        "tools": {"pad": {"callable": pad}},
        "checker": {"callable": Accept},
    }
    assert ape.run(config, model=ScriptedModel(script), output=folder).statuses == {"passed": 1}
    for messages in sent:
        asked = [call.id for message in messages for call in message.tool_calls]
        assert asked == [message.tool_call_id for message in messages if message.role == "tool"]


def test_each_run_is_a_separate_attempt_with_its_own_seed(project, bench, either_client):
    endpoint = bench(run={"runs_per_data": 5}, model=either_client | {"seed": 10})
    project.run()
    assert [record["run"] for record in project.records()] == [0, 1, 2, 3, 4]
    assert sorted(request["seed"] for request in endpoint.requests) == [10, 11, 12, 13, 14]


def test_solver_workers_bound_the_calls_in_flight(project, bench):
    endpoint = bench(
        lambda r: say(right(r), delay=0.2), rows=9, run={"solver_workers": 3, "checker_workers": 2}
    )
    project.run()
    assert endpoint.peak == 3


def test_a_run_connects_to_nothing_but_its_model(project, agent):
    endpoint = agent(padding(4, 3000), {"name": "gpt-4o-mini"}, context_window_size=1500)
    project.write(
        "site/sitecustomize.py",
        """
        import asyncio, sys, uvloop
        uvloop.new_event_loop = asyncio.SelectorEventLoop  # whose connections are audited

        def watch(event, arguments):
            if event in ("socket.connect", "socket.getaddrinfo"):
                address = arguments[1] if event == "socket.connect" else arguments[:2]
                print("NETWORK", address, file=sys.stderr)

        sys.addaudithook(watch)
        """,
    )
    project.env["PYTHONPATH"] = str(project.folder / "site")
    seen = {line for line in project.run().stderr.splitlines() if line.startswith("NETWORK")}
    assert seen == {f"NETWORK ('127.0.0.1', {endpoint.port})"}
    assert project.summary()["cost"] > 0
