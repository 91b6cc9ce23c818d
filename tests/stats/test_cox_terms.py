import numpy as np
import pytest
from scipy.optimize import approx_fprime

from spanflow.stats.cox import fit_cox
from spanflow.stats.outcome import Outcome


def test_the_fit_is_at_the_top_of_efrons_likelihood_with_ties_and_strata():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, 3))
    time = np.ceil(4 * rng.exponential(np.exp(-x[:, 0] / 2)))
    strata = rng.choice(["a", "b", "no events"], 90)
    event = (rng.random(90) < 0.7) & (strata != "no events")

    def likelihood(beta):
        risk = np.exp(x @ beta)
        total = (x @ beta)[event].sum()
        for stratum, at in sorted(set(zip(strata[event], time[event], strict=True))):
            tied = risk[event & (strata == stratum) & (time == at)]
            at_risk = risk[(strata == stratum) & (time >= at)].sum()
            total += -np.log(at_risk - tied.sum() * np.arange(len(tied)) / len(tied)).sum()
        return total

    fit = fit_cox(x, Outcome(time, event, 5.0), strata)
    assert fit.terms.log_likelihood.sum() == pytest.approx(likelihood(fit.coefficients))
    assert approx_fprime(fit.coefficients, likelihood) == pytest.approx(0, abs=1e-4)
    curvature = approx_fprime(fit.coefficients, lambda beta: approx_fprime(beta, likelihood, 1e-4), 1e-4)
    assert np.linalg.inv(fit.covariance) == pytest.approx(-curvature, abs=0.02)
