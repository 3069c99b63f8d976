import asyncio

from ape._run.fan_out import each


def history(items, at_once):
    """Each item takes three turns of the loop to be sent, and is answered once all could be."""
    events = []
    sent = []
    all_sent = asyncio.Event()

    async def handle(item):
        events.append(("begun", item))
        for _ in range(3):
            await asyncio.sleep(0)
        events.append(("sent", item))
        sent.append(item)
        if len(sent) == at_once:
            all_sent.set()
        await asyncio.wait_for(all_sent.wait(), 20)
        events.append(("answered", item))

    asyncio.run(each(iter(range(items)), handle, at_once))
    return events


def test_the_first_of_a_crowd_is_sent_long_before_the_last_has_begun():
    events = history(1000, at_once=1000)
    assert events.index(("sent", 0)) < events.index(("begun", 100))


def test_a_hundred_stay_in_step():
    events = history(100, at_once=100)
    assert events.index(("begun", 99)) < events.index(("sent", 0))


def test_items_begin_once_and_in_order_and_so_many_are_under_way():
    events = history(500, at_once=300)
    assert [item for what, item in events if what == "begun"] == list(range(500))
    first_answer = [what for what, _ in events].index("answered")
    assert events.index(("begun", 299)) < first_answer < events.index(("begun", 300))
