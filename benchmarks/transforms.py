"""A Hessian, the Jacobian of a curve fit, and gradients row by row."""

import numpy as np


def _compiled(mode, function):
    import minigrad as mg

    return function if mode == "eager" else mg.jit(function, native=mode == "native")


def _rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def hessian(library, n):
    x = np.linspace(-1, 2, n)
    if library == "autograd":
        from autograd import hessian

        second = hessian(_rosenbrock)
    elif library == "torch.func":
        import torch

        x, second = torch.tensor(x), torch.func.hessian(_rosenbrock)
    elif library == "jax.jit":
        import jax

        jax.config.update("jax_enable_x64", True)
        second = jax.jit(jax.hessian(_rosenbrock))
    else:
        from minigrad import hessian

        second = _compiled(library, hessian(_rosenbrock))
    return lambda: np.asarray(second(x)).sum()


def _library(name):
    """The module with the ops, the one with the transforms, and how to make a tensor."""
    if name == "torch.func":
        import torch

        return torch, torch.func, torch.tensor
    import minigrad

    return minigrad, minigrad, np.asarray


def curve_fit(library, points):
    lib, transforms, tensor = _library(library)
    t, start = tensor(np.linspace(0, 6, points)), tensor(np.array([1.0, 0.5, 2.5, 0.1]))
    measured = tensor(np.random.default_rng(0).normal(size=points))

    def residuals(p):
        return p[0] * lib.exp(-p[1] * t) * lib.cos(p[2] * t + p[3]) - measured

    jacobian = (transforms.jacfwd if library == "torch.func" else transforms.jacobian)(residuals)
    return lambda: np.asarray(jacobian(start)).sum()


def row_by_row(library, rows, sizes):
    lib, transforms, tensor = _library(library)
    rng, (inputs, units, outputs) = np.random.default_rng(0), sizes
    shapes = (
        (inputs, units),
        (units,),
        (units, outputs),
        (outputs,),
        (rows, inputs),
        (rows, outputs),
    )
    *parameters, X, T = (tensor(rng.normal(0, 0.3, shape)) for shape in shapes)

    def loss(p, x, t):
        return ((lib.tanh(x @ p[0] + p[1]) @ p[2] + p[3] - t) ** 2).sum()

    slopes = transforms.vmap(transforms.grad(loss), (None, 0, 0))
    return lambda: np.asarray(slopes(parameters, X, T)[1]).sum()
