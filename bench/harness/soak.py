"""Keeps a hub under mixed traffic at a fixed rate, and fails if what it holds keeps growing."""

import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from random import Random
from statistics import median

from .calls import WrongReply
from .servers import BOTH_CORES, Server, serving
from .traffic import SHARES, Visit, fetch

VISITS_PER_SECOND, SAMPLE_SECONDS, VISITORS = 10, 5, 64
MEMORY, TASKS, FILES = "Memory, MiB", "Tokio tasks", "File handles"
# From the second quarter to the last, between which lie 6,000 visits and 150 abandoned `auth` tasks.
ALLOWED_GROWTH = {MEMORY: 4.0, TASKS: 20.0, FILES: 20.0}

Sample = dict[str, float]


def sample(hub: Server) -> Sample:
    files = len(os.listdir(f"/proc/{hub.pid}/fd"))
    tasks = int(re.findall(rb"\na2ax_tokio_tasks (\d+)", fetch(hub, "/metrics"))[0])
    return {MEMORY: hub.kib() / 1024, TASKS: tasks, FILES: files}


def under_traffic(hub: Server, seconds: int) -> tuple[list[Sample], list[str]]:
    """The samples, and what went wrong."""
    samples: list[Sample] = []
    faults: list[str] = []

    def make(visit: Visit, seed: int) -> None:
        try:
            visit(hub, Random(seed))
        except Exception as error:
            faults.append(f"{visit.__name__} with seed {seed}: {error!r}")
            print(faults[-1], file=sys.stderr)

    visits = [visit for visit, share in SHARES.items() for _ in range(share)]
    Random(0).shuffle(visits)
    started = time.monotonic()
    with ThreadPoolExecutor(VISITORS) as visitors:
        for number, visit in enumerate(islice(cycle(visits), seconds * VISITS_PER_SECOND)):
            time.sleep(max(0, started + number / VISITS_PER_SECOND - time.monotonic()))
            if number % (SAMPLE_SECONDS * VISITS_PER_SECOND) == 0:
                samples.append(sample(hub))
                if len(samples) % 12 == 1:
                    print(f"{time.monotonic() - started:.0f} s: {samples[-1]}", file=sys.stderr)
            visitors.submit(make, visit, number)
    return samples, faults


def soaked(seconds: int = 1200) -> list[Sample]:
    """The medians of each quarter of the time. Caches fill during the first."""
    with serving("a2ax", BOTH_CORES) as agent, serving("a2ax hub, SQLite", BOTH_CORES, agent) as hub:
        samples, faults = under_traffic(hub, seconds)
    parts = [samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4] for n in range(4)]
    quarters = [{what: median(sample[what] for sample in part) for what in ALLOWED_GROWTH} for part in parts]
    grown = [what for what, allowed in ALLOWED_GROWTH.items() if quarters[3][what] - quarters[1][what] > allowed]
    if faults or grown:
        raise WrongReply(f"the soak had {len(faults)} wrong replies, and growth in {grown or 'nothing'}: {quarters}")
    return quarters
