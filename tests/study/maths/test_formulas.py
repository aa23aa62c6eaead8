"""Printed formulas give the printed numbers, for every op."""

import numpy as np
import pytest
from printed import agree, check_steps, value_of, worked_out
from samples import SAMPLES

import minigrad as mg
from minigrad import Value
from minigrad.study.explain.steps import TERMS, Equations
from minigrad.study.maths import text
from minigrad.study.record.record import Record


def check_formulas(record):
    assert record.edges
    for variable in record.variables:
        if variable.formula:
            agree(value_of(variable.formula), variable.value, variable.formula)
    for edge in record.edges:
        agree(value_of(edge.rule), edge.contribution, edge.rule)
        if edge.local:
            local = np.broadcast_to(value_of(edge.local), edge.multiplier.shape)
            agree(local, edge.multiplier, edge.local)
            if not edge.summed:
                agree(edge.upstream * edge.multiplier, edge.contribution, edge.local)


def traced(sample):
    inputs = [Value(x, f"x{i}") for i, x in enumerate(sample.inputs)]
    result = sample.function(*inputs).named("y")
    return inputs, result, np.random.default_rng(0).normal(size=result.shape)


def moved_by(result, inputs):
    """The inputs with entries that the result's gradient reaches."""
    reached = {step.source for step in mg.backward_steps(result.sum())}
    return [x for x in inputs if x.size and x in reached]


def has_a_gradient(sample):
    inputs, result, _ = traced(sample)
    return result.requires_grad and result.size and moved_by(result, inputs)


DIFFERENTIABLE = list(filter(has_a_gradient, SAMPLES))
ON_TENSORS = [sample for sample in DIFFERENTIABLE if all(map(np.ndim, sample.inputs))]


def each(samples):
    assert len(samples) > 20
    return pytest.mark.parametrize("sample", samples, ids=lambda sample: sample.name)


@each(DIFFERENTIABLE)
def test_every_op(sample):
    _, result, seed = traced(sample)
    record = Record(result, seed=seed)
    check_formulas(record)
    write = Equations(record, 9)
    for variable in record.variables:
        if variable.shape and variable.incoming and result.size > 1:
            assert check_steps(write.of_variable(variable)) or len(variable.incoming) > TERMS


@each(ON_TENSORS[1::2])
def test_one_entry_of_every_kind_of_op(sample):
    inputs, result, seed = traced(sample)
    loss = (result * seed).sum()
    loss.backward()
    for x in moved_by(result, inputs):
        steps = mg.explain(loss, x, entry=(-1,) * x.ndim, digits=9).steps
        assert steps[-1].value == x.grad.flat[-1]
        assert check_steps(steps)


@each(ON_TENSORS[::5])
def test_forward_mode_through_every_kind_of_op(sample):
    inputs, result, seed = traced(sample)
    loss = (result * seed).sum()
    loss.backward()
    x = moved_by(result, inputs)[0]
    steps = mg.explain(loss, x, entry=(-1,) * x.ndim, mode="forward", digits=9).steps
    assert steps[-1].value == pytest.approx(x.grad.flat[-1], abs=1e-6)
    assert check_steps(steps) > 1


def has_a_small_jacobian(sample):
    inputs, result, _ = traced(sample)
    return 1 < result.size <= 12 and moved_by(result, inputs)[0].size <= 12


@each(list(filter(has_a_small_jacobian, ON_TENSORS[2::4])))
def test_the_jacobian_of_every_kind_of_op(sample):
    inputs, result, seed = traced(sample)
    x = moved_by(result, inputs)[0]
    result.backward(seed)
    steps = mg.explain(result, x, digits=9).steps
    whole = [step for step in steps if step.name.text == "∂y/∂x0"][-1]
    agree(seed.ravel() @ whole.value, x.grad.ravel(), whole.name)
    assert check_steps(steps)


