import numpy as np
from scipy.stats import hypergeom

from rlgrade.checks.solution.chances import surprise


def test_surprise_bounds_the_exact_tail_closely():
    theirs, ours = np.meshgrid(np.arange(25), np.arange(65))
    exact = -hypergeom.logsf(theirs - 1, 24 + 64, theirs + ours, 24)
    found = surprise(theirs, 24, ours, 64)
    assert (found <= exact + 1e-9).all()
    assert (found > exact - 0.1)[exact > 10].all()
