"""`compare` on a computer that has a GPU."""

import pytest

from grammarnn import Corpus, InputWarning, Prior
from grammarnn.models.greibach.collapsed import blocks, particles
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.exact import exact
from grammarnn.models.greibach.search import variational
from grammarnn.workflows import replicates
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.settings import checked_settings

CORPUS, PRIOR = Corpus.of(["aab", "ab", "b"]), Prior(1.5, 2, 0.55, 1.3, 0.5)


def evidence(device, effort):
    search = replicates.Replicates(CORPUS, PRIOR, 1, 0, Jobs(), Monitor(silent=True))
    search.search(0.002, device=device)
    return [estimates[0].log_evidence for estimates in search.estimate("smc", effort, device)]


def test_only_a_named_gpu_is_used(gpu):
    def chosen(estimator, name):
        return checked_settings(estimator, None, "quick", 0, name).device

    assert [chosen(each, "auto") for each in ("smc", "iwelbo", "filter")] == ["cpu"] * 3
    assert [chosen(each, "cuda") for each in ("smc", "iwelbo")] == ["cuda"] * 2
    with pytest.warns(InputWarning, match="runs on the CPU"):
        assert chosen("filter", "cuda") == "cpu"


def test_a_small_corpus_never_reaches_the_gpu_and_has_the_cpus_figures(gpu):
    assert evidence("cuda", 0.01) == evidence("cpu", 0.01) and not gpu.launches


def test_with_every_batch_on_the_device_the_evidence_is_exact(device, eager, monkeypatch):
    advance = particles.Particles.advance

    def only_restarts(self, *steps):
        assert not isinstance(self, blocks.Blocks)
        return advance(self, *steps)

    monkeypatch.setattr(particles.Particles, "advance", only_restarts)
    fitted, finish = [], variational.Climb.finish
    monkeypatch.setattr(
        variational.Climb, "finish", lambda self: fitted.append(not self.ascent) or finish(self)
    )
    wanted = [exact(Problem(CORPUS, PRIOR, regular)).log_evidence for regular in (True, False)]
    assert evidence(device, 0.15) == pytest.approx(wanted, abs=0.15)
    assert sum(fitted) > max(10, 0.7 * len(fitted))  # the kernels confirm each that fails
