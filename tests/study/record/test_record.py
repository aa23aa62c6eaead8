"""The record of a backward pass: its variables, edges and names."""

import gc

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value, nn
from minigrad.study.record.collector import collector_paused
from minigrad.study.record.record import Record


def names(record):
    return [variable.name for variable in record.variables]


def test_a_fork_is_recorded_edge_by_edge():
    a, b = Value(2), Value(1)
    c, d = a + b, b + 1
    e = c * d
    rows = [
        (str(x.name), str(x.local), x.upstream, x.multiplier, x.contribution, x.total)
        for x in Record(e).edges
    ]
    assert rows == [
        ("∂e/∂c", "d", 1, 2, 2, 2),
        ("∂e/∂d", "c", 1, 3, 3, 3),
        ("∂d/∂b", "1", 3, 1, 3, 3),
        ("∂c/∂a", "1", 2, 1, 2, 2),
        ("∂c/∂b", "1", 2, 1, 2, 5),
    ]
    assert [x._grad for x in (a, b, c, d, e)] == [None] * 5


def test_a_square_has_two_edges_and_one_input():
    x = Value(3)
    record = Record(x * x, x)
    assert [edge.total for edge in record.edges] == [3, 6]
    assert record.root.inputs == [record.wrt]
    assert len(record.paths()) == record.count_paths() == 2


def test_unnamed_results_fold_unless_they_fork_or_grow_long():
    x = Value(0.3)
    assert names(Record(mg.sin(2 * x + 1))) == ["x", "out"]
    assert names(Record(mg.sin(2 * x + 1), every_op=True)) == ["x", "v1", "v2", "out"]
    assert names(Record((lambda u: u * u)(x + 1))) == ["x", "v1", "out"]
    deep = x
    for _ in range(40):
        deep = mg.tanh(deep)
    assert max(len(v.formula.text) for v in Record(deep).variables[1:]) < 40


def test_values_are_those_that_the_forward_pass_saw():
    x, w = Value(3.0), Value([1.0, 2.0])
    y = (x**2 * w).sum()
    before = str(mg.explain(y))
    x.data, y.data = 5.0, 0.0
    w.data[:] = 100
    assert str(mg.explain(y)).endswith(before)
    assert Record(y, x).wrt.grad == 18


def test_paths_are_counted_and_not_listed():
    x = h = Value(1.0)
    for _ in range(50):
        h = (h + h) / 2
    record = Record(h, x)
    assert record.count_paths() == 2**50
    assert record.paths() is None


def test_reads_that_the_loop_put_off_have_their_numbers():
    v = Value(np.arange(2000.0))
    record = Record(v[3] * v[5] + v[3], v)
    assert [edge.total[[3, 5]].tolist() for edge in record.edges] == [[1, 0], [1, 3], [6, 3]]
    assert [edge.contribution.sum() for edge in record.edges] == [1, 3, 5]


def test_it_works_under_no_grad():
    x = Value(2.0)
    y = mg.exp(x)
    with mg.no_grad():
        assert Record(y).edges[0].local.text == "y"


def test_a_label_beats_a_path_which_beats_a_variable():
    model = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    weight, bias = model.parameters()
    bias.label = "b"
    rows = np.arange(8.0).reshape(4, 2)
    assert names(Record(model(rows).sum())) == ["0.weight", "b", "rows", "linear0", "tanh1", "out"]
    assert names(Record(weight.sum())) == ["0.weight", "out"]  # the model was not called


def test_paths_come_from_the_graph_when_no_variable_holds_the_model():
    assert names(Record(nn.Linear(1, 1)([1.0]).sum()))[:2] == ["weight", "bias"]


def test_two_models_are_told_apart():
    first, second = nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False)
    assert names(Record(second(first([1.0])).sum()))[:2] == ["first.weight", "second.weight"]


def test_names_from_containers_and_objects():
    class Unit:
        def __init__(self):
            self.gain = Value(2)

    w = [Value(1), Value(2)]
    p = {"bias": Value(3)}
    unit, a = Unit(), Value(4)
    listed = [a]
    total = p["bias"] * unit.gain * listed[0]
    for wi in w:
        total = total + wi
    assert names(Record(total)) == ["w[0]", "w[1]", "p[bias]", "unit.gain", "a", "total"]


def test_two_nodes_with_one_label_stay_two():
    y = Value(2, "a") * Value(3, "a")
    assert Record(y).root.formula.text == "a₁·a₂"


def test_made_up_names_avoid_the_users():
    assert len(set(names(Record(Value(1) * Value(2, "p1") * Value(3, "out"))))) == 4


def test_a_list_that_holds_itself_is_searched_once():
    x = Value(1)
    loop = [x]
    loop.append(loop)
    assert names(Record(-x)) == ["x", "out"]


def test_control_characters_cannot_steer_a_terminal():
    assert names(Record(-Value(1, "a\x1b[2J")))[0] == r"a\x1b[2J"
    assert names(Record(-Value(1, "a\u202e")))[0] == r"a\u202e"


