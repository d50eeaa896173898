"""The scripted agent as a worker. Arguments: the flags of `a2ax serve`."""

import asyncio

import a2ax


async def scripted(run: a2ax.Run) -> None:
    verb, *numbers = run.text.split(" ")
    if verb != "burst":
        await run.write(run.text)
        return
    count, size, *pauses = map(int, numbers)
    for index in range(count):
        for pause in pauses:
            await asyncio.sleep(pause / 1000)
        await run.write(f"{index:08}".ljust(size, "x"))


a2ax.serve(scripted)
