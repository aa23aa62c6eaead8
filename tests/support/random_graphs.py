"""Seeded random programs that run on any library with NumPy's or PyTorch's function names."""

import numpy as np

SHAPES = [(), (3,), (2, 1), (2, 3), (3, 3)]
STEPS = [
    lambda lib, a, b: a + b,
    lambda lib, a, b: a - 0.5 * b,
    lambda lib, a, b: lib.tanh(a * b),
    lambda lib, a, b: a / (2 + lib.sin(b)),
    lambda lib, a, b: (1.5 + lib.cos(a)) ** lib.tanh(b),
    lambda lib, a, b: lib.log1p(a * a) - lib.exp(-(b**2)),
    lambda lib, a, b: lib.sqrt(1 + a**2) * lib.sigmoid(b),
    lambda lib, a, b: lib.maximum(a, b + 0.37),
    lambda lib, a, b: lib.where(a > 0.1, lib.arctan(a), b),
    lambda lib, a, b: lib.relu(a - 0.2) + abs(b + 0.13),
    lambda lib, a, b: a.mean() + b,
    lambda lib, a, b: a.sum(-1)[..., None] + b if a.ndim else -b,
    lambda lib, a, b: a.reshape(-1)[[0, 0, -1]] * b.max(),
    lambda lib, a, b: lib.softmax(a, -1) + b if a.ndim else a,
    lambda lib, a, b: lib.tanh(a @ b) if a.shape[-1:] == b.shape[:1] != () else a,
    lambda lib, a, b: lib.stack([a.sum(), b.mean(), a.min()]),
]


def random_program(seed, length=14):
    """Shapes for the inputs, and `program(lib, *inputs)`, which gives a scalar."""
    rng = np.random.default_rng(seed)
    shapes = [SHAPES[i] for i in rng.integers(len(SHAPES), size=3)]
    plan = [(rng.integers(len(STEPS)), *rng.integers(3 + i, size=2)) for i in range(length)]

    def program(lib, *inputs):
        made = list(inputs)
        for step, i, j in plan:
            a, b = made[i], made[j]
            if any(1 != m != n != 1 for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False)):
                b = b.sum()
            made.append(STEPS[step](lib, a, b))
        return sum(lib.sin(x).sum() for x in made)

    return shapes, program


def random_scalars(seed, lib):
    """A graph of 3 to 40 scalars, most of them named, with forks: its root and an input."""
    rng = np.random.default_rng(seed)
    made = [lib.Value(round(rng.normal(), 2), f"x{i}") for i in range(rng.integers(1, 6))]
    first, unused = made[0], list(made)
    for i in range(rng.choice([2, 4, 7, 12, 20, 35])):
        a = unused.pop(0) if unused else made[-1]
        b = unused.pop() if unused else made[-rng.integers(1, min(len(made), 5) + 1)]
        result = STEPS[rng.choice([0, 1, 2, 3, 6, 7])](lib, a, b)
        made.append(result.named(f"h{i}") if rng.random() < 0.8 else result)
        unused.append(made[-1])
    return sum(unused[1:], unused[0]), first


def inputs_for(shapes, seed):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=shape) for shape in shapes]
