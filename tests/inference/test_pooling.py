import numpy as np
import pytest

from grammarnn.inference.pooling import pool


def test_replicates_are_pooled_by_the_log_of_their_mean():
    assert pool([-1000 + np.log(1), -1000 + np.log(5)])[0] == pytest.approx(-1000 + np.log(3))
    assert pool([-7.0]) == (-7.0, 0.0)


def test_close_replicates_have_the_usual_standard_error():
    values = np.array([0.001, -0.004, 0.002, 0.0, 0.007])
    assert pool(values - 50)[1] == pytest.approx(values.std(ddof=1) / np.sqrt(5), rel=0.01)


@pytest.mark.parametrize("spread", [0.3, 2.0, 30.0])
def test_errors_match_the_spread_of_the_pooled_figure(spread):
    results = np.array([pool(v) for v in np.random.default_rng(0).normal(0, spread, (600, 4))])
    assert np.sqrt((results[:, 1] ** 2).mean()) == pytest.approx(results[:, 0].std(), rel=0.15)


def test_one_replicate_far_ahead_of_the_rest_is_not_trusted():
    assert pool([-100.0, -140.0, -140.0, -140.0])[1] > 20
