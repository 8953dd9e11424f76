"""From a CSV of texts to decisions, with floors that see each text.

Needs `pip install 'surefloor[text]'`, and downloads a model of about 90 MB. The tickets are made up
and model-labelled, so the floors are only about tickets like these: use labelled text of yours.
"""

import csv
import random
import subprocess
import sys
from pathlib import Path

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REQUESTS = {
    "billing": ["I was charged twice", "my invoice is wrong", "the refund has not arrived"],
    "shipping": ["my parcel is late", "the box came damaged", "the courier lost my order"],
    "account": ["I forgot my password", "I cannot log in", "my profile was locked"],
}
OPENINGS = ["", "Hello, ", "Please help: ", "Good morning. ", "This is urgent: ", "Sorry, but "]
ENDINGS = ["", " today", " again", " this week", " since Monday", " and nobody answers"]

draw = random.Random(0)


def write_tickets(path, count):
    """A router that is wrong one time in five, and whose confidence hardly shows when."""
    with Path(path).open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["body", "team", "routed_to", "confidence"])
        for _ in range(count):
            team = draw.choice(list(REQUESTS))
            request = draw.choice(OPENINGS) + draw.choice(REQUESTS[team]) + draw.choice(ENDINGS)
            routed_to = team if draw.random() < 0.7 else draw.choice(list(REQUESTS))
            confidence = draw.uniform(0.55 if routed_to == team else 0.5, 1)
            body = f"{request} (no. {draw.randrange(10**4)})"
            table.writerow([body, team, routed_to, confidence])


def surefloor(command):
    print(f"\n$ surefloor {command}", flush=True)
    subprocess.run([sys.executable, "-m", "surefloor", *command.split()], check=True)


write_tickets("labelled.csv", 1500)
write_tickets("new.csv", 500)
surefloor(
    "fit labelled.csv --score confidence --prediction routed_to --label team "
    f"--features body --embed {MODEL} -o router.sfc"
)
surefloor(f"score router.sfc new.csv --embed {MODEL} -o decisions.csv")
