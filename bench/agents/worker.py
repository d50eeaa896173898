"""The scripted agent as a worker. Arguments: the flags of `a2ax serve`."""

import asyncio
import time

import a2ax


async def scripted(run: a2ax.Run) -> None:
    verb, *numbers = run.text.split(" ")
    if verb == "burst":
        await burst(run, *map(int, numbers))
    elif verb == "artifacts":
        for index in range(int(numbers[0])):
            await run.write_data(f"{index:08}")
    elif verb == "clock":
        count, pause = map(int, numbers)
        for _ in range(count):
            await asyncio.sleep(pause / 1000)
            await run.write(f"at {time.monotonic_ns()}")
    else:
        await run.write(run.text)


async def burst(run: a2ax.Run, count: int, size: int, *pauses: int) -> None:
    for index in range(count):
        for pause in pauses:
            await asyncio.sleep(pause / 1000)
        await run.write(f"{index:08}".ljust(size, "x"))


a2ax.serve(scripted)