def test_a_result_is_named_after_the_path_of_the_outermost_module():
    model = nn.Sequential(nn.MLP(1, [2, 1]))
    assert names(Record(model([1.0]).sum()))[-3:] == ["mlp0.linear0", "mlp0", "out"]


def test_the_collector_comes_back_on_when_two_threads_overlap(monkeypatch):
    first = collector_paused()
    first.__enter__()

    def first_ends_just_after_the_second_looked():
        first.__exit__(None, None, None)
        return False

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", first_ends_just_after_the_second_looked)
        with collector_paused():
            pass
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (lambda x: (3.0,), TypeError, "root must be a Value"),
        (lambda x: (-x, "x"), TypeError, "wrt must be a Value"),
        (lambda x: (-x, Value(1, "u")), ValueError, "u was made after the root. Re-run"),
        (lambda x: (-x, mg.constant(1)), ValueError, "is a constant"),
        (lambda x: (x * np.ones(2),), ValueError, r"starts from a scalar.*entries$"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        Record(*arguments(Value(1)))


def test_a_function_of_a_weighted_sum_ends_a_formula():
    w, b, u = Value(0.5), Value(0.1), Value(2.0)
    E = (mg.tanh(u * mg.tanh(w * 3 + b) + 1) - 1) ** 2 + mg.exp(-u)
    formulas = [str(variable.formula) for variable in Record(E).variables if not variable.is_leaf]
    assert formulas == ["tanh(w·3 + b)", "tanh(u·v1 + 1)", "(v2 − 1)² + exp(−u)"]


def test_results_in_a_list_of_modules_go_by_class_and_place():
    class Block(nn.Module):
        def __init__(self):
            self.mix = nn.Linear(2, 2)

        def forward(self, x):
            return x + self.mix(x)

    class Net(nn.Module):
        def __init__(self):
            self.blocks, self.squash = [Block(), Block()], nn.Tanh()

        def forward(self, x):
            for block in self.blocks:
                x = self.squash(block(x))
            return x

    computed = [v.name for v in Record(Net()(Value([1, 2])).sum()).variables if not v.is_leaf]
    assert computed == ["block0.mix", "block0", "squash₁", "block1.mix", "block1", "squash₂", "out"]


def test_a_long_sum_names_its_terms_and_no_partial_sum():
    w = Value(0.5)
    record = Record(sum((w - k) ** 2 / 2 for k in range(5)))
    assert record.root.formula.text == "v1 + v2 + v3 + v4 + v5"


def test_an_unrelated_array_does_not_lend_its_name():
    w, mask = Value([1.0, 1.0]), np.array([1, 2])  # noqa: F841
    assert "mask" not in Record((w * np.array([1.0, 2.0])).sum()).root.formula.text


def test_a_result_of_gradients_is_the_derivative_that_it_is():
    x = Value(2.0)
    y = x**3
    record = Record(mg.gradients(y, x) * y)
    assert [f"{v.name} = {v.formula}" for v in record.variables[2:3]] == ["∂y/∂x = 3·x²"]
    assert Record(mg.gradients(mg.sin(x) * x, x)).root.name == "∂(sin(x)·x)/∂x"
    v = Value([1.0, 2.0])
    assert Record(mg.gradients((v**3).sum(), v), seed=1).root.formula.text == "3·v²"
    slope = mg.gradients(y, x)
    assert (Record(slope).root.name, Record(slope).root.derivative.text) == ("slope", "∂y/∂x")


def test_an_edge_says_when_it_is_only_the_direct_part():
    x = Value(3.0)
    h = x + 1
    g = h * x
    which = {edge.name.text: edge.which for edge in Record(2 * g + h).edges}
    assert (which["∂g/∂x"], which["∂h/∂x"], which["∂g/∂h"]) == (" (direct)", "", "")


def test_conventions_are_noted():
    z, x = Value(-1.0), Value(0.0)
    with np.errstate(divide="ignore"):
        assert (
            "passes back 0, even of an infinity" in Record(-mg.log(mg.relu(z))).edges[-1].notes[0]
        )
    for y in mg.where(x >= 0, x, 1 - 5 * x), x * (x > 0):
        record = Record(y)
        assert record.root in record.kinked and "comparison" in record.edges[0].notes[0]
    assert not Record(z * (z > 0)).kinked


def test_a_record_knows_which_leaves_have_changed():
    w, b, x = Value([1.0, 2.0]), Value(1.0), mg.constant(3.0)
    y = (w * x + b).sum()
    w.data[:] = 1, 2
    assert Record(y).changed == [] and Record(y).changed_note == ""
    w.data[0], x.data = 5, 4.0
    assert Record(y).changed_note.startswith("w and x have changed since the forward pass.")


def test_a_leaf_that_changed_between_two_uses_is_refused():
    w = Value(1.0)
    first = w * w
    w.data = 5.0
    with pytest.raises(ValueError, match="w was changed between two of its uses"):
        Record(first + w * w)


def test_a_wrt_that_was_made_anew_is_named_with_the_root():
    w = Value(1.0)
    loss = w * 2
    w = Value(1.0)
    with pytest.raises(ValueError, match=r"reaches w from loss.*cells that compute loss"):
        Record(loss, w)
