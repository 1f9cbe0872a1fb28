from dataclasses import asdict

import pytest

from grammarnn import InputError, Prior


def test_every_spelling_gives_the_same_prior():
    prior = Prior(m1=2.5, p=0.8, terminals="uniform")
    assert Prior.of(" M1 = 25e-1, p=.8,Terminals=UNIFORM,") == prior
    assert Prior.of({"m1": 2.5, "P": "0.8", "terminals": "uniform"}) == prior
    assert Prior.of(asdict(prior)) == Prior.of(prior) == prior
    assert Prior.of(None) == Prior.of("") == Prior(None, None, None, None, 1.0)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        *((f"p={value}", "p must be") for value in ("0", "1", "1.5", "", "high")),
        *((f"m2={value}", "m2 must be") for value in ("0", "-1", "nan", "inf", "uniform")),
        ("rate=0", "rate must be"),
        ("terminals=0", "terminals must be 'uniform' or"),
        ("m1=1,M1=1", "m1 is given twice"),
        ("alpha=1", "unknown key 'alpha'"),
        ("p=0,8", "'8' is not KEY=VALUE"),
        ({"m1": True}, "m1 must be"),
        ({"terminals": None}, "terminals must be"),
        (3, "not a Prior"),
    ],
)
def test_impossible_priors(given, message):
    with pytest.raises(InputError, match=message):
        Prior.of(given)


def test_the_constructor_checks_too():
    with pytest.raises(InputError, match="rate must be"):
        Prior(rate=float("nan"))
