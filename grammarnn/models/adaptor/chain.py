"""A seating of a text under an adaptor grammar, with its sampler and its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.errors import InputError
from grammarnn.grammars.graphs import reachable
from grammarnn.models import joint
from grammarnn.models.adaptor import passes
from grammarnn.models.adaptor.chart import Chart, Predictive, empty_chart
from grammarnn.models.adaptor.drafts import PLACE, Drafts, Scratch, empty_scratch
from grammarnn.models.adaptor.model import Expected, Lines, Model
from grammarnn.models.adaptor.moves import RESERVE, relabel
from grammarnn.models.adaptor.yields import Yields, empty_yields, has_room
from grammarnn.models.seating import Seating, empty_seating

LONGEST_WHOLE = 60  # symbols; a longer list moves in stretches
MAX_POINTERS = 1_000_000_000
_PARAMETER_STEPS, _SETTLING = 30, 10
_PER_TABLE = ("size", "rule", "pointers", "dish", "following", "preceding")


class Snapshot(NamedTuple):
    """The open tables, numbered afresh, with the counts and parameters of a `Seating`."""

    size: np.ndarray
    rule: np.ndarray
    pointers: np.ndarray
    start: np.ndarray
    length: np.ndarray
    tops: np.ndarray  # [lines]: the table of each
    customers: np.ndarray
    tables: np.ndarray
    rule_tables: np.ndarray
    discount: np.ndarray
    concentration: np.ndarray


_COUNTS = Snapshot._fields[Snapshot._fields.index("customers") :]


@dataclass(eq=False)
class Chain:
    model: Model
    tokens: np.ndarray
    rng: Generator
    seating: Seating
    drafts: Drafts
    yields: Yields
    tops: np.ndarray
    outcomes: np.ndarray  # [2]: the moves that were rejected, and those accepted

    @classmethod
    def of(
        cls, model: Model, tokens: np.ndarray, rng: Generator, kept: Snapshot | None = None
    ) -> Chain:
        """An empty seating, or a kept one, whose text `tokens` must begin with."""
        seating = empty_seating(model.base, 0, *model.parameters.T.copy())
        drafts = Drafts(np.zeros(0, PLACE), np.zeros(0, np.int32), model.symbols)
        tops, outcomes = np.zeros(0, np.int32), np.zeros(2, np.int64)
        chain = cls(model, tokens, rng, seating, drafts, empty_yields(1, 1), tops, outcomes)
        chain._restore(kept or chain.snapshot())
        return chain

    def snapshot(self) -> Snapshot:
        seating, live = self.seating, np.flatnonzero(self.seating.size)
        number = np.cumsum(seating.size > 0, dtype=np.int32) - 1
        rule, places = seating.rule[live], self.drafts.places[live]
        used = np.arange(seating.pointers.shape[1]) < self.model.base.arity[rule, None]
        return Snapshot(
            seating.size[live],
            rule,
            np.where(used, number[seating.pointers[live]], -1),
            places["start"].copy(),
            places["length"].copy(),
            number[self.tops],
            *(getattr(seating, name).copy() for name in _COUNTS),
        )

    def _restore(self, kept: Snapshot) -> None:
        live = len(kept.size)
        self.seating = empty_seating(self.model.base, live, kept.discount, kept.concentration)
        self.seating = self.seating._replace(
            **{name: getattr(kept, name).copy() for name in ("size", "rule", "pointers", *_COUNTS)}
        )
        self.drafts = self.drafts._replace(places=np.zeros(live, PLACE), free=np.zeros(0, np.int32))
        self.drafts.places["start"], self.drafts.places["length"] = kept.start, kept.length
        self.tops = kept.tops
        self._add_tables(live // 4 + 64)
        self._index(0)

    def _add_tables(self, more: int) -> None:
        """The new ones go to the bottom of the stack, so that drafts keep their places above."""
        had, width = self.seating.pointers.shape
        if (had + more) * (width + 8) > MAX_POINTERS:
            raise InputError("this text's derivations are too large for memory; use less text")

        def longer(array: np.ndarray) -> np.ndarray:
            return np.concatenate([array, np.zeros((more, *array.shape[1:]), array.dtype)])

        self.seating = self.seating._replace(
            **{name: longer(getattr(self.seating, name)) for name in _PER_TABLE}
        )
        free = np.zeros(had + more, np.int32)
        free[:more] = np.arange(had + more - 1, had - 1, -1)
        free[more : more + len(self.drafts.free)] = self.drafts.free
        self.drafts = Drafts(longer(self.drafts.places), free, self.drafts.symbols)
        self.seating.cursor[0] += more

    def _index(self, spare: int) -> None:
        """Build a new trie, with room for as much again and for `spare` more symbols."""
        live = np.flatnonzero(self.seating.size)
        cached = live[self.seating.discount[self._categories(live)] < 1]
        nodes, dishes = 1024, 2 * (len(cached) + len(self.model.words.slot) + spare)
        nodes = max(nodes, len(self.yields.nodes) // 2)
        while True:
            self.yields = empty_yields(nodes, dishes)
            self.seating = self.seating._replace(heads=np.full(dishes, -1, np.int32))
            built = passes.index(self._predictive(), self.model.words, self.drafts.places, cached)
            if built and has_room(self.yields, int(self.yields.used[0]) + spare, 0):
                return
            nodes *= 2

    def _categories(self, tables: np.ndarray) -> np.ndarray:
        return self.model.base.category[self.seating.rule[tables]]

    def _predictive(self, power: float = 1.0) -> Predictive:
        model = self.model
        return Predictive(model.network, model.base, self.seating, self.yields, self.tokens, power)

    def _space(self, longest: int) -> tuple[Drafts, Chart, Scratch]:
        chart = empty_chart(self.model.network, longest)
        return self.drafts, chart, empty_scratch(*self.seating.pointers.shape)

    def _draft(self, lines: Lines, tops: np.ndarray) -> np.ndarray:
        log_weights, done = np.empty(len(lines.start)), 0
        while done < len(log_weights):
            rest = Lines(*(part[done:] for part in lines))
            space = self._space(int(rest.length.max()))
            done += passes.draft(
                self._predictive(), *space, rest, log_weights[done:], tops[done:], self.rng
            )
            if done < len(log_weights):
                self._add_tables(len(self.seating.size) // 2)
        return log_weights

    def log_weights(self, lines: Lines) -> np.ndarray:
        """The log probability of each line under the predictive grammar."""
        return self._draft(lines, np.zeros(0, np.int32))

    def draft(self, lines: Lines) -> np.ndarray:
        """The top tables of a derivation of each possible line, drawn on its own and not seated."""
        tops = np.zeros(len(lines.start), np.int32)
        self._draft(lines, tops)
        return tops

    def _taken(self) -> int:
        return len(self.seating.size) - int(self.seating.cursor[0])

    def _forget(self) -> None:
        for name in ("size", "customers", "tables", "rule_tables"):
            getattr(self.seating, name)[:] = 0

    def _recount(self) -> None:
        """Seat what the lines point to, and free the rest."""
        self._forget()
        stack = np.empty(self.seating.pointers.size + 1, np.int64)
        passes.count(self.seating, self.model.base, self.tops, stack)
        self._restore(self.snapshot())

    def start(self, lines: Lines) -> None:
        """Batch initialisation: every line is drawn as if it were the only one."""
        self.tops = self.draft(lines)
        self._recount()

    def start_from(self, expected: Expected, lines: Lines) -> None:
        """Draw the lines with each dish cached that is expected to have several customers."""
        seating, dishes = self.seating, expected.dishes
        seating.customers[:], seating.rule_tables[:] = expected.crowd, expected.rule_tables
        seating.tables[:] = np.bincount(self.model.base.category, expected.rule_tables)
        seating.discount[:], seating.concentration[:] = expected.discount, expected.concentration
        further = np.maximum(expected.tables - 1, 0) * expected.discount[dishes.category]
        sizes = np.round(expected.customers - further)
        for category, recursive in reversed(self.model.relabelled):
            own = np.flatnonzero((dishes.category == category) & (sizes > 1))
            for length in np.unique(dishes.length[own] * recursive):
                group = own[dishes.length[own] * recursive == length]
                tables = self.draft(Lines(*(part[group] for part in dishes)))
                self.seating.size[tables] = sizes[group]
                self._index(0)
        self.start(lines)

    def reseed(self, categories: Sequence[int]) -> None:
        """Start again below the tables of these categories, whose yields are then the only data.

        This is a search step for the burn-in, and does not keep the posterior.
        """
        tables = np.concatenate([self.tables_of(category) for category in categories])
        places, order = self.drafts.places[tables], [c for c, _ in self.model.relabelled]
        inner = reachable(self.model.grammar.children, categories)
        below, seating = inner[len(categories) :], self.seating
        seating.discount[below], seating.concentration[below] = self.model.parameters[below].T
        self._forget()
        self._index(0)
        start, length = (places[name].astype(np.int64) for name in ("start", "length"))
        drafts = self.draft(Lines(self._categories(tables), start, length))
        self.seating.rule[tables] = self.seating.rule[drafts]
        self.seating.pointers[tables] = self.seating.pointers[drafts]
        self._recount()
        for category in [c for c in order if c in inner] * _SETTLING:
            self._relabel(self.tables_of(category), 1.0, LONGEST_WHOLE)

    def _relabel(self, tables: np.ndarray, power: float, longest: int) -> None:
        tables, spare = self.rng.permutation(tables).astype(np.int32), 0
        while len(tables):
            length = int(self.drafts.places["length"][tables].max())
            model, (drafts, chart, scratch) = self._predictive(power), self._space(length)
            moving = tables, self.model.depths, longest, self.outcomes, self.rng
            done = relabel(model, drafts, chart, scratch, *moving)
            tables = tables[done:]
            if len(tables):
                spare = max(RESERVE * length, spare if done else 2 * spare)
                if self.seating.cursor[0] < spare:
                    self._add_tables(len(self.seating.size) // 4 + spare)
                self._index(spare)

    def tables_of(self, category: int) -> np.ndarray:
        live = np.flatnonzero(self.seating.size)
        return live[self._categories(live) == category]

    def sweep(self, power: float = 1.0, labels: bool = True, longest: int = LONGEST_WHOLE) -> None:
        """Move every line and, with `labels`, every cached tree.

        Which tables are visited must not depend on the moves among them. So a category that can
        contain itself goes by length, and its tables are listed anew for each.
        """
        self._relabel(self.tops, power, longest)
        for category, recursive in self.model.relabelled if labels else ():
            bound = np.inf
            while bound:
                tables = self.tables_of(category)
                lengths = self.drafts.places["length"][tables]
                bound = lengths[lengths < bound].max(initial=0) if recursive else 0
                self._relabel(tables[lengths == bound] if recursive else tables, power, longest)
        if len(self.seating.size) > 2 * self._taken() + 4096:
            self._restore(self.snapshot())

    def move_parameters(self) -> None:
        model, steps = self.model, _PARAMETER_STEPS
        joint.move_parameters(
            self.seating, model.base, model.inferred, model.prior.hyperprior, steps, self.rng
        )

    def log_joint(self) -> float:
        return joint.log_joint(self.seating, self.model.base)

    def vote(self, tops: np.ndarray, votes: np.ndarray) -> None:
        """Add the boundaries of these derivations to `votes`, which runs along the text."""
        model, places = self.model, self.drafts.places
        longest = int(places["length"][tops].max(initial=0))
        stack, marks = np.empty(2 * longest + 2, np.int64), np.empty(longest + 1, bool)
        passes.vote(self.seating, model.base, model.outline, places, stack, tops, marks, votes)

    def predict(self, lines: Lines, draws: int, votes: np.ndarray) -> None:
        """Vote with derivations of possible lines, drawn from the predictive grammar."""
        taken = self._taken()
        for _ in range(draws):
            self.vote(self.draft(lines), votes)
            self.seating.cursor[0] = len(self.seating.size) - taken
