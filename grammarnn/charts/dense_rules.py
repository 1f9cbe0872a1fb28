"""Hands sparse rules to the dense chart, when so many of the possible rules exist that it pays."""

import math

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts.cubic import leaf_scores
from grammarnn.charts.dense import dense_inside
from grammarnn.charts.layout import BinaryRules, batches, owners_of, restore, select
from grammarnn.corpora.corpus import Strings

MIN_RULES = 400
MAX_CELLS_PER_RULE = 8
BUSY = 1e8  # multiplications for each width of span: milliseconds of a core


class DenseRules:
    """A symbol that has both kinds of rule is both a phrase and a tag."""

    def __init__(self, rules: BinaryRules) -> None:
        self._rules = rules
        self._phrases = np.union1d(rules.rule_parents, [0])
        self._tags = np.unique(rules.word_parents)
        children = np.concatenate([self._phrases, self._tags])
        pairs, symbols = owners_of(rules.rule_starts), len(rules.pair_starts) - 1
        codes = owners_of(rules.pair_starts)[pairs] * symbols + rules.pair_rights[pairs]
        codes = codes * symbols + rules.rule_parents
        cells = (children[:, None] * symbols + children) * symbols + self._phrases[:, None, None]
        places = np.searchsorted(codes, cells).clip(max=len(codes) - 1)
        self._cells = np.where(codes[places] == cells, len(rules.word_parents) + places, -1)

    @classmethod
    def if_dense(cls, rules: BinaryRules) -> DenseRules | None:
        count = len(rules.rule_parents)
        phrases, tags = len(np.unique(rules.rule_parents)), len(np.unique(rules.word_parents))
        dense = count >= MIN_RULES and phrases * (phrases + tags) ** 2 <= MAX_CELLS_PER_RULE * count
        return cls(rules) if dense else None

    def keeps_gpu_busy(self, strings: Strings) -> bool:
        lengths, size = np.diff(strings.starts).astype(float), len(self._phrases)
        products = (lengths**3 * size**2 / 6 + lengths**2 * size**3 / 2).sum()
        return bool(products > BUSY * lengths.max(initial=0))

    def inside(self, log_weights: Tensor, strings: Strings) -> Tensor:
        """[batch, strings], for log weights [batch, rules]."""
        device, lengths = log_weights.device, np.diff(strings.starts)
        padded = torch.nn.functional.pad(log_weights, (0, 1), value=-math.inf)
        rules = padded[:, torch.as_tensor(self._cells, device=device)]
        root = rules.new_full(rules.shape[:2], -math.inf)
        root[:, 0] = 0
        tags = torch.as_tensor(self._tags, device=device)
        chosen, parts = [], []
        for members in batches(strings, 4 * root.numel() * len(self._phrases), 2, device):
            for group in (members[lengths[members] < 2], members[lengths[members] >= 2]):
                if not len(group):
                    continue
                leaves = leaf_scores(self._rules, log_weights, select(strings, group), False)
                sizes = torch.as_tensor(lengths[group], device=device)
                chosen.append(group)
                if lengths[group[0]] < 2:
                    parts.append(leaves[:, :, 0, 0])
                    continue
                past_end = torch.arange(leaves.shape[2], device=device) >= sizes[:, None]
                leaves = leaves[..., tags].masked_fill(past_end[..., None], 0)
                parts.append(dense_inside(root, rules, leaves, sizes))
        return torch.cat(parts, -1)[:, torch.as_tensor(restore(chosen), device=device)]
