"""What `explain` says, and that each of its formats can be typeset."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from printed import value_of
from samples import SAMPLES

import minigrad as mg
from minigrad import Value, nn
from minigrad.study.maths import latex

LABELS = ["w:0", "<b>", "a&b", r"\N", "\\", '"', "a\nb", "σ", "权重", "가중치", "$x$", "a|b",
          "{%#}_^~", r"\input{x}", "[a](b)", "é«", "𝑥", "`a`", "*a*"]  # fmt: skip


def neuron():
    w, b = Value(0.5, "w"), Value(-0.25, "b")
    y = mg.sigmoid((w * mg.constant(1.5, "x") + b).named("z")).named("y")
    return ((y - mg.constant(1.0, "t")) ** 2 / 2).named("E"), w


def network(rows=4):
    net, rng = mg.FeedForwardNetwork(2, [3, 3], 2, seed=0), np.random.default_rng(0)
    return net, net.loss(rng.normal(size=(rows, 2)), rng.normal(size=(rows, 2)))


def test_the_chain_rule_in_names_formulas_and_numbers():
    w, b = Value(0.5), Value(-0.25)
    x, t = mg.constant(1.5), mg.constant(1.0)
    z = w * x + b
    y = mg.sigmoid(z)
    E = (y - t) ** 2 / 2
    expected = (
        "∂E/∂w = ∂E/∂y · ∂y/∂z · ∂z/∂w\n"
        "      = (y − t) · y(1 − y) · x\n"
        "      = (−0.3775) · 0.235 · 1.5 = −0.1331"
    )
    assert str(mg.explain(E, w)) == expected
    assert w.grad == 0
    E.backward()
    assert str(mg.explain(E, w)) == expected
    assert w.grad == pytest.approx(-0.1330851880119553)


@pytest.mark.parametrize(("activation", "slope"), [("identity", "1"), ("relu", "[σ > 0]")])
def test_the_reference_neuron_and_its_update(activation, slope):
    unit = mg.Neuron(2, 1, activation)
    explanation = mg.explain(unit.loss(1, 4), unit.w, lr=0.1)
    assert f"= (y − t) · {slope} · x" in str(explanation)
    assert str(explanation).endswith("w ← w − α·∂E/∂w = 2 − 0.1·(−1) = 2.1")
    assert unit.w.data == 2
    unit.step(1, 4, lr=0.1)
    assert explanation.steps[-1].value == pytest.approx(unit.w.data)


def test_a_fork_is_a_sum_over_paths():
    x = Value(3)
    p, q = x**2, x + 2
    L = p * q
    assert str(mg.explain(L, x)).splitlines() == [
        "∂L/∂x = ∂L/∂q · ∂q/∂x + ∂L/∂p · ∂p/∂x",
        "      = p · 1 + q · 2·x",
        "      = 9 · 1 + 5 · 6",
        "      = 9 + 30 = 39",
    ]


def test_a_direct_edge_is_told_from_the_whole_gradient():
    x = Value(3)
    u = x**2
    y = u * x
    assert str(mg.explain(y, x)).startswith("∂y/∂x = ∂y/∂x (direct) + ∂y/∂u · ∂u/∂x\n")


def test_a_direct_edge_is_marked_wherever_it_is():
    x = Value([3.0])
    h = x + 1
    g = h * x
    y = (2 * g).sum()
    assert "∂g[0]/∂x[0] (direct)" in str(mg.explain(y, x[0]))
    a = Value(3.0)
    c = (a + 1).named("b") * a
    assert "∂c/∂a (direct)" in str(mg.explain(2 * c, a))


def test_pi_has_one_meaning():
    x = Value(0.5)
    assert "√π" in str(mg.explain(mg.erf(x), x))
    assert "2·π·exp(−x²)/√3.14159" in str(mg.explain(mg.erf(x) * Value(3.0, "π"), x))


def test_infinity_times_zero_has_a_note():
    z = Value(-1.0)
    h = mg.relu(z)
    with np.errstate(divide="ignore"):
        (step,) = mg.explain(-mg.log(h).named("y"), z).steps
    assert step.forms[-1].text.endswith("· 0") and step.notes


def test_a_root_with_one_entry():
    a = Value([2.0])
    assert str(mg.explain(a**2, a)).startswith("∂out/∂a = 2·a = [4]")


def test_tables_show_every_accumulation():
    x1, x2 = Value(2), Value(5)
    y = mg.log(x1) + x1 * x2 - mg.sin(x2)
    explanation = mg.explain(y)
    for part in "ln(x1) + x1·x2 − sin(x2)  11.65", "= 5 + 0.5 = 5.5", "= −0.2837 + 2 = 1.716":
        assert part in str(explanation)
    totals = [step.value for step in explanation.steps[:4]]
    assert totals == pytest.approx([-np.cos(5), 5, 2 - np.cos(5), 5.5])


def test_many_paths_become_a_recurrence():
    x = h = Value(0.5)
    for _ in range(20):
        h = (h * 0.25).named("a") + (h * 0.5).named("b")
    explanation = mg.explain(h, x)
    assert "1,048,576 paths lead from h to x" in str(explanation)
    assert len(explanation.steps) == 60
    assert explanation.steps[-1].value == pytest.approx(0.75**20)


def test_a_deep_graph_loses_its_middle_but_not_its_kinks():
    x = h = Value(1.0)
    for i in range(5000):
        h = h + mg.relu(h - (1 if i == 2500 else 2))
    for explanation in mg.explain(h, x), mg.explain(h):
        assert len(str(explanation).splitlines()) < 300
        assert "limit=None shows all" in str(explanation)
        assert "relu has no derivative here" in str(explanation)


def test_limit_none_shows_all():
    x = h = Value(1.0)
    for _ in range(100):
        h = (2 * h).named("h")
    assert len(mg.explain(h, x, limit=None).steps) == 100


def test_a_wide_fork_is_shortened():
    x = Value(1.0)
    explanation = mg.explain(sum((x * i).named("u") for i in range(100)), x)
    assert "… 96 more …" in explanation.steps[-1].forms[0].text
    assert explanation.steps[-1].value == 4950


def test_the_network_reads_as_the_delta_rules():
    _, E = network(rows=1)
    explanation = mg.explain(E)
    last_forms = {step.name.text: step.forms[-1].text for step in explanation.steps}
    assert last_forms["δ_o"] == "o − t"
    assert last_forms["δ2"] == "(δ_o·W3) ⊙ o2 ⊙ (1 − o2)"
    assert last_forms["δ1"] == "(δ2·W2) ⊙ o1 ⊙ (1 − o1)"
    assert last_forms["∂E/∂W1"] == "δ1ᵀ·x"
    assert last_forms["∂E/∂b1"] == "Σ(δ1, axis=0)"
    assert "shapes: [1×3]ᵀ·[1×2] → [3×2]" in str(explanation)
    for step in explanation.steps:
        np.testing.assert_allclose(value_of(step.forms[-1]), step.value, rtol=1e-12)


def equations(explanation):
    for step in explanation.steps:
        np.testing.assert_allclose(value_of(step.forms[-1]), step.value, rtol=1e-5, atol=1e-12)
    return [f"{step.name} = {step.forms[-1]}" for step in explanation.steps]


def test_a_broadcast_is_summed_in_a_step_of_its_own():
    a = Value(np.ones((4, 1)))
    y = (a * mg.constant([[1, 2, 3, 4]], "b")).named("c").sum()
    explanation = mg.explain(y, a)
    assert equations(explanation)[1:] == ["u1 = ∂y/∂c ⊙ b", "∂y/∂a = Σ₁(u1)"]
    assert explanation.steps[-1].notes == (
        "In c, [4×1] was broadcast to [4×4], so the gradient is summed over axis 1.",
    )
    assert explanation.steps[-1].value.tolist() == [[10]] * 4


def test_a_broadcast_within_a_formula_and_one_of_a_scalar():
    s, X = Value([1.0, 2.0]), mg.constant(np.eye(3, 2))
    y = (X * mg.exp(s)).sum()
    assert equations(mg.explain(y, s)) == ["u1 = Σ(X, axis=0)", "∂y/∂s = u1 ⊙ exp(s)"]
    w = Value(0.5)
    E = mg.sin(w * X).sum()
    for explanation in mg.explain(E, w), mg.explain(E):
        assert equations(explanation) == ["u1 = cos(w·X) ⊙ X", "∂E/∂w = Σ(u1)"]


def test_a_long_rule_is_worked_out_in_stages():
    x = Value(np.random.default_rng(0).normal(size=(3, 4)))
    y = mg.sin(nn.LayerNorm(4)(x)).sum()
    assert max(map(len, equations(mg.explain(y, x)))) < 80


def test_an_update_has_enough_digits_to_show():
    w = Value(0.15)
    y = w * 0.0003821
    assert str(mg.explain(y, w, lr=0.1)).endswith("= 0.149962")
    assert "0.149962" in str(mg.worksheet(y).key)


def test_one_weight_of_mazurs_network():
    W1, W2 = Value([[0.15, 0.20], [0.25, 0.30]]), Value([[0.40, 0.45], [0.50, 0.55]])
    x, t = mg.constant([0.05, 0.10]), mg.constant([0.01, 0.99])
    net1 = W1 @ x + 0.35
    h = mg.sigmoid(net1)
    net2 = W2 @ h + 0.6
    o = mg.sigmoid(net2)
    E = ((t - o) ** 2).sum() / 2
    explanation = mg.explain(E, W1[0, 0], lr=0.5)
    assert str(explanation) == str(mg.explain(E, W1, entry=(0, -2), lr=0.5))
    assert "= δ1[0]·x[0] = 0.008771·0.05 = 0.0004386" in str(explanation)
    assert "W2[0, 0]·δ2[0] + W2[1, 0]·δ2[1]" in str(explanation)
    assert explanation.steps[-1].value == pytest.approx(0.149780716)
    for step in explanation.steps:
        assert value_of(step.forms[-1]) == pytest.approx(step.value, rel=2e-3)


def test_an_entry_behind_an_op_that_mixes_entries():
    x = Value([1.0, 2.0, 3.0])
    s = mg.cumsum(x)
    y = (s * s).sum()
    last = mg.explain(y, x, entry=1).steps[-1]
    assert [form.text for form in last.forms[-2:]] == [
        "∂y/∂s[1] · ∂s[1]/∂x[1] + ∂y/∂s[2] · ∂s[2]/∂x[1]",
        "6 · 1 + 12 · 1",
    ]


@pytest.mark.parametrize(
    ("function", "at", "note"),
    [
        (mg.relu, 0, "relu has no derivative here: the slope at 0 is taken as 0"),
        (lambda x: mg.maximum(x, x), 1, "tied inputs get half"),
        (mg.max, [1, 3, 3], "tied entries share the gradient equally"),
        (lambda x: abs(x).sum(), [0, 1, 0], "in 2 of 3 places"),
        (lambda x: mg.where(x > 0, mg.sqrt(x), x), 0, "did not select this sqrt"),
    ],
)
def test_conventions_are_named_only_when_used(function, at, note):
    x, smooth = Value(at), Value(np.cumsum(np.ones_like(at)).reshape(np.shape(at)) + 1)
    assert note in str(mg.explain(function(x), x))
    assert note in str(mg.explain(function(x)))
    if "half" not in note:
        assert not any(step.notes for step in mg.explain(function(smooth)).steps)


def test_made_up_names_are_defined():
    w = Value(np.ones(7))
    shown = str(mg.explain((lambda u: (u * u).sum())(w * np.arange(7)), w))
    assert "v1        w ⊙ c1" in shown
    assert "c1        plain array" in shown


def test_non_finite_numbers_print_without_warnings():
    x = Value(0.0)
    y = mg.sqrt(x * x)
    assert str(mg.explain(y, x, lr=0.1)).endswith("NaN")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"lr": "0.1"}, ValueError, "lr is a finite number"),
        ({"lr": np.nan}, ValueError, "lr is a finite number"),
        ({"digits": 0}, ValueError, "digits"),
        ({"limit": 0}, ValueError, "limit"),
        ({"entry": 0}, ValueError, "takes 2 whole numbers"),
        ({"entry": (0, 2)}, IndexError, "no entry"),
    ],
)
def test_bad_options(options, error, message):
    W = Value(np.ones((2, 2)))
    with pytest.raises(error, match=message):
        mg.explain(W.sum(), W, **options)


def test_only_a_leaf_is_updated():
    h = 2 * Value(1)
    with pytest.raises(ValueError, match="h is computed from other Values"):
        mg.explain(h * h, h, lr=0.1)


def test_saving(tmp_path):
    explanation = mg.explain(*neuron())
    for suffix in "txt", "md", "tex":
        explanation.save(tmp_path / f"a.{suffix}")
    assert (tmp_path / "a.md").read_text("utf-8") == explanation._repr_markdown_()
    assert r"\frac{\partial E}{\partial w} &=" in (tmp_path / "a.tex").read_text("utf-8")
    with pytest.raises(ValueError, match=r"\.txt, \.md or \.tex"):
        explanation.save(tmp_path / "a.pdf")
    assert len(list(tmp_path.iterdir())) == 3


def hostile(label):
    x = Value([0.0, 1.0], label)
    h = (np.eye(2) @ x).named(label + "h")
    scalar = Value(0.0, label)
    y = mg.relu(h).named(label + "r").sum()
    return [mg.explain(y, x[0], lr=1), mg.explain(y), mg.explain(abs(scalar).named(label + "y"))]


@pytest.mark.parametrize("label", LABELS)
def test_labels_stay_text(label):
    for explanation in hostile(label):
        assert label in str(explanation)
        markdown = explanation.markdown()
        assert latex.for_markdown(latex.upright(label)) in markdown
        for markup in "<b>", "[a](b)", r" \input", "{\\input", "$x$ ", "{`}", "{*}":
            assert markup not in markdown.replace("| $x$ ", "")
        rows = [line for line in markdown.splitlines() if line.startswith("|")]
        assert {row.count("|") for row in rows} <= {4, 5}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_long_and_wide_tables_stay_on_the_page(tmp_path):
    x = Value(0.123456)
    y = sum(mg.sin(x * (i + 0.5)).named("h") for i in range(25))
    mg.worksheet(y).save(tmp_path / "a.tex")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "a-key.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert run.returncode == 0 and b"Overfull" not in run.stdout


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(tmp_path):
    net, E = network(rows=12)
    shown = [mg.explain(*neuron(), lr=0.1), mg.explain(E, lr=0.1)]
    shown += [mg.explain(E, net.layers[0].weight[1, 0]), mg.explain(Value(1e-9) ** -2.5)]
    shown += [explanation for label in LABELS for explanation in hostile(label)]
    for sample in SAMPLES[::2]:
        result = sample.function(*map(Value, sample.inputs))
        if result.requires_grad:
            shown.append(mg.explain(result.sum(), limit=6))
    first = shown[LABELS.index("权重") * 3 + 4]
    whole = first.latex(document=True).replace(first.latex(), "".join(e.latex() for e in shown))
    (tmp_path / "all.tex").write_text(whole, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-draftmode", "all.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert run.returncode == 0, run.stdout[-1500:].decode(errors="replace")
    assert b"Overfull" not in run.stdout


def test_arithmetic_on_constants_keeps_its_formula():
    p, t = Value(0.75), mg.constant(1.0)
    L = t * mg.log(p) + (1 - t) * mg.log(1 - p)
    assert "t·ln(p) + (1 − t)·ln(1 − p)" in str(mg.explain(L))


def test_the_table_tells_two_uses_apart():
    x = Value(2.0)
    y = x**2 + 3 * x
    table = str(mg.explain(y))
    assert "∂y/∂x (use 1) = 2·x" in table and "∂y/∂x (use 2) = 3" in table


def test_a_path_that_begins_with_a_digit_does_not_read_as_a_number():
    model, x = nn.Sequential(nn.Linear(2, 2), nn.Tanh()), np.ones((3, 2))
    assert "x·(0.weight)ᵀ + (0.bias)" in str(mg.explain(model(x).sum()))


def test_each_name_in_a_long_loop_is_defined():
    w, h = Value(0.5), Value(1.0)
    for _ in range(30):
        h = mg.tanh(w * h)
    shown = str(mg.explain(h, w, limit=6))
    rows = shown.partition("where")[2].splitlines()
    assert set(re.findall("h[₀-₉]+", shown)) == {row.split()[0] for row in rows if row[:1] == "h"}
    assert len(rows) < 16
