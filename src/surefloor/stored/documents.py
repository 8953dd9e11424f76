"""Turning the document of an older certificate file into today's. See docs/file-format.md."""

from typing import Any

from surefloor.certificate.promise import Clause, Guarantee, Topic
from surefloor.stored.rankings import upgrade_signals
from surefloor.stored.segments import upgrade_segments

Document = dict[str, Any]

# Up to version 3, a fit on a score with these parts had a kind of its own.
PARTS_OF_KIND = {
    "scores": ["scores"],
    "signals": ["scores", "signals"],
    "additive": ["scores", "additive"],
    "risk": ["risk"],
}

# Up to version 3, a guarantee was saved as sentences. These are the phrases that had a meaning.
_UNIT = "a row drawn at random from a new unit"
_UNITS = {f"{_UNIT}'s rows in that group": Topic.UNIT_IN_GROUP, _UNIT: Topic.UNIT}
_PASSED_ON = " (it holds only for rows that the earlier stages passed on)"
_ASSUMED = {
    "the labelled rows were used for only one cascade": Topic.CASCADE,
    "the labelled rows were used for only one comparison": Topic.COMPARISON,
    "no other model, rule or column chose the labelled rows": Topic.UNCHOSEN,
}
_UNGUARDED: Document = {"up_cap": None, "down_cap": None, "lowered": {}}


def upgrade(document: Document) -> None:
    """Bring a document up to date, in place."""
    steps = (_from_version_1, _from_version_2, _from_version_3)
    for step in steps[document["version"] - 1 :]:
        step(document)


def _from_version_1(document: Document) -> None:
    document.update(meaning=None, per_unit=False, sampled=None)
    if "curves" in document:
        document["curves"]["falling"] = None
        document["curves"]["groups"]["columns"] = None
    if "reader" in document:
        document["reader"]["scores"] = None
        if document["reader"]["outputs"] is not None:
            document["reader"]["outputs"]["sigmoid"] = False
    if document["kind"] == "signals":
        document["least_distance"] = None


def _from_version_2(document: Document) -> None:
    if document["kind"] == "logistic":
        document["caps"] = None
    if document["kind"] in PARTS_OF_KIND:
        document["parts"] = None


def _from_version_3(document: Document) -> None:
    document["guarantee"] = from_sentences(**document["guarantee"]).contents()
    document["max_miss"] = None
    if document["kind"] in PARTS_OF_KIND:
        document["parts"] = document["parts"] or PARTS_OF_KIND[document["kind"]]
        document["kind"] = document["parts"][0]
        if "signals" in document["parts"]:
            upgrade_signals(document)
    if "curves" in document:
        document["curves"].update(_UNGUARDED)
    if "segments" in (document.get("parts") or ()):
        upgrade_segments(document)
    if document["kind"] == "sequential":
        _campaign_from_version_3(document)


def _campaign_from_version_3(document: Document) -> None:
    # Release 0.3 wrote these into files of version 2 as well; release 0.2 did not.
    blank: Document = {
        "origin": "",
        "pool_classes": [],
        "new_classes": [],
        "refuted": None,
        "units": None,
    }
    labelling = document.setdefault("labelling", blank)
    labelling.update(gated=False, copies=None)
    document["campaign"].update(spare=None, closed={})
    document["campaign"]["ledger"].setdefault("scored", False)
    document["campaign"]["ledger"].update(prediction=None, round=None)
    before = labelling["refuted"]  # the campaign as it was before its labels refuted it
    if before is not None:
        before["copied"] = False
        before["max_miss"] = None
        before["guarantee"] = from_sentences(**before["guarantee"]).contents()
        before["curves"].update(_UNGUARDED)
        _campaign_from_version_3(before)


def from_sentences(event: str, given: str, assumption: str, delta: float, rows: int) -> Guarantee:
    """The typed promise that is written as exactly these sentences."""
    conditions = []
    for words, topic in _UNITS.items():
        if given.endswith(f", for {words}"):
            given = given.removesuffix(f", for {words}")
            conditions.append(Clause(topic, words))
    if given.endswith(_PASSED_ON):
        given, _, words = given.rpartition(", and that ")
        conditions.insert(0, Clause(Topic.PASSED_ON, words))
    assumed = [Clause(_topic(words), words) for words in assumption.split("; and that ")]
    return Guarantee(event, (Clause(Topic.INPUT, given), *conditions, *assumed), delta, rows)


def _topic(words: str) -> Topic:
    return next((topic for start, topic in _ASSUMED.items() if words.startswith(start)), Topic.DATA)
