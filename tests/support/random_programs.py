"""Seeded programs of random ops on awkward arrays, to compare compiled code with eager code."""

# ruff: noqa: SIM905

import functools

import numpy as np

import minigrad as mg
from minigrad.ops.indexing import getitem

LENGTHS = [1, 1, 2, 3, 3, 4, 5, 8, 9, 17, 33]
DTYPES = ["f8"] * 6 + ["f4"] * 4 + ["?", "i8", "i4", "i1", "u1", "u2", ">f8"]
UNARY = """negative abs sign floor ceil round square sqrt exp tanh sigmoid relu softplus erf arctan
    reciprocal isnan isinf isfinite logical_not nan_to_num zeros_like identity stop_gradient ravel
    transpose squeeze flip""".split()
BINARY = """add add add subtract multiply multiply divide maximum minimum less greater_equal equal
    logical_and logical_xor hypot logaddexp""".split()
REDUCTIONS = "sum sum mean max min var any all logsumexp".split()
ALONG_AN_AXIS = "softmax log_softmax cumsum flip expand_dims".split()


class RandomProgram:
    """Its `function` takes `arguments()`, and gives some of its values, and their gradients."""

    def __init__(self, seed, length=12):
        self.rng = rng = np.random.default_rng(seed)
        self.lengths = [self.pick(LENGTHS) for _ in range(3)]
        if rng.random() < 0.05:
            self.lengths[0] = 0
        main = self.pick(["f8", "f4"])
        dtypes = [main, main, main, self.pick(DTYPES), self.pick(DTYPES)]
        self.types = [(self.shape(), np.dtype(dtype)) for dtype in dtypes]
        self.steps = []
        *tensors, positions, number = self.arguments()
        values = tensors
        while len(self.steps) < length:
            operands = [max(0, len(values) - self.pick([1, 1, 2, 3]))]
            operands += rng.integers(len(values), size=2).tolist()
            step = self.step(*(values[i] for i in operands))
            try:
                with np.errstate(all="ignore"):
                    result = step(*(values[i] for i in operands), positions, number)
            except (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError):
                continue  # the op does not suit these operands
            is_widened = result.dtype.kind == "f" and values[operands[0]].dtype.kind != "f"
            if result.size < 20_000 and result.ndim < 5 and not is_widened:
                self.steps.append((step, operands))
                values.append(result)
        returned = [-1, *rng.integers(len(values), size=4).tolist()]
        self.function = functools.partial(run, self.steps, returned, rng.random() < 0.6)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def shape(self):
        return tuple(self.pick(self.lengths) for _ in range(self.pick([0, 1, 2, 2, 2, 3])))

    # Arguments

    def arguments(self, *, not_finite=False, bad_positions=False):
        """Tensors in any layout, positions that fit any axis, and a Python number."""
        tensors = [self.laid_out(self.numbers(*kind, not_finite)) for kind in self.types]
        shortest = max(1, min(self.lengths))
        positions = self.rng.integers(-shortest, shortest, 3)
        if bad_positions:
            positions[self.pick([0, 1, 2])] = self.pick([shortest, -shortest - 1, 2**62, -(2**63)])
        return *tensors, self.laid_out(positions), self.pick([0.5, -1.25, 2.0, 3.0])

    def numbers(self, shape, dtype, not_finite=False):
        """Multiples of 1/8, whose sums and products are exact in any order."""
        if dtype.kind != "f":
            return self.rng.integers(-3, 4, shape).astype(dtype)
        x = np.array(self.rng.integers(-16, 17, shape) / 8, dtype)
        if not_finite and x.size:
            x.flat[self.rng.integers(x.size)] = self.pick([np.nan, np.inf, -np.inf])
        return x

    def laid_out(self, x):
        how = self.pick(["C", "C", "C", "F", "strided", "unaligned", "read-only"])
        if how == "F":
            return x.copy(order="F")
        if how == "strided" and x.ndim:
            return np.repeat(x[::-1], 2, axis=0)[::-2]
        if how == "unaligned":
            return np.frombuffer(bytearray(b"." + x.tobytes()), x.dtype, offset=1).reshape(x.shape)
        x.flags.writeable = how != "read-only"
        return x

    # Steps: functions of three tensors, the positions and the number

    def step(self, a, b, c):
        pick = self.pick
        axis = int(self.rng.integers(-a.ndim, a.ndim)) if a.ndim else None
        axes = pick([axis, axis, None, (0, -1)])
        keepdims, shift = pick([True, False]), pick([-1, 1, 2])
        unary, binary, reduce, along = (
            getattr(mg, pick(names)) for names in (UNARY, BINARY, REDUCTIONS, ALONG_AN_AXIS)
        )
        literal = pick([0, 1, 2, -1, 0.5, 1.0, True])
        constant = self.numbers(a.shape[pick([0, 1]) :], a.dtype) * pick([1, 1, 0]) + pick([0, 1])
        order, dtype = self.rng.permutation(a.ndim).tolist(), pick(["f8", "f4", "?"])
        key = self.key(a.shape)
        steps = [
            *[lambda a, *_: unary(a)] * 3,
            *[lambda a, b, *_: binary(a, b)] * 6,
            *[lambda a, *_: reduce(a, axes, keepdims=keepdims)] * 2,
            *[lambda a, b, c, i, k: mg.take(a, i, axis), lambda a, b, c, i, k: getitem(a, *key(i))]
            * 2,
            lambda a, b, c, i, k: a * getitem(a, *key(i)).sum() + a,
            lambda a, b, c, i, k: mg.index_set(a, key(i), pick_like(getitem(a, *key(i)), b)),
            lambda a, b, c, i, k: mg.index_add(a, key(i), pick_like(getitem(a, *key(i)), b)),
            lambda a, b, c, i, k: binary(a, k),
            lambda a, *_: binary(literal, a),
            lambda a, *_: binary(a, literal),
            lambda a, *_: binary(a, constant),
            lambda a, *_: binary(a, mg.flip(a, axis)),
            lambda a, *_: binary(a, reduce(a, axis, keepdims=True)),
            lambda a, *_: a**literal,
            lambda a, *_: along(a, axis),
            lambda a, *_: mg.astype(a, dtype),
            lambda a, *_: mg.transpose(a, order),
            lambda a, *_: mg.reshape(a, a.shape[::-1]),
            lambda a, *_: mg.broadcast_to(a, (3, *a.shape)),
            lambda a, *_: mg.roll(a, shift, axis),
            lambda a, *_: mg.pad(a, (1, 2)),
            lambda a, *_: mg.clip(a, None if keepdims else -1, literal or None),
            lambda a, b, c, *_: mg.where(c > 0, a, b),
            lambda a, b, *_: mg.concatenate([a, b, a], axis),
            lambda a, *_: mg.stack([a, unary(a)], axis or 0),
            lambda a, b, *_: mg.matmul(a, b),
            lambda a, b, c, *_: mg.matmul(a, b) + c,
            lambda a, *_: mg.matmul(mg.matrix_transpose(a), a) / 8,
            lambda a, *_: mg.matmul(a, mg.matmul(mg.matrix_transpose(a), a) / 8) + a,
            lambda a, b, *_: mg.einsum("...ij,...kj->...ki", a, b),
            lambda a, b, *_: mg.einsum("ijk,lj->kli", a, b),
        ]
        return pick(steps)

    def key(self, shape):
        """A function from the positions to an index."""
        parts = []
        for n in shape:
            slices = [np.s_[:], np.s_[::-1], np.s_[1:], np.s_[:-1], np.s_[::2], np.s_[-2::-3]]
            fixed = [*slices, *slices, 0, -1, np.array([[0], [-1]]), np.arange(n) % 2 == 0]
            varying = [lambda i: i, lambda i: i, lambda i: i[1]]
            parts.append(self.pick([*map(always, fixed), *varying]))
        parts.insert(self.rng.integers(len(parts) + 1), always(self.pick([None, ..., ...])))
        return lambda positions: tuple(part(positions) for part in parts)


def always(x):
    return lambda _: x


def run(steps, returned, has_gradient, *arguments):
    *tensors, positions, number = arguments

    def results(*first):
        values = [*first, *tensors[len(first) :]]
        for step, operands in steps:
            values.append(step(*(values[i] for i in operands), positions, number))
        return [values[i] if values[i].ndim else values[i][()] for i in returned]

    def total(floats):
        return sum((mg.tanh(y * 0.25).sum() for y in results(*floats)), floats[0].sum())

    return results(), mg.grad(total)(tensors[:3]) if has_gradient else []


def pick_like(part, b):
    """New entries for a part of a tensor."""
    return b if b.ndim == 0 else mg.flip(part) * 2
