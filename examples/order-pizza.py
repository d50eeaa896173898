#!/usr/bin/env python3
"""Takes an order, asks for its size, and answers with text, data and a file.

a2ax serve --json-lines -- examples/order-pizza.py
"""

import json
import os
from pathlib import Path

PRICES = {"small": 8, "large": 12}


def say(**line: object) -> None:
    print(json.dumps(line), flush=True)


request = json.loads(input())
size = request["text"].strip().lower()

if request["state"] is None:
    # The program ends here. It is started again with the answer, even after a restart.
    say(state={"pizza": request["text"]}, ask="Small or large?")
elif size not in PRICES:
    say(ask="Please say small or large.")
else:
    pizza = request["state"]["pizza"]
    say(progress="Baking")
    say(text=f"One {size} {pizza} is on its way.")
    say(data={"pizza": pizza, "size": size, "price": PRICES[size]}, name="order")
    receipt = Path(os.environ["A2A_FILES"], "receipt.txt")
    receipt.write_text(f"{size} {pizza}: {PRICES[size]}\n", encoding="utf-8")
    say(file=str(receipt))
