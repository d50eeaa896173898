"""Says "one two". Told to stall, its first two attempts stop in between and name their process, to be killed."""

import asyncio
import os

import a2ax


async def agent(run: a2ax.Run) -> None:
    if run.state is None:
        await run.write("one ")
        await run.save("said one")
    if run.text == "stall" and run.attempt < 3:
        await run.write(f"attempt {run.attempt} in {os.getpid()}")
        await asyncio.Event().wait()
    await run.write("two")


a2ax.serve(agent)
