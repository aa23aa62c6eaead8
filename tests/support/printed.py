"""Works a printed formula out as a reader would. It shares no code with the printer."""

import ast
import contextlib
import functools
import itertools
import operator
import re

import numpy as np
import scipy.special

import minigrad as mg
from minigrad.ops.op import OPS

SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
SPELLINGS = {
    "−": "-", "·": "@", "⊙": "*", "^": "**", "ᵀ": ".T", " = ": " == ", "≠": "!=", "≤": "<=",
    "≥": ">=", "√": "sqrt", "Σ": "sum", "∞": "inf", "×": "*", "⊘": "/", " (direct)": "",
}  # fmt: skip


def times(a, b):
    """The dot: a matrix product, unless one side is a single number."""
    is_one_number = [np.shape(x) in ((), (1,)) for x in (a, b)]
    is_scaling = not (np.ndim(a) and np.ndim(b)) or (any(is_one_number) and not fits(a, b))
    return a * b if is_scaling else np.matmul(a, b)


def fits(a, b):
    return np.shape(a)[-1] == np.shape(b)[-min(np.ndim(b), 2)]


OPERATORS = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.float_power, ast.USub: operator.neg, ast.Not: np.logical_not,
    ast.And: np.logical_and, ast.Or: np.logical_or, ast.Lt: np.less, ast.LtE: np.less_equal,
    ast.Gt: np.greater, ast.GtE: np.greater_equal, ast.Eq: np.equal, ast.NotEq: np.not_equal,
    ast.MatMult: times,
}  # fmt: skip


# Grids, as the glossary defines them


def four_axes(x):
    return np.reshape(x, (1, 1, *np.shape(x))[-4:])


def pad(x, border=None):
    if border is None:
        return lambda kernel: pad(x, [(n - 1, n - 1) for n in kernel.shape[-2:]])
    for axis, (before, after) in zip((-2, -1), np.broadcast_to(border, (2, 2)), strict=True):
        places = np.arange(-before, x.shape[axis] + after)
        inside = (places >= 0) & (places < x.shape[axis])
        x = np.take(x, places, axis, mode="clip") * (inside[:, None] if axis == -2 else inside)
    return x


def dilate(x, gaps):
    down, across = np.broadcast_to(gaps, 2)
    spaced = np.zeros((*x.shape[:-2], (x.shape[-2] - 1) * down + 1, (x.shape[-1] - 1) * across + 1))
    spaced[..., ::down, ::across] = x
    return spaced


def star(a, b, stride, shared):
    a = a(b) if callable(a) else a
    down, across = np.broadcast_to(stride, 2)
    patches = np.lib.stride_tricks.sliding_window_view(four_axes(a), b.shape[-2:], (2, 3))
    axes = {"channels": "nc,oc->no", "images": "nc,no->oc", "kernels": "no,oc->nc"}[shared]
    spelled = re.sub(r"(\w+),(\w+)->(\w+)", r"\1yxij,\2ij->\3yx", axes)
    out = np.einsum(spelled, patches[:, :, ::down, ::across], four_axes(b))
    return out[0] if shared != "images" and a.ndim == 3 else out


def windows(x, size, stride=None, padding=0, dilation=1):
    """For each window, its place in the result, and the places in ``x`` that it covers."""
    size, gap = np.broadcast_to(size, 2), np.broadcast_to(dilation, 2)
    stride = size if stride is None else np.broadcast_to(stride, 2)
    border = np.broadcast_to(padding, (2, 2))
    counts = (x.shape[-2:] + border.sum(1) - (size - 1) * gap - 1) // stride + 1
    found = {}
    for place in np.ndindex(*x.shape[:-2], *counts):
        covered = [place[-2:] * stride - border[:, 0] + gap * at for at in np.ndindex(*size)]
        inside = [at for at in covered if (at >= 0).all() and (at < x.shape[-2:]).all()]
        found[place] = [(*place[:-2], *at) for at in inside]
    return found, (*x.shape[:-2], *counts), np.prod(size)


def pool(largest, x, *settings, **keywords):
    found, shape, count = windows(x, *settings, **keywords)
    seen = ([x[at] for at in covered] for covered in found.values())
    return np.reshape(
        [max(entries) if largest else sum(entries) / count for entries in seen], shape
    )


def unpool(largest, g, x, *settings, **keywords):
    found, shape, count = windows(x, *settings, **keywords)
    total, g = np.zeros(x.shape), np.reshape(g, shape)
    for place, covered in found.items():
        for at in [max(covered, key=x.__getitem__)] if largest else covered:
            total[at] += g[place] if largest else g[place] / count
    return total


