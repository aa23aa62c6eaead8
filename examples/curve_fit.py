"""Fit a damped oscillation with SciPy, which gets its Jacobian exactly instead of by differences.

python examples/curve_fit.py
"""

import numpy as np
from scipy.optimize import least_squares

import minigrad as mg

TRUTH = {"amplitude": 2.0, "damping": 0.4, "frequency": 3.0, "phase": 0.5}
times = np.linspace(0, 6, 1000)


def curve(parameters):
    amplitude, damping, frequency, phase = parameters
    return amplitude * np.exp(-damping * times) * np.cos(frequency * times + phase)


measured = curve(TRUTH.values()) + np.random.default_rng(0).normal(0, 0.05, len(times))


def residuals(parameters):
    return curve(parameters) - measured


# With few parameters and many residuals, `jacobian` goes forward: all four columns in one sweep.
fit = least_squares(residuals, [1, 1, 2.5, 0], jac=mg.jacobian(residuals))

# The same Jacobian gives the uncertainty of each parameter.
variance = 2 * fit.cost / (len(times) - len(TRUTH))
errors = np.sqrt(variance * np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))
for (name, truth), found, error in zip(TRUTH.items(), fit.x, errors, strict=True):
    print(f"{name:10} {found:6.3f} +- {error:.4f}   (really {truth})")
