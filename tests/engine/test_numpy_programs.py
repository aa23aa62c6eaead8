"""Programs as NumPy users write them, differentiated unchanged. On arrays, only NumPy runs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import minigrad as mg

RNG = np.random.default_rng(0)
X, Y, LABELS = RNG.normal(size=(8, 3)), RNG.normal(size=8), RNG.integers(2, size=8)
T = np.linspace(0, 1, 8)


def gaussian_process(p):
    length, scale, noise = np.exp(p[:3])
    gaps = np.subtract.outer(T, T) / length
    low = np.linalg.cholesky(scale * np.exp(-0.5 * gaps**2) + noise * np.eye(8))
    alpha = np.linalg.solve(low.T, np.linalg.solve(low, Y - p[3]))
    return 0.5 * (Y - p[3]).dot(alpha) + np.log(low.diagonal()).sum()


def softmax_regression(p):
    scores = X @ p.reshape(3, 2, order="F")
    scores -= scores.max(axis=1, keepdims=True)
    chances = np.exp(scores)
    chances /= np.sum(chances, axis=1)[:, np.newaxis]
    return -np.average(np.log(chances[range(8), LABELS]), weights=T) + np.linalg.norm(p) ** 2


def mixture(p):
    logits, means, log_widths = np.array_split(p, 3)
    log_p = logits - np.logaddexp.reduce(logits) - log_widths
    log_p = log_p - 0.5 * ((Y[:, None] - means) / np.exp(log_widths)) ** 2
    return np.logaddexp.reduce(log_p, axis=1).mean()


def left_to_right_markov_chain(p):
    impossible = np.where(np.eye(3) + np.eye(3, k=1), 0, -np.inf)
    alpha = np.array([0, -np.inf, -np.inf])
    for y in Y[:4]:
        alpha = np.logaddexp.reduce(alpha[:, None] + impossible + p[:3]) - (y - p[3:]) ** 2
    return np.logaddexp.reduce(alpha)


def predators_and_prey(p):
    def rate(s):
        return np.hstack([p[0] * s[0] - p[1] * s[0] * s[1], p[2] * s.prod() - p[3] * s[1]])

    state, prey = np.exp(p[4:]), []
    for _ in range(3):
        state = state + 0.1 * rate(state + 0.05 * rate(state))
        prey = np.append(prey, state[0])
    return np.trapezoid(prey**2, dx=0.1)


def principal_components(p):
    data = X * p[:3] + np.outer(Y, p[3:])
    _, s, vt = np.linalg.svd(data - data.mean(0), full_matrices=False)
    variances, _ = np.linalg.eigh(np.cov(data, rowvar=False))
    return np.sum((data @ vt[:2].T) ** 2) / np.sum(s**2) + variances[np.argsort(variances)[::-1]][0]


def broken_line(p):
    knots = np.concatenate(([-3], np.sort(p[:3]), [3]))
    piece = np.clip(np.searchsorted(knots, Y) - 1, 0, 3)
    return np.interp(Y, knots, np.pad(p[3:], 1)).var() + np.diff(knots)[piece].sum()


def lennard_jones(p):
    atoms = p.reshape(-1, 2) + 2 * np.eye(3, 2)
    r = np.linalg.norm(atoms[:, None] - atoms[None, :], axis=-1)
    return np.triu(r**-12 - r**-6, k=1).sum() + np.sum(1 / r[np.triu_indices_from(r, 1)])


def dihedral_angle(p):
    a, b, c = p[:3], p[3:], X[0]
    n, m = np.cross(a, b), np.cross(b, c)
    return np.degrees(np.arctan2(np.linalg.norm(b) * np.vdot(a, m), n @ m))


def field_energy(p):
    x, y = np.meshgrid(np.linspace(0, p[0], 4), T[:3])
    dy, dx = np.gradient(np.sin(p[1] * x) * np.polyval(p[2:], y), 0.5, 0.25)
    return np.mean(dx**2 + dy**2)


def negative_binomial(p):
    counts, rate, r = np.arange(8), np.exp(X @ p[:3]), np.exp(p[3])
    ways = special.gammaln(counts + r) - special.gammaln(r)
    return np.sum(ways + r * np.log(r / (r + rate)) + special.xlogy(counts, rate / (r + rate)))


def robust_filter(p):
    errors = np.convolve(Y, p[:3], mode="same") - T
    gaps = np.where(LABELS, errors * p[3], np.nan)
    return np.median(np.abs(errors)) + errors[np.where(errors > 0)].sum() + np.nanmean(gaps)


def separable_least_squares(p):
    basis = np.column_stack([np.exp(3 * p[0] * T), np.sin(9 * p[1] * T), np.ones_like(T)])
    weights, *_ = np.linalg.lstsq(basis, Y, rcond=None)
    return np.corrcoef(basis @ weights, Y)[0, 1]


def linear_system(p):
    step = np.block([[np.eye(2), 0.1 * np.eye(2)], [p[:4].reshape(2, 2), np.diag(p[4:])]])
    return np.trace(np.linalg.matrix_power(step, 5) @ np.kron(np.eye(2), step[2:, :2]))


PROGRAMS = [
    gaussian_process, softmax_regression, mixture, left_to_right_markov_chain, predators_and_prey,
    principal_components, broken_line, lennard_jones, dihedral_angle, field_energy,
    negative_binomial, robust_filter, separable_least_squares, linear_system,
]  # fmt: skip


def differences(f, p):
    return np.array([(f(p + h) - f(p - h)) / 2e-6 for h in np.eye(len(p)) * 1e-6])


@pytest.mark.parametrize("program", PROGRAMS)
@np.errstate(divide="ignore", invalid="ignore")
def test_value_gradient_and_hessian(program):
    p = np.array([0.3, -0.7, 0.5, 0.9, -0.2, 0.6])
    value, gradient = mg.value_and_grad(program)(p)
    assert value == pytest.approx(program(p), rel=1e-10)
    assert_allclose(gradient, differences(program, p), rtol=1e-5, atol=1e-7)
    assert_allclose(mg.hessian(program)(p), differences(mg.grad(program), p), rtol=1e-5, atol=1e-6)
