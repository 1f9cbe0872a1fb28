"""Affixes that do the same job: which a novel stem takes, bare or after a third affix."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from grammarnn.errors import InputError
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.scoring import averaged
from grammarnn.workflows.productivity.affixes import Process
from grammarnn.workflows.productivity.ordering import attested_pairs
from grammarnn.workflows.productivity.predictions import Predictor, on_novel_stem

_GROUPS, _CONTEXTS = 6, 6


class Contest(NamedTuple):
    first: Process
    second: Process
    after: Process
    types: tuple[int, int]  # the distinct subtrees with each rival directly outside `after`


def rival_groups(processes: Sequence[Process]) -> list[list[Process]]:
    """Affixes of one kind between the same two categories; the groups with most types first."""
    groups = defaultdict(list)
    for process in processes:
        if process.kind != "pattern":
            groups[process.kind, process.base, process.rule[0]].append(process)
    contested = [group for group in groups.values() if len(group) > 1]
    return sorted(contested, key=lambda group: -sum(process.types for process in group))


def _named(name: str, processes: Sequence[Process]) -> list[Process]:
    affixes = [process for process in processes if process.kind != "pattern"]
    found = [p for p in affixes if name in (p.name, p.form)]
    found = found or [p for p in affixes if p.kind == "suffix" and f"-{name}" in (p.name, p.form)]
    if not (found := found or [p for p in affixes if p.form == f"{name}-"]):
        raise InputError(f"the trees have no affix {name!r}")
    return found


def find_contests(
    bank: Bank, processes: Sequence[Process], rivals: Sequence[str], after: Sequence[str]
) -> list[Contest]:
    """By default, each large group's two commonest affixes, after those that they most follow.

    A name without categories stands for the commonest affix of that form that fits.
    """
    pairs = [(group[0], group[1]) for group in rival_groups(processes)[:_GROUPS]]
    if rivals:
        if len(rivals) != 2:
            raise InputError(f"rivals takes two affixes, as -ness,-ity; not {len(rivals)}")
        firsts, seconds = (_named(name, processes) for name in rivals)
        pairs = [(a, b) for a in firsts for b in seconds if a.base == b.base and a != b][:1]
        if not pairs:
            raise InputError(
                f"{rivals[0]} and {rivals[1]} are not rivals for a base of one category"
            )
    attested, contests = attested_pairs(bank, processes), []
    named = [_named(name, processes) for name in after]
    for first, second in pairs:
        followed: Counter[Process] = Counter()
        for (inner, outer), types in attested.items():
            if outer in (first, second) and inner.kind == outer.kind:
                followed[inner] += types
        inners = [inner for inner, _ in followed.most_common(_CONTEXTS)]
        if named:
            inners = [
                p for found in named for p in [p for p in found if p.rule[0] == first.base][:1]
            ]
        contests += [
            Contest(first, second, inner, (attested[inner, first], attested[inner, second]))
            for inner in inners
        ]
    for name, found in zip(after, named, strict=True):
        if not any(contest.after in found for contest in contests):
            raise InputError(f"{name} makes no category that the rival affixes attach to")
    return contests if after else sorted(contests, key=lambda contest: -sum(contest.types))


def judge(predictor: Predictor, contests: Sequence[Contest]) -> list[dict[str, Any]]:
    """Log odds of the first rival over the second, on a novel stem with the third affix.

    `log_odds` compares posterior means, which one stored combination in a minority of the draws
    can decide. `median` and `first_preferred` describe the draws themselves.
    """
    words = [on_novel_stem(c.after.rule, rival.rule) for c in contests for rival in c[:2]]
    means, drawn = averaged(predictor.means.words(words)), predictor.spread.words(words)
    with np.errstate(invalid="ignore"):
        log_odds, draws = means[0::2] - means[1::2], drawn[0::2] - drawn[1::2]
    intervals = predictor.intervals(draws)
    return [
        {
            "first": contest.first.name,
            "second": contest.second.name,
            "after": contest.after.name,
            "types": contest.types,
            "log_odds": float(log_odds[index]),
            "median": float(np.median(draws[index])),
            "interval": intervals[index],
            "first_preferred": float(np.mean(draws[index] > 0)) if intervals[index] else None,
        }
        for index, contest in enumerate(contests)
        if not np.isnan(log_odds[index])
    ]


def wug_test(predictor: Predictor, processes: Sequence[Process]) -> list[dict[str, Any]]:
    """Each affix's chance against its rivals on a novel stem, beside its share of their tokens."""
    rows = []
    for group in rival_groups(processes):
        words = [on_novel_stem(process.rule) for process in group]
        means, tokens = averaged(predictor.means.words(words)), sum(p.tokens for p in group)
        if not tokens:
            continue
        shares = np.exp(means - logsumexp(means)).tolist()
        intervals = predictor.intervals(softmax(predictor.spread.words(words), 0))
        rows += [
            {
                "categories": f"{group[0].base}>{group[0].rule[0]}",
                "kind": group[index].kind,
                "affix": group[index].name,
                "probability": shares[index],
                "interval": intervals[index],
                "token_share": group[index].tokens / tokens,
                "type_share": group[index].types / sum(p.types for p in group),
            }
            for index in np.argsort(-means, kind="stable")
        ]
    return rows
