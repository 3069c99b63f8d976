"""The calls of `runs.py` with no framework: nothing is validated, isolated or saved."""

import asyncio
import json
import os
import sys

import msgspec
import uvloop

PROVIDER, ROWS, WORKERS = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])


async def score(ask):
    rows, right = iter(range(ROWS)), []

    async def work():
        for k in rows:
            answer = await ask(f"Double {k}.")
            right.append(answer.endswith(f" {2 * k}"))

    await asyncio.gather(*(work() for _ in range(WORKERS)))
    print(json.dumps({"score": sum(right) / len(right)}))


async def over_http():
    import aiohttp

    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"

    async def ask(prompt):
        history = [{"role": "user", "content": prompt}]
        while True:
            async with session.post(url, data=msgspec.json.encode({"messages": history})) as reply:
                turn = msgspec.json.decode(await reply.read())["choices"][0]["message"]
            if "tool_calls" not in turn:
                return turn["content"]
            history += [turn, {"role": "tool", "tool_call_id": "c", "content": "4"}]

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await score(ask)


async def through_langchain():
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="model", max_retries=0)

    async def ask(prompt):
        return (await model.ainvoke(prompt)).text

    await score(ask)


uvloop.run(over_http() if PROVIDER == "openai" else through_langchain())
