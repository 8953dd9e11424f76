"""A certificate in a few lines, for a notebook, a terminal and the top of a report."""

from dataclasses import replace

from surefloor.certificate.cutoffs import Cutoffs, Line, cutoff_table
from surefloor.certificate.decisions import Policy
from surefloor.certificate.fit import Fit
from surefloor.certificate.promise import Topic, percent
from surefloor.certificate.views import HistoryView
from surefloor.data.display import Block, TextTable
from surefloor.data.text import sentence, share_text
from surefloor.errors import counted


def verdict(policy: Policy) -> str:
    header = policy.fit.header
    targets = policy.targets
    history = policy.view(HistoryView)
    if history and history.refuted:
        return "Do not use this certificate: its own labels refute it, so it accepts nothing."
    if not targets:
        return "Nothing is decided automatically: this certificate gives floors, but has no target."
    if policy.cutoffs and not any(cutoff.span for cutoff in policy.cutoffs.each):
        return "Nothing is decided automatically: no prediction is proven to reach its target."
    low, *higher = map(percent, targets.levels)
    claim = f"automatic decisions are at least {low} accurate"
    if higher:
        claim = f"each kind of automatic decision meets its accuracy target ({low} to {higher[-1]})"
    if header.whole:
        claim += ", counting a unit with any error as wrong"
    if header.per_unit:
        claim += ", counting each unit equally"
    if header.guarantee.has(Topic.PASSED_ON):
        claim = f"only for rows that earlier models could not decide: {claim}"
    return f"{sentence(claim)}, if the conditions hold."


def miss_limits(policy: Policy) -> str:
    """Empty without any."""
    limits = policy.fit.header.guarantee.words(Topic.MISSES)
    return f"Limit on misses, as an average: {'; '.join(limits)}." if limits else ""


def progress(policy: Policy) -> str:
    """How far a campaign has come. Empty for other certificates."""
    if (history := policy.view(HistoryView)) is None:
        return ""
    budget = f", of a budget of {history.budget:,}" if history.budget else ""
    return f"Labelling campaign: {counted(int(history.labels[-1]), 'label')} so far{budget}."


def notices(fit: Fit) -> list[str]:
    """What a reader must see before relying on the certificate, or passing it on."""
    privacy = [f"Privacy: {fit.privacy}"] if fit.privacy else []
    texts = (*fit.caveats, *privacy, *fit.header.notes)
    return [f"{sentence(text).rstrip('.')}." for text in texts]


def overview(policy: Policy, shares: bool = True, verbose: bool = False) -> list[Block]:
    """The verdict, the cut-offs and the weak segments. `verbose` gives every row and digit."""
    blocks: list[Block] = [verdict(policy), miss_limits(policy), progress(policy)]
    if policy.cutoffs and policy.cutoffs.each:
        blocks += _cutoff_blocks(policy.cutoffs, shares, verbose, policy.fit.header.whole)
    blocks += policy.fit.routes
    blocks += policy.fit.lowerings
    if segments := policy.fit.segments:
        rows = [[weak.segment, f"{weak.rows:,}", share_text(weak.right, 1)] for weak in segments]
        blocks += [
            "Weak segments go to review, whatever their score. There may be others.",
            TextTable(["Weak segment", "Labelled rows", "Observed right"], rows),
        ]
    return blocks


def _cutoff_blocks(cutoffs: Cutoffs, shares: bool, verbose: bool, whole: bool) -> list[Block]:
    lines = [Line.of(cutoff, exact=verbose) for cutoff in cutoffs.each]
    words = []
    if shares:
        words.append(f"Shares are observed on {cutoffs.whose}, not promised.")
    else:
        lines = [replace(line, share=None) for line in lines]
    if whole:
        words.append("A unit is accepted with all its rows, or not at all.")
    elif any(cutoff.label is None for cutoff in cutoffs.each):
        words.append("Predicted classes are pooled; nothing is proven for a single class.")
    table = cutoff_table(lines, cutoffs.score, whole=whole)
    table = replace(table, most=None if verbose else 10)
    return [table, " ".join(words)]