def at_largest(a, x, *settings, **keywords):
    found, shape, _ = windows(x, *settings, **keywords)
    return np.reshape([a[max(covered, key=x.__getitem__)] for covered in found.values()], shape)


def along(name, axes, x, *counts, **keywords):
    """Σ₁(x), mean₀₂(x) or repeat₁(x)."""
    axes = tuple(map(int, axes))
    if name != "repeat":
        return run(name, [x], {"axis": axes, "keepdims": True, **keywords})
    x = np.expand_dims(x, axes)
    for axis, count in zip(axes, counts, strict=False):
        x = np.repeat(x, count, axis)
    return x


def conv2d_transposed(g, weight, x, **settings):
    """A convolution is linear, so its transpose can be found by trying each pixel."""
    pixels = np.eye(x.size).reshape(-1, *x.shape)
    sums = [np.sum(g * run("conv2d", [pixel, weight, 0.0], settings)) for pixel in pixels]
    return np.reshape(sums, x.shape)


def split_heads(x, heads, time=-3):
    return np.moveaxis(x.reshape(*x.shape[:-1], heads, -1), time, -2)


def join_heads(x, time=-3):
    x = np.moveaxis(x, -2, time)
    return x.reshape(*x.shape[:-2], -1)


def slope(name, x, *settings, step=1e-6):
    function = getattr(mg, name)
    return (function(x + step, *settings) - function(x - step, *settings)) / (2 * step)


KNOWN = {
    "π": np.pi, "inf": np.inf, "NaN": np.nan, "at": np.index_exp, "ln": np.log, "trunc": np.trunc,
    "stack": np.stack, "concatenate": np.concatenate, "where": np.where, "sum": np.sum,
    "Φ": scipy.special.ndtr, "outer": np.outer, "diag": np.diag, "ones": lambda *n: np.ones(n),
    "eigenvalues": lambda a: np.linalg.eigh(a)[0], "eigenvectors": lambda a: np.linalg.eigh(a)[1],
    "pad": pad, "dilate": dilate, "along": along, "at_largest": at_largest, "slope": slope,
    "rows": lambda x: x.reshape(-1, x.shape[-1]),
    "flip": lambda x, axis=(-2, -1): np.flip(x, axis if np.ndim(x) > 1 else None),
    "max_pool": functools.partial(pool, True), "avg_pool": functools.partial(pool, False),
    "to_largest": functools.partial(unpool, True), "to_window": functools.partial(unpool, False),
    "split_heads": split_heads, "join_heads": join_heads, "conv2d_transposed": conv2d_transposed,
}  # fmt: skip


def worked_out(printed, values, shared=()):
    """The value of the text ``printed``, given the ``values`` of the symbols in it.

    ``shared`` says, for each ⋆ from left to right, which axis it adds up over.
    """
    scope = dict(KNOWN)
    printed = re.sub(r"(?<!\w)([a-z])\1ᵀ", r"outer(\1, \1)", printed)
    for i, name in enumerate(sorted(values, key=len, reverse=True)):
        scope[f"_{i}"] = values[name]
        pattern = rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_=₀-₉])"
        printed = re.sub(pattern, f"_{i}", printed)
    printed = re.sub(r"(Σ|[a-z]+)([₀-₉]+)\(", r"along('\1', '\2', ", printed)
    printed = re.sub(r"(\w+)′\(", r"slope('\1', ", printed)
    kinds = iter(shared)
    printed = re.sub("⋆([₀-₉,]*)", lambda m: f"% (({m[1] or 1}), '{next(kinds)}') %", printed)
    printed = re.sub(r"(?<=\d)×(?=\d)", ", ", printed.translate(SUBSCRIPTS))  # ones(2×3)
    printed = re.sub(r"(?<=[\^a-z])⊙", "", printed)  # A^⊙2 and exp⊙(A) go entry by entry
    printed = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda m: f"^({m[0].translate(SUPERSCRIPTS)})", printed)
    printed = re.sub(r"√([\w.]+)", r"√(\1)", printed)
    printed = re.sub(r"\|([^|]+)\|", r"abs(\1)", printed)
    for sign, spelling in SPELLINGS.items():
        printed = printed.replace(sign, spelling)
    with np.errstate(all="ignore"):
        return evaluate(ast.parse(printed, mode="eval").body, scope)