@pytest.mark.parametrize("seed", range(60))
def test_random_programs_keep_their_brackets(seed):
    rng = np.random.default_rng(seed)
    shape = [(), (), (2, 2)][seed % 3]
    pool = [Value(rng.uniform(-2, 2, shape if i else ()), f"x{i}") for i in range(3)]
    moves = [
        lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: -a,
        lambda a, b: a / (b * b + 1), lambda a, b: a / -2, lambda a, b: -3 * a, lambda a, b: 1 - a,
        lambda a, b: a**2, lambda a, b: 2 ** mg.sin(a), lambda a, b: mg.tanh(a) * b,
        lambda a, b: mg.sqrt(1 + a**2) ** -3, lambda a, b: a.T, lambda a, b: a * 1e-7 * 2e7,
        lambda a, b: a @ b if a.ndim and b.ndim else a * b,
    ]  # fmt: skip

    def grown(depth):
        if depth == 0:
            return pool[rng.integers(3)]
        return moves[rng.integers(len(moves))](grown(depth - 1), grown(rng.integers(depth)))

    root = (grown(4) + pool[0]).sum() if shape else grown(4) + pool[0]
    check_formulas(Record(root))
    check_formulas(Record(root, every_op=True))
    assert check_steps(mg.explain(root, pool[0], digits=12).steps)
    assert check_steps(mg.explain(root, digits=12, simplify=False).steps)
    assert check_steps(mg.explain(root, pool[0], mode="both", digits=12).steps)


def test_the_reader_is_not_fooled():
    assert worked_out("−y·(1 − y)²", {"y": 3.0}) == -12
    assert worked_out("1/(2·√x) + [x > 5]", {"x": 4.0}) == 0.25
    with pytest.raises(KeyError):
        worked_out("x + unknown", {"x": 1.0})


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: (x - 1) ** 2 / 2, "x − 1"),
        (lambda x: (1 - x) ** 2 / 2, "x − 1"),
        (lambda x: x**3, "3·x²"),
        (mg.tanh, "1 − y²"),
        (mg.relu, "[x > 0]"),
        (mg.log2, "1/(x·ln(2))"),
        (lambda x: mg.sqrt(x) ** 2, "√x/√x"),  # NaN at 0, so it must not cancel
    ],
)
def test_formulas_are_tidy(function, expected):
    (edge,) = Record(function(Value(2.0, "x")).named("y")).edges
    assert edge.local.text == expected


def test_a_plain_condition_is_not_written_as_a_number():
    (edge,) = Record(mg.where(np.False_, Value(2.0, "x"), 1)).edges
    assert edge.result.formula.text == "where(False, x, 1)"
    assert "[0]" not in edge.rule.text


def test_a_primitive_shows_its_notation_and_rule():
    @mg.primitive(lambda g, y, x: g / (3 * y * y), notation="x ** (1 / 3)", elementwise=True)
    def cbrt(x):
        return np.cbrt(x)

    (edge,) = Record(cbrt(Value(8.0, "x")).named("y")).edges
    assert (edge.result.formula.text, edge.local.text) == ("x^(1/3)", "1/(3·y²)")
    assert edge.multiplier == pytest.approx(1 / 12)


@pytest.mark.parametrize("notation", [None, "not ) python", "f(x) if x else 0"])
@pytest.mark.parametrize("elementwise", [True, False])
def test_a_rule_that_needs_arrays_is_named(notation, elementwise):
    def rule(g, y, x):
        return g * np.cos(np.asarray(x))

    @mg.primitive(rule, notation=notation, elementwise=elementwise)
    def wave(x):
        return np.sin(x)

    (edge,) = Record((3 * wave(Value(2.0, "x"))).named("y")).edges
    assert edge.result.formula.text == "3·wave(x)"
    assert edge.local.text == ("3·wave′(x)" if elementwise else "wave′(3, x)")
    assert edge.multiplier == pytest.approx(3 * np.cos(2))


@pytest.mark.parametrize(
    ("x", "shown"),
    [(0.235004, "0.235"), (-0.0, "0"), (-3.2e-11, "−3.2e-11"), (1e-5, "1e-5"), (12345.6, "12346"),
     (9999.4, "9999"), (2e30, "2e30"), (-np.inf, "−∞"), (np.nan, "NaN"), (np.float32(0.1), "0.1")],
)  # fmt: skip
def test_numbers(x, shown):
    assert text.number(x) == shown


def test_norms_neither_overflow_nor_vanish():
    assert text.numbers(np.full(9, 1e200)) == "shape (9,), norm 3e200"
    assert text.numbers(np.full(9, 1e-200)) == "shape (9,), norm 3e-200"
