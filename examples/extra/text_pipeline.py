"""From a Hugging Face pipeline's raw output to decisions.

Needs `pip install torch transformers`, and downloads a model of about 270 MB. The reviews are made
up and model-labelled, so the floors are only about reviews like these: use labelled text of yours.
"""

import random

from transformers import pipeline

import surefloor as sf

SUBJECTS = ["The film", "This novel", "The sequel", "Her new album", "The play", "The last episode"]
VERDICTS = {
    "POSITIVE": ["is a delight", "is great fun", "is well worth it", "is not bad", "grew on me"],
    "NEGATIVE": ["is a mess", "bored me stiff", "drags badly", "is too long", "is just average"],
}
ENDINGS = [".", "!", ", I think.", ", all in all.", ", to be honest."]

draw = random.Random(0)
labels = draw.choices(list(VERDICTS), k=600)
reviews = [
    f"{draw.choice(SUBJECTS)} {draw.choice(VERDICTS[label])}{draw.choice(ENDINGS)}"
    for label in labels
]

classify = pipeline(model="distilbert/distilbert-base-uncased-finetuned-sst-2-english", top_k=None)
cert = sf.certify_outputs(classify(reviews, batch_size=32), labels, target=0.9)

new = ["The play is a delight!", "The sequel is just average.", "The film is a mess."]
print(*new, cert.decide(classify(new)), sep="\n")
print(cert.guarantee)