def evaluate(tree, scope):
    def of(tree):
        return None if tree is None else evaluate(tree, scope)

    match tree:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return scope[name]
        case ast.BinOp(ast.BinOp(a, ast.Mod(), settings), ast.Mod(), b):
            return star(of(a), of(b), *of(settings))
        case ast.BinOp(a, sign, b) | ast.Compare(a, [sign], [b]):
            return OPERATORS[type(sign)](of(a), of(b))
        case ast.BoolOp(sign, parts):
            return functools.reduce(OPERATORS[type(sign)], map(of, parts))
        case ast.UnaryOp(sign, a):
            return OPERATORS[type(sign)](of(a))
        case ast.Attribute(a, "T"):
            return np.asarray(of(a)).mT if np.ndim(of(a)) > 1 else of(a)
        case ast.Tuple(parts):
            return tuple(map(of, parts))
        case ast.Slice(start, stop, step):
            return slice(of(start), of(stop), of(step))
        case ast.Subscript(a, key):
            return (of(a) if of(a) is np.index_exp else np.asarray(of(a)))[of(key)]
        case ast.List([a]) if np.asarray(of(a)).dtype == bool:
            return of(a) * 1.0
        case ast.List(parts):
            parts = list(map(of, parts))
            return np.array(parts) if len(set(map(np.shape, parts))) == 1 else parts
        case ast.Call(ast.Name(name), args, keywords) if not name.startswith("_"):
            args, keywords = list(map(of, args)), {k.arg: of(k.value) for k in keywords}
            return scope[name](*args, **keywords) if name in scope else run(name, args, keywords)
        case ast.Call(a, [b]):  # y(1 − y)
            return of(a) * of(b)
    raise SyntaxError(ast.dump(tree))


def run(name, args, keywords):
    """An op's forward function. An axis that is not written means all of them."""
    if hasattr(getattr(mg, name, None), "__wrapped__") and getattr(mg, name) is not OPS.get(name):
        with contextlib.suppress(TypeError):  # a composite, unless it is the op inside one
            return getattr(mg, name)(*args, **keywords)
    parameters = OPS[name].signature.parameters
    args = [np.asarray(a)[()] if i in OPS[name].operands else a for i, a in enumerate(args)]
    if "key" in parameters:
        args = [*args[:-1], *args[-1]]
    unwritten = {"axis": tuple(range(np.ndim(args[0]))), "keepdims": False, "ddof": 0}
    unwritten |= {"padding": ((0, 0), (0, 0)), "dilation": (1, 1), "dtype": "float64", "groups": 1}
    if "softmax" in name and np.ndim(args[0]):
        unwritten["axis"] = -1
    keywords = {k: v for k, v in unwritten.items() if k in parameters} | keywords
    if name != "cumsum" and isinstance(keywords.get("axis"), int):
        keywords["axis"] = (keywords["axis"],)
    return OPS[name].forward(*args, **keywords)


def holds(equation, digits=4):
    """Whether the sides of "1·(1 − 0.5) = 0.5" agree. Sides with names in them are passed over."""
    values = []
    for side in re.split(r" [=←] (?![^\[]*\])", " ".join(equation.split())):
        with contextlib.suppress(KeyError, SyntaxError):
            values.append(worked_out(side, {}))
    if len(values) < 2:
        raise ValueError(f"no two sides in numbers: {equation}")
    tolerance = 1.01 * 10.0 ** (1 - digits)
    return all(np.allclose(value, values[-1], tolerance, 0, equal_nan=True) for value in values)


def values_in(formula):
    return {symbol.text: symbol.value for symbol in formula.symbols()}


def stars_in(formula):
    """The axis that each ⋆ adds up over, which an explanation says in words."""
    inner = [stars_in(part) for part in formula.parts]
    if formula.kind == "⋆":
        inner.insert(1, [formula.name])
    return list(itertools.chain(*inner))


def value_of(formula):
    return worked_out(formula.text, values_in(formula), stars_in(formula))


def agree(printed, expected, formula):
    """Numbers within a formula have six digits. Leading axes of length one go without saying."""
    assert np.size(printed) == np.size(expected), formula.text
    assert np.squeeze(printed).shape == np.squeeze(expected).shape, formula.text
    printed = np.reshape(printed, np.shape(expected))
    np.testing.assert_allclose(printed, expected, rtol=1e-4, atol=1e-4, err_msg=formula.text)


def check_steps(steps):
    """Work out each form that is not only names of derivatives, and say how many there were."""
    count = 0
    for step in steps:
        for form in step.forms:
            is_in_names = any(f.kind == "∂" and f.value is None for f in form.walk())
            if not is_in_names and "…" not in form.text and step.value is not None:
                found = value_of(form)
                is_spread = np.size(found) < np.size(step.value)  # a closed form may be just 1
                found = np.broadcast_to(found, np.shape(step.value)) if is_spread else found
                agree(found, step.value, form)
                count += 1
    return count
