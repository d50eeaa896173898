"""A program for `a2ax serve --json-lines` that answers `echo X` with a note of progress and a chunk for each word."""

import json
import re
import sys

# An ADK parent sends more lines after the request.
request = json.load(sys.stdin)["text"].splitlines()[0]
print(json.dumps({"progress": "Working on it"}), flush=True)
for word in re.findall(r"\S+\s*", request.partition("echo ")[2]):
    print(json.dumps({"text": word}), flush=True)
