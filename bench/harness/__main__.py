"""Measures a2ax beside its peers, and prints the figures as Markdown."""

import argparse
import os
import resource
import sys
from pathlib import Path

from . import cases, report
from .calls import WrongReply
from .servers import LOAD_CORE

parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
parser.add_argument("cases", nargs="*", metavar="CASE", help=f"usual (the default), {', '.join(cases.BY_NAME)}")
parser.add_argument("--chart", action="store_true", help="redraw docs/performance.svg")
given = parser.parse_args()
groups = {"usual": cases.USUAL} | {name: [case] for name, case in cases.BY_NAME.items()}
for unknown in set(given.cases) - set(groups):
    parser.error(f"there is no case {unknown}; choose from {', '.join(groups)}")

os.sched_setaffinity(0, {int(LOAD_CORE)})
most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
figures: list[cases.Figure] = []
try:
    for case in (case for name in given.cases or ["usual"] for case in groups[name]):
        print(f"measuring {case.__name__}", file=sys.stderr)
        figures += case()
except WrongReply as failure:
    sys.exit(f"bench: {failure}")
finally:
    print(*report.tables(figures), sep="\n")
if given.chart:
    (Path(__file__).parents[2] / "docs/performance.svg").write_text(report.chart(figures))
