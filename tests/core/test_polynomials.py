"""The real roots that the minimal solvers rest on, against polynomials that were built from their roots."""

import numpy as np
import pytest

from poseclust.kernels.jit import entry
from poseclust.kernels.polynomials import real_roots


@entry
def count_roots(table, degree):
    return real_roots(table, degree)


@pytest.mark.parametrize("degree", [3, 4, 10])
@pytest.mark.parametrize("farthest", [4, 1e3, 1e6, 1e9, 1e13])
def test_every_real_root_is_found_however_far_off_one_lies(degree, farthest):
    rng = np.random.default_rng(degree)
    for _ in range(200):
        pairs = rng.integers(0, (degree - 1) // 2 + 1)
        near = rng.choice(np.arange(-3, 3, 0.5), degree - 1 - 2 * pairs, replace=False)
        real = np.sort(np.append(near + rng.uniform(0.1, 0.3, len(near)), farthest * rng.choice([-1, 1])))
        unreal = rng.normal(size=pairs) + 1j * rng.uniform(0.5, 2, pairs)
        table = np.zeros((12, 12))
        table[0, : degree + 1] = rng.normal() * np.poly([*real, *unreal, *unreal.conj()]).real[::-1]
        np.testing.assert_allclose(table[-1, : count_roots(table, degree)], real, rtol=1e-6, atol=1e-7)
