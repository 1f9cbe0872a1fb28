"""Public corpora, downloaded when first asked for and checked against their SHA-256."""

import os
from pathlib import Path
from typing import NamedTuple

lazy import pooch

from grammarnn.corpora.options import ReadOptions
from grammarnn.corpora.reading import listed
from grammarnn.errors import InputError

PUBLIC_PREFIX = "public:"
SERVER = "https://raw.githubusercontent.com"


class Public(NamedTuple):
    credit: str
    licence: str  # of the repository
    repository: str
    commit: str
    path: str
    sha256: str
    options: ReadOptions


_WHALES = "masonyoungblood/whale_efficiency", "d12b582c1164e94e6c7a9892837db9be7d8b9464"

CORPORA = {
    "bengalese_finch_jin": Public(
        "Dezhe Jin; Lu et al. 2025",
        "MIT",
        "djinpsu/POMM-Python",
        "546ca327347d6eb96e59d333e4b91dc449e282c9",
        "0mA_annot_observed_sequences.txt",
        "e9f690de162e9c3e8063c641ef2f2ee97f730b0e704d3e2b90d0114a5c73eae2",
        {"chars": True},
    ),
    "bengalese_finch_bl26lb16": Public(
        "Nicholson and Jin",
        "BSD-3-Clause",
        "NickleDave/pomma",
        "e41dc4b354edb0c3a52685365fd79653e1930d43",
        "pomma/datasets/data/bl26lb16_sequences.txt",
        "e7312622df614756490623789c005de40e04f553c81c645044ee2c1043025b0a",
        {"chars": True, "drop": ["S", "E"]},
    ),
    "humpback_phrases": Public(
        "Owen et al. 2019, compiled by Youngblood",
        "GPL-3.0",
        *_WHALES,
        "docs/data/humpback_owen_2019/phrases.txt",
        "7816611d34bb640cebb88f63f2dc48be2f93edb1dcceb89a3f25fab4b1a8ee09",
        {"sequence": "5:", "where": "1=NC"},
    ),
    "orca_calls": Public(
        "Selbmann et al. 2023, compiled by Youngblood",
        "GPL-3.0",
        *_WHALES,
        "docs/data/killer_selbmann_2023.csv",
        "aadfa0b85efcd7cd9d72eaf74b8676ae69e01ef1229eec7e8b3f7b838ab7b7d4",
        {"label": "calltype", "gap": 1.72},
    ),
}


def find_public(name: str) -> Public:
    corpus = CORPORA.get(name.removeprefix(PUBLIC_PREFIX).lower())
    if corpus is None:
        raise InputError(f"{name}: no such public corpus; there are {listed(list(CORPORA))}")
    return corpus


def download(name: str, corpus: Public) -> Path:
    """The file, kept under GRAMMARNN_DATA or the user's cache. GRAMMARNN_MIRROR names a server."""
    server = os.environ.get("GRAMMARNN_MIRROR") or SERVER
    url = f"{server.rstrip('/')}/{corpus.repository}/{corpus.commit}/{corpus.path}"
    folder = os.environ.get("GRAMMARNN_DATA") or pooch.os_cache("grammarnn") / "corpora"
    file = f"{corpus.sha256[:12]}-{os.path.basename(corpus.path)}"
    try:
        return Path(pooch.retrieve(url, f"sha256:{corpus.sha256}", file, folder))
    except (OSError, ValueError) as error:  # the network or the disk; the checksum
        raise InputError(f"{name}: cannot be downloaded from {url}: {error}") from None
