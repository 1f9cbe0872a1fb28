"""The built-in adaptor grammars, which take their alphabet from the data.

`unigram` and `colloc` follow Johnson (2008), `colloc3syll` Johnson and Goldwater (2009), and
`morphs` the prefix-stem-suffix design of Eskander and others. There, each kind of morph learns its
own chance of having one part: under a plain list, the shortest would always be the likeliest.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from grammarnn.errors import InputError
from grammarnn.grammars.adaptor import AdaptorGrammar, Rule, parse_adaptor_grammar

# `X+` is a list of X, named Xs. Only the categories with a star are adapted.
_DESIGNS = {
    "unigram": "Word+; *Word = Phonemes; Phoneme+",
    "colloc": "Colloc+; *Colloc = Words; Word+; *Word = Phonemes; Phoneme+",
    "colloc3syll": """
        Colloc3+; *Colloc3 = Colloc2s; Colloc2+; *Colloc2 = Collocs; Colloc+; *Colloc = Words;
        Word+;
        *Word = SyllableIF | SyllableI SyllableF | SyllableI Syllable SyllableF
            | SyllableI Syllable Syllable SyllableF;
        Syllable = Onset Rhyme | Rhyme; SyllableI = OnsetI Rhyme | Rhyme;
        SyllableF = Onset RhymeF | RhymeF; SyllableIF = OnsetI RhymeF | RhymeF;
        Rhyme = Nucleus Coda | Nucleus; RhymeF = Nucleus CodaF | Nucleus;
        *Onset = Consonants; *OnsetI = Consonants; *Coda = Consonants; *CodaF = Consonants;
        *Nucleus = Vowels; Consonant+; Vowel+
    """,
    "morphs": """
        Word = Stem | Stem Suffix | Prefix Stem | Prefix Stem Suffix;
        *Prefix = PrefixMorphs; PrefixMorph+; *PrefixMorph = SubMorph | SubMorph SubMorphs;
        *Stem = SubMorph | SubMorph SubMorphs;
        *Suffix = SuffixMorphs; SuffixMorph+; *SuffixMorph = SubMorph | SubMorph SubMorphs;
        SubMorph+; *SubMorph = Char | Char Chars; Char+
    """,
}
BUILT_IN = tuple(_DESIGNS)


def built_in(name: str, alphabet: Iterable[str], vowels: Collection[str] = ()) -> AdaptorGrammar:
    """`vowels` are the symbols that `colloc3syll` takes as nuclei."""
    symbols = sorted({*alphabet, *vowels})
    classes = {"Char" if name == "morphs" else "Phoneme": symbols}
    if name == "colloc3syll":
        if not vowels:
            raise InputError("the grammar colloc3syll needs --vowels, such as --vowels aeiou")
        consonants = [symbol for symbol in symbols if symbol not in vowels]
        if not consonants:
            raise InputError("every symbol is among the vowels; colloc3syll needs a consonant")
        classes = {"Vowel": sorted(vowels), "Consonant": consonants}
    lines = [line for part in _DESIGNS[name].split(";") for line in _written(part.strip())]
    grammar = parse_adaptor_grammar(lines + [f"0 1 {kind} --> ?" for kind in classes])
    number = grammar.categories.index
    rules = [Rule(number(kind), (symbol,)) for kind in classes for symbol in classes[kind]]
    fallback = number("Consonants") if name == "colloc3syll" else None  # for lines such as "hmm"
    return replace(grammar, rules=(*grammar.rules[: len(lines)], *rules), fallback=fallback)


def _written(part: str) -> list[str]:
    if part.endswith("+"):
        item = part[:-1]
        part = f"{item}s = {item} | {item} {item}s"
    parent, sides = part.split("=")
    parent = parent[1:] if parent.startswith("*") else f"0 1 {parent}"
    return [f"{parent} --> {side}" for side in sides.split("|")]
