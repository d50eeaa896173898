"""What an agent reads and writes, through a real server."""

import asyncio
from collections.abc import Callable

import pytest

from a2ax import File, Message, Run, ToolCall
from a2ax.testing import serving

INTERNAL = "the agent failed with an internal error"


def test_a_run_has_the_message_and_its_caller() -> None:
    runs: list[Run] = []
    with serving(runs.append) as client:
        task = client.send("héllo\u2028😀\nthere", data=[{"n": 1}, [2]], files={"a.png": bytes(range(256))})
    [run] = runs
    assert run.text == "héllo\u2028😀\nthere"
    assert run.data == [{"n": 1}, [2]]
    assert run.files == [File("a.png", "image/png", bytes(range(256)), None)]
    assert (run.task_id, run.context_id, run.caller, run.attempt) == (task.id, task.context_id, "owner", 1)
    assert run.context_key
    assert (run.conversation, run.follow_up, run.metadata) == ([], False, {})
    assert (run.state, run.conversation_state, run.decision, run.tenant) == (None, None, None, None)


def test_it_writes_text_data_and_files() -> None:
    async def agent(run: Run) -> None:
        await run.progress("starting")
        await run.write('a "quoted"\n')
        await run.write_data({"total": 3}, "sum")
        await run.write_file("all.bin", bytes(range(256)))
        await run.write("line")

    with serving(agent) as client:
        task = client.send("go")
    assert (task.state, task.answer) == ("completed", 'a "quoted"\nline')
    assert task.data == [{"total": 3}]
    assert task.files == {"all.bin": bytes(range(256))}


def test_a_long_message_and_a_long_answer_arrive_whole() -> None:
    text = "é😀x" * 400_000
    with serving(lambda run: run.text) as client:
        assert client.send(text).answer == text


def test_half_a_surrogate_pair_does_not_break_the_channel() -> None:
    with serving(lambda _: b"a\xffb".decode(errors="surrogateescape")) as client:
        assert client.send("go").answer == "a?b"


def test_a_conversation_has_its_earlier_turns_and_its_state() -> None:
    seen: list[list[Message]] = []

    def agent(run: Run) -> str:
        seen.append(run.conversation)
        run.save_conversation((run.conversation_state or 0) + 1)
        return f"turn {run.conversation_state}"

    with serving(agent, turns=1) as client:
        first = client.send("a")
        assert [client.send(text, after=first).answer for text in "bc"] == ["turn 2", "turn 3"]
        assert client.send("elsewhere").answer == "turn 1"
    assert seen[2:] == [[Message("user", "b"), Message("agent", "turn 2")], []]


def test_a_question_pauses_the_task_with_its_state() -> None:
    def agent(run: Run) -> str:
        if not run.follow_up:
            run.ask("Small or large?", state={"pizza": run.text})
        return f"{run.text} {run.state['pizza']}"

    with serving(agent) as client:
        task = client.send("funghi")
        assert (task.state, task.question) == ("input-required", "Small or large?")
        assert client.reply(task, "large").answer == "large funghi"


def test_a_tool_call_is_approved_changed_or_denied() -> None:
    call = ToolCall("deploy", {"target": "prod"}, "c1")

    async def agent(run: Run) -> str:
        if run.decision is None:
            run.confirm([call], "Ready.", edits=True)
        if not run.decision:
            return f"{run.decision.kind}: {run.decision.reason}"
        return str(run.decision.arguments.get(call.id, call.arguments)["target"])

    with serving(agent) as client:
        task = client.send("ship")
        assert (task.state, task.question, task.calls) == ("input-required", "Ready.", [call])
        assert client.approve(task).answer == "prod"
        assert client.approve(client.send("ship"), {"target": "staging"}).answer == "staging"
        assert client.deny(client.send("ship"), "-1, not today").answer == "denied: -1, not today"


@pytest.mark.parametrize(
    ("end", "state"),
    [(Run.fail, "failed"), (Run.retry, "failed"), (Run.reject, "rejected"), (Run.need_auth, "auth-required")],
)
def test_an_ending_stops_the_agent_even_inside_a_try(end: Callable[[Run, str], None], state: str) -> None:
    async def agent(run: Run) -> None:
        try:
            end(run, "because")
        except Exception:
            await run.write("caught")
        await run.write("went on")

    with serving(agent) as client:
        task = client.send("go")
    assert (task.state, task.answer, task.reason or task.question) == (state, "", "because")


def test_the_first_ending_counts_when_it_is_caught() -> None:
    def agent(run: Run) -> None:
        try:
            run.reject("no")
        except BaseException:
            run.ask("or?")

    with serving(agent) as client:
        assert client.send("go").state == "rejected"


def test_another_attempt_goes_on_from_the_saved_state() -> None:
    async def agent(run: Run) -> None:
        if run.attempt == 1:
            await run.write("one ")
            await asyncio.gather(run.save(1), run.save(2))
            await run.write("lost")
            run.retry("busy")
        await run.write(f"after {run.state}")

    with serving(agent, "--attempts", "2") as client:
        assert client.send("go").answer == "one after 2"


def test_a_value_that_cannot_be_sent_fails_only_its_task(caplog: pytest.LogCaptureFixture) -> None:
    mistakes: dict[str, Callable[[Run], object]] = {
        "write takes a str": lambda run: run.write(b"x"),  # type: ignore[arg-type]
        "not JSON compliant": lambda run: run.write_data(float("nan")),
        "not JSON serializable": lambda run: run.ask("?", state={1, 2}),
        "use an empty value": lambda run: run.save(None),
        "a reason is a str": lambda run: run.fail(None),  # type: ignore[arg-type]
        "over 23 MiB": lambda run: run.write_file("big", bytes(24 << 20)),
        "over 32 MiB": lambda run: run.write_data("x" * (32 << 20)),
    }

    def agent(run: Run) -> None:
        mistakes[run.text](run)

    with serving(agent) as client:
        for logged in mistakes:
            assert client.send(logged).reason == INTERNAL
            assert logged in caplog.text


def test_a_run_that_has_ended_refuses_to_write() -> None:
    runs: list[Run] = []
    with serving(runs.append) as client:
        client.send("go")
        with pytest.raises(RuntimeError, match="this run has ended"):
            runs[0].write("late")
