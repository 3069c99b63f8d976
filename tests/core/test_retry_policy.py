import asyncio

import pytest

from ape._calls.retry import FREE_RETRIES, FailedTry, Retries
from ape.errors import Fault, Stopped
from ape.provider import RateLimited, Rejected, Transient

DOWN = FailedTry(Transient("down"))
CROWDED_OUT = FailedTry(RateLimited("busy"), crowded_out=True)
QUEUED = FailedTry(RateLimited("busy"), queued=True)


def play(waits, first, *later):
    """Gives how the call ended, and the seconds of each wait."""
    tries, slept = iter(later), []

    async def call():
        outcome = next(tries)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    async def sleep(seconds, error):
        slept.append(seconds)

    try:
        return asyncio.run(Retries(waits, sleep).after(first, call)), slept
    except (Fault, Stopped) as error:
        return error, slept


def about(slept, planned):
    pairs = zip(slept, planned, strict=True)
    return all(wait <= seconds <= 1.25 * wait for seconds, wait in pairs)


def test_each_wait_is_used_once_with_a_little_jitter():
    outcome, slept = play([2, 4, 8], DOWN, DOWN, DOWN, "reply")
    assert outcome == "reply" and about(slept, [2, 4, 8])


@pytest.mark.parametrize("waits", [[], [1], [1, 2, 3]])
def test_after_the_last_wait_it_is_an_outage(waits):
    outcome, slept = play(waits, *[DOWN] * 10)
    assert (outcome.cause, str(outcome)) == ("outage", f"down (after {len(waits)} retries)")
    assert about(slept, waits)


def test_retry_after_wins_only_if_it_is_longer():
    asks = [FailedTry(Transient("later", wait=seconds)) for seconds in (30, 1)]
    assert about(play([2, 4], *asks, "reply")[1], [30, 4])


def test_being_crowded_out_uses_no_retry_up_to_a_limit():
    outcome, slept = play([1, 2], *[CROWDED_OUT] * 5, DOWN, DOWN, "reply")
    assert outcome == "reply" and about(slept, [1] * 6 + [2])
    outcome, slept = play([1, 2], *[CROWDED_OUT] * 100)
    assert outcome.cause == "outage" and len(slept) == FREE_RETRIES + 2


def test_while_others_are_served_the_last_wait_is_repeated():
    outcome, slept = play([1, 2], *[QUEUED] * 50, "reply")
    assert outcome == "reply" and about(slept, [1] + [2] * 49)
    assert play([1, 2], *[QUEUED] * 5, DOWN)[0].cause == "outage"
    assert play([], QUEUED)[0].cause == "outage"


@pytest.mark.parametrize("error", [Rejected("no"), Stopped("no key")])
def test_other_errors_are_not_retried(error):
    outcome, slept = play([1, 2, 3], DOWN, error)
    assert outcome is error and len(slept) == 1
