"""A morphology run as text, and as tables for a spreadsheet."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby, islice
from typing import Any

from grammarnn.corpora.tables import spreadsheet_text
from grammarnn.workflows.productivity.predictions import MASS
from grammarnn.workflows.productivity.results import ModelResult, Morphology, Rows


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_shown, value))
    return "n/a" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)


def text_table(rows: Rows, columns: Sequence[str], title: str = "") -> str:
    """Aligned columns under a title; nothing if there are no rows."""
    lines = [list(columns), *([_shown(row[column]) for column in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    body = ("  " + "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)
    return "\n".join([title, *body]) if rows else ""


def report(result: Morphology) -> str:
    sizes = ", ".join(f"{count:,} {name}" for name, count in result.corpus.items())
    parts = [f"{sizes}. Intervals hold {MASS:.0%} of the posterior. Seed {result.settings.seed}."]
    for model in result.models.values():
        parts += _sections(model, result.top)
    rows = [
        {"model": name, "ordering": model.ordering["spearman"]} | model.correlations
        for name, model in result.models.items()
    ]
    title = (
        "Spearman correlations with Baayen's P and P* (suffixes with a hapax) and with mean rank"
    )
    parts.append(text_table(rows, ["model", "suffixes", "p", "p_star", "ordering"], title))
    if test := result.held_out:
        rows = [
            {"model": name} | {k: v if v is None else f"{v:.4f}" for k, v in scores.items()}
            for name, scores in test["scores"].items()
        ]
        title = (
            f"Fitted on {test['training_tokens']:,} tokens; the other {test['test_tokens']:,} have "
            f"{test['new_words']:,} new words ({test['unscored_tokens']:,} tokens cannot be scored)"
        )
        parts.append(text_table(rows, list(rows[0]), title))
    return "\n\n".join(filter(None, parts))


def _sections(model: ModelResult, top: int) -> Iterator[str]:
    name = model.name.upper()
    columns = ["affix", "p_star", "p_star_interval", "p", "baayen_p", "types", "tokens", "hapaxes"]
    for kind, found in (("affixes", model.affixes), ("other patterns", model.patterns)):
        yield text_table(list(map(asdict, found[:top])), columns, f"{name}: most productive {kind}")
    groups = groupby(model.wug_test, lambda row: (row["categories"], row["kind"]))
    rows = [row for _, group in groups for row in islice(group, 3)][:top]
    columns = ["affix", "probability", "interval", "token_share", "type_share"]
    yield text_table(rows, columns, f"{name}: which of its rivals a novel stem takes")
    columns = ["after", "first", "second", "types", "log_odds", "median", "interval"]
    title = f"{name}: log odds of the first affix over the second, after a third"
    yield text_table(model.competition[:top], [*columns, "first_preferred"], title)
    title = f"{name}: stored fragments with open slots"
    yield text_table(model.fragments(top, True), ["fragment", "weight", "support"], title)
    yield text_table([{"tree": tree} for tree in model.generated], ["tree"], f"{name}: new words")
    for estimator, found_evidence in model.evidence.items():
        bound = "; read it as a lower bound" * found_evidence["lower_bound"]
        figure = "{log_evidence:,.2f} +- {error:.2f}".format_map(found_evidence)
        yield f"{name}: log evidence by {estimator}: {figure}{bound}"
    if not model.diagnostics.get("converged", True):
        yield f"{name}: the fit has not converged; a higher --effort may help"


def spreadsheets(result: Morphology) -> dict[str, str]:
    """Each table's text by its file name, with the rows of all the models."""
    tables: dict[str, Rows] = {}
    for name, model in result.models.items():
        for table, rows in {
            "affixes": list(map(asdict, model.affixes + model.patterns)),
            "correlations": [model.correlations | {"ordering": model.ordering["spearman"]}],
            "ordering": model.ordering["suffixes"],
            "competition": model.competition,
            "wug_test": model.wug_test,
            "fragments": model.fragments(),
        }.items():
            tables.setdefault(table, []).extend({"model": name} | _flat(row) for row in rows)
    if test := result.held_out:
        tables["held_out"] = [{"model": name} | row for name, row in test["scores"].items()]
        tables["held_out_affixes"] = test["affixes"]
    return {
        f"{name}.tsv": spreadsheet_text(list(rows[0]), (list(row.values()) for row in rows))
        for name, rows in tables.items()
        if rows
    }


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in row.items():
        if key.endswith("interval"):
            flat[f"{key}_low"], flat[f"{key}_high"] = value or (None, None)
        elif isinstance(value, tuple):
            flat[f"{key}_first"], flat[f"{key}_second"] = value
        else:
            flat[key] = None if isinstance(value, float) and not math.isfinite(value) else value
    return flat
