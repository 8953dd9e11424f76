"""Several tags a document: each tag gets a certificate, and each of its calls a floor."""

import numpy as np
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import surefloor as sf

TAGS = ["sport", "politics", "science"]
words, tags = make_multilabel_classification(8000, 100, n_classes=3, length=100, random_state=0)
train, held, new = np.split(np.arange(len(tags)), [3000, 7996])
model = OneVsRestClassifier(LogisticRegression(max_iter=1000)).fit(words[train], tags[train])
held_risk, new_risk = model.predict_proba(words[held]), model.predict_proba(words[new])

for place, tag in enumerate(TAGS):
    # The tags share delta, so that with probability 95% no floor of any tag is too high.
    cert = sf.certify(held_risk[:, place], tags[held, place], sf.Monotone(), delta=0.05 / len(TAGS))
    print(tag, cert.decide(new_risk[:, place]), sep="\n")

# Those floors are for one tag at a time. For all of a document's tags, say what "right" means.
all_right = ((held_risk > 0.5) == tags[held]).all(axis=1)
held_score, new_score = (np.maximum(p, 1 - p).prod(axis=1) for p in (held_risk, new_risk))
whole = sf.certify_scores(held_score, all_right, meaning="every tag is right")
print(whole.decide(new_score), whole.guarantee, sep="\n")
