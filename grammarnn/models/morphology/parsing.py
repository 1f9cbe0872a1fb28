"""Every tree over a sequence of morphs, packed into a forest for scoring.

Rules that only change the category can loop, which gives endless trees. Chains of such rules are
followed for `MAX_CHAIN` steps, so with a loop the sum falls short by the chains that are longer.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from grammarnn.corpora.trees import Tree, is_stem
from grammarnn.errors import InputError
from grammarnn.models.morphology.forest import START, ForestBuilder, Rules

MAX_MORPHS, MAX_CHAIN, MAX_STEPS = 40, 30, 2_000_000

Expansions = dict[str, list[tuple[Tree, Sequence[int]]]]  # by category


class Parser:
    def __init__(self, rules: Rules) -> None:
        self._by_morph: dict[str | None, list[Tree]] = defaultdict(list)  # its first, if it has one
        self._unary, self._starts = [], []
        for rule in rules.trees:
            morph = next((part for part in rule[1:] if isinstance(part, str)), None)
            if rule[0] == START:
                self._starts.append(rule)
            elif morph is None and len(rule) == 2:
                self._unary.append(rule)
            else:
                self._by_morph[morph].append(rule)
        stems = [rule for rule in rules.trees if is_stem(rule)]
        self._stem_categories = list(dict.fromkeys(rule[0] for rule in stems))
        self._stems = {rule[1] for rule in stems}
        self._morphs = {part for rule in rules.trees for part in rule[1:] if isinstance(part, str)}
        self._chain, ends = 0, {rule[1][0] for rule in self._unary}
        while self._chain < MAX_CHAIN and (ends := {r[0] for r in self._unary if r[1][0] in ends}):
            self._chain += 1
        self._steps = 0

    def unknown(self, morphs: Sequence[str]) -> list[str]:
        return [morph for morph in morphs if morph not in self._morphs]

    def add(self, builder: ForestBuilder, morphs: Sequence[str]) -> int:
        """An unknown morph is a novel stem of any category, unless a hyphen marks it as an affix.

        If there is no tree even so, known stems may take other categories too.
        """
        if len(morphs) > MAX_MORPHS:
            raise InputError(f"{len(morphs)} morphs; the limit without brackets is {MAX_MORPHS}")
        novel = {morph for morph in self.unknown(morphs) if morph == morph.strip("-")}
        tops = self._parse(builder, morphs, novel)
        if not tops and (known := self._stems.intersection(morphs)):
            tops = self._parse(builder, morphs, novel | known)
        return builder.add(START, tops)

    def _parse(
        self, builder: ForestBuilder, morphs: Sequence[str], novel: set[str]
    ) -> list[tuple[Tree, list[int]]]:
        usable = [
            rule for key in dict.fromkeys([None, *morphs]) for rule in self._by_morph.get(key, ())
        ]
        usable += [(category, stem) for stem in sorted(novel) for category in self._stem_categories]
        usable, self._steps = list(dict.fromkeys(usable)), 0
        chart: dict[tuple[str, int], dict[int, int]] = defaultdict(dict)  # by start, then by end

        def fits(rule: Tree, part: int, start: int, end: int) -> Iterator[tuple[int, ...]]:
            self._steps += 1
            if self._steps > MAX_STEPS:
                raise InputError("too many bracketings to sum over; give the tree")
            if part == len(rule) or start == end:
                yield from [()] * (part == len(rule) and start == end)
            elif isinstance(rule[part], str):
                if morphs[start] == rule[part]:
                    yield from fits(rule, part + 1, start + 1, end)
            else:
                for middle, child in chart[rule[part][0], start].items():
                    if middle <= end:
                        yield from ((child, *rest) for rest in fits(rule, part + 1, middle, end))

        for length in range(1, len(morphs) + 1):
            for start in range(len(morphs) - length + 1):
                direct: Expansions = defaultdict(list)
                for rule in usable:
                    for children in fits(rule, 1, start, start + length):
                        direct[rule[0]].append((rule, children))
                for category, constituent in self._closed(builder, direct).items():
                    chart[category, start][start + length] = constituent
        whole = [(rule, chart[rule[1][0], 0].get(len(morphs))) for rule in self._starts]
        return [(rule, [child]) for rule, child in whole if child is not None]

    def _closed(self, builder: ForestBuilder, direct: Expansions) -> dict[str, int]:
        """A span's constituents, with chains of category changes above its direct expansions."""
        layer: dict[str, int] = {}
        for _ in range(self._chain + 1):
            expansions = defaultdict(list, {name: list(found) for name, found in direct.items()})
            for rule in self._unary:
                if rule[1][0] in layer:
                    expansions[rule[0]].append((rule, [layer[rule[1][0]]]))
            layer = {name: builder.add(name, found) for name, found in expansions.items()}
        return layer
