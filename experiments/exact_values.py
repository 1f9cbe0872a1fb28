"""Every estimator against the exact evidence of tiny corpora: the least and greatest error."""

from argparse import ArgumentParser

from experiments.reference import header, reference_values, row
from grammarnn import compare


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--estimators", nargs="+", default=["exact", "smc", "iwelbo", "filter"])
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    header("Estimator", "Values", "Least error", "Greatest error")
    for estimator in options.estimators:
        errors = []
        for seed, entry in enumerate(reference_values()["exact"]):
            result = compare(
                entry["corpus"],
                estimator=estimator,
                prior=entry["prior"],
                effort=options.effort,
                seed=seed,
                jobs=options.jobs,
            )
            errors.append(result.regular.log_evidence - entry["regular"])
            errors.append(result.context_free.log_evidence - entry["context_free"])
        row(estimator, len(errors), f"{min(errors):+.2g}", f"{max(errors):+.2g}")


if __name__ == "__main__":
    main()
