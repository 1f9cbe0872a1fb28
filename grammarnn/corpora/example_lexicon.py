"""A generated lexicon, in which it is known which affixes are productive.

Stems have Zipfian frequencies. A productive affix goes on any base, in proportion to the base's
frequency. An unproductive one is found only in a fixed list of words, which are frequent.
-ness is productive and -ity is not, except after -able.
"""

from collections import Counter
from itertools import product

import numpy as np

from grammarnn.corpora.trees import Lexicon, Tree

STEMS, TOKENS = 300, 6000  # of each category's bare stems


def example_lexicon(seed: int = 0) -> Lexicon:
    rng = np.random.default_rng(seed)
    spellings = ["".join(letters) for letters in product("bdfgkmpstz", "aeiou", "lmnr", "bdgkpt")]
    names = iter(rng.permutation(spellings).tolist())
    stems = {kind: [(kind, next(names)) for _ in range(STEMS)] for kind in ("N", "V", "Adj")}
    zipf = 1 / np.arange(10, STEMS + 10)
    counts: Counter[Tree] = Counter()

    def coin(words: list[Tree], tokens: int) -> None:
        drawn = rng.multinomial(tokens, zipf / zipf.sum()).tolist()
        counts.update(dict(zip(words, drawn, strict=True)))

    def fix(words: list[Tree], types: int, mean: float) -> None:
        for index in rng.choice(STEMS, types, replace=False):
            counts[words[index]] += 1 + int(rng.exponential(mean))

    def derived(category: str, bases: list[Tree], suffix: str) -> list[Tree]:
        return [(category, base, suffix) for base in bases]

    for bare in stems.values():
        coin(bare, TOKENS)
    able, ive = derived("Adj", stems["V"], "-able"), derived("Adj", stems["V"], "-ive")
    coin(derived("Adv", stems["Adj"], "-ly"), 400)
    coin(derived("N", stems["Adj"], "-ness"), 200)
    coin(derived("N", stems["V"], "-er"), 150)
    coin([("Adj", "un-", base) for base in stems["Adj"]], 60)
    coin(derived("Adj", stems["N"], "-less"), 40)
    coin(able, 80)
    coin(derived("N", able, "-ity"), 40)
    coin(derived("N", ive, "-ness"), 15)
    coin(derived("Adv", ive, "-ly"), 10)
    fix(ive, 25, 30)
    fix(derived("N", ive, "-ity"), 4, 60)
    fix(derived("N", stems["Adj"], "-ity"), 25, 40)
    fix(derived("N", stems["V"], "-ment"), 20, 50)
    fix(derived("N", stems["Adj"], "-th"), 6, 150)
    return Lexicon(dict((+counts).most_common()))
