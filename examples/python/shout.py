import a2ax


async def agent(run: a2ax.Run) -> None:
    await run.write(run.text.upper())


a2ax.serve(agent)
