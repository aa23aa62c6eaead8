"""Layers by themselves: closed forms, second derivatives, dtypes and bad input."""

import pickle

import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal
from sample import numbers

import minigrad as mg
from minigrad import Value, nn
from minigrad.study.record.faults import first_fault
from minigrad.study.record.record import Record


def test_convolution_is_scipys_correlation():
    image, kernel = numbers((7, 6), (3, 2))
    out = mg.conv2d(image[None], kernel[None, None])
    assert_allclose(out[0], scipy.signal.correlate2d(image, kernel, "valid"))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("layer", [nn.Conv2d(2, 2, 1), nn.MaxPool2d(1), nn.AvgPool2d(1)], ids=repr)
def test_results_share_no_memory_with_inputs(layer, order):
    images = np.array(numbers((1, 2, 3, 3))[0], order=order)
    x = Value(images)
    out = layer(x)
    out.sum().backward()
    out.data[...] = x.grad[...] = 99
    assert_array_equal(x.data, images)


def test_the_first_of_tied_pixels_gets_the_gradient():
    x = Value([[[0, 3, 1, 1], [3, 3, 1, 1]]])
    mg.max_pool2d(x, 2).sum().backward()
    assert x.grad.tolist() == [[[0, 1, 1, 0], [0, 0, 0, 0]]]


def test_max_pooling_hides_no_nan_and_never_picks_its_padding():
    x = Value([[[np.nan, 1], [2, 3]]])
    (mg.max_pool2d(x, 2) ** 2).sum().backward()
    assert np.isnan(x.grad).any()
    assert mg.max_pool2d([[[-5]]], 2, padding=1).tolist() == [[[-5]]]


def conv_net(dtype=None):
    nn.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(1, 2, 3, padding=1, dtype=dtype), nn.BatchNorm2d(2, dtype=dtype), nn.Tanh(),
        nn.MaxPool2d(2), nn.Conv2d(2, 2, 2, stride=2, padding=1, dtype=dtype),
        nn.AvgPool2d(2, 1, 1), nn.Flatten(), nn.LayerNorm(18, dtype=dtype),
        nn.Linear(18, 3, dtype=dtype), nn.BatchNorm1d(3, dtype=dtype),
    )  # fmt: skip
    nn.manual_seed(None)
    return model


def test_a_gradient_penalty_trains_through_convolution_and_the_norms():
    model, (images,) = conv_net(), numbers((4, 1, 4, 4))

    def penalty():
        slopes = mg.grad(lambda x: mg.cross_entropy(model(x), [0, 1, 2, 0]))(Value(images))
        return (slopes**2).sum()

    penalty().backward()
    for name, p in model.named_parameters():
        start, (direction,) = p.data.copy(), numbers(p.shape)
        heights = []
        for step in (1e-6, -1e-6, 0):
            p.data = start + step * direction
            heights.append(penalty().item())
        expected = (heights[0] - heights[1]) / 2e-6
        assert_allclose(np.vdot(p.grad, direction), expected, 1e-5, 1e-7, err_msg=name)
    assert np.abs(model[0].weight.grad).max() > 1e-3


def test_a_float32_model_stays_float32_on_float64_arrays():
    model = nn.Sequential(nn.AvgPool2d(1), nn.Dropout(rng=0), *conv_net("float32"), nn.Dropout())
    for mode in (True, False):
        out = model.train(mode)(numbers((4, 1, 4, 4))[0])
        loss = nn.CrossEntropyLoss(np.ones(3), label_smoothing=0.1)(out, np.array([0.0, 1, 2, 0]))
        loss.backward()
        assert loss.dtype == np.float32
        assert {x.dtype.name for x in model.state_dict().values()} == {"float32"}


def test_float32_attention_stays_float32_under_a_float64_mask():
    x = nn.Embedding(5, 4, 0, dtype="float32")([[0, 1], [2, 3]])
    attention = nn.MultiheadAttention(4, 2, dropout=0.5, dtype="float32")
    results = attention(x, x, np.ones((2, 2, 4)), attn_mask=np.zeros((2, 2)), is_causal=True)
    assert [r.dtype for r in results] == [np.float32, np.float32]


def test_norms_are_accurate_far_from_zero_and_finite_on_equal_entries():
    x = Value(np.float32([[10_001, 10_003], [7, 7]]))
    out = mg.layer_norm(x, 2)
    out.backward([[1, 0], [1, 0]])
    assert_allclose(out.data, [[-1, 1], [0, 0]], atol=1e-4)
    assert np.isfinite(x.grad).all()


def test_float32_batch_norm_is_accurate_on_a_long_batch():
    x = np.random.default_rng(0).normal(100, 1, (500_000, 2)).astype(np.float32)
    out = mg.batch_norm(x, training=True).astype(float)
    assert_allclose([out.mean(0), out.std(0)], [[0, 0], [1, 1]], atol=1e-3)


def test_running_statistics_hold_no_graph_and_survive_a_refused_batch():
    norm = nn.BatchNorm1d(1)
    norm(Value([[1], [5]]))
    with pytest.raises(ValueError, match=r"more than one value.*eval"):
        norm([[100]])
    assert_allclose([b.item() for b in norm.buffers()], [0.3, 0.9 + 0.1 * 8, 1])
    assert not any(b.requires_grad for b in norm.buffers())
    copy = pickle.loads(pickle.dumps(norm)).eval()
    assert_allclose(copy([[100]]).data, [[99.7 / np.sqrt(1.7 + 1e-5)]])


def test_dropout_drops_its_share_and_passes_the_gradient_through_the_rest():
    layer, x = nn.Dropout(0.25, rng=0), Value(np.full(20_000, 3.0))
    out = layer(x)
    out.sum().backward()
    assert set(out.data) == {0, 4}
    assert np.mean(out.data == 0) == pytest.approx(0.25, abs=0.01)
    assert_allclose(x.grad, out.data / 3)
    assert_array_equal(nn.Dropout(0.25, rng=0)(x).data, out.data)
    assert not np.array_equal(layer(x).data, out.data)
    assert layer.eval()(x) is x


def test_attention_drops_weights_only_in_training():
    attention, (x,) = nn.MultiheadAttention(4, 1, dropout=0.5, rng=0), numbers((6, 4))
    dropped, whole = attention(x, x, x)[1].data, attention.eval()(x, x, x)[1].data
    assert set(np.round(dropped / whole, 9).ravel()) == {0, 2}


def test_causal_attention_never_looks_ahead():
    attention, (x,) = nn.MultiheadAttention(4, 2, rng=0), numbers((5, 4))
    slopes = mg.jacobian(lambda x: attention(x, x, x, is_causal=True)[0])(x)
    assert_array_equal(np.abs(slopes).sum((1, 3)) > 0, np.tri(5, dtype=bool))


def test_a_query_that_may_see_nothing_gives_zeros():
    q, k, v = map(Value, numbers((2, 3), (2, 3), (2, 3)))
    out = mg.scaled_dot_product_attention(q * 1e4, k, v, [[False, False], [False, True]])
    out.sum().backward()
    assert_array_equal(out.data, [[0, 0, 0], v.data[1]])
    assert not q.grad.any()


def test_a_boolean_mask_is_no_fault():
    attention, (x,) = nn.MultiheadAttention(4, 2, rng=0), numbers((3, 4))
    out, _ = attention(x, x, x, key_padding_mask=[False, False, True], is_causal=True)
    assert first_fault(Record(out.sum(), every_op=True)) is None


def test_a_compiled_step_trains_as_the_eager_one():
    class Reader(nn.Module):
        def __init__(self):
            self.images = nn.Sequential(nn.Dropout(0.2, rng=1), *conv_net(), nn.Dropout(rng=2))
            self.words = nn.Embedding(5, 3, padding_idx=0, rng=3)
            self.attention = nn.MultiheadAttention(3, 1, 0.2, batch_first=True, rng=4)

        def forward(self, images, tokens, labels):
            query, words = self.images(images)[:, None], self.words(tokens)
            scores = self.attention(query, words, words, key_padding_mask=tokens == 0)[0]
            return mg.cross_entropy(scores[:, 0], labels)

    eager, compiled, rng = Reader(), Reader(), np.random.default_rng(0)
    optimizer = mg.optim.SGD(eager.parameters(), lr=0.1)
    step = mg.jit(compiled, optimizer=mg.optim.SGD(compiled.parameters(), lr=0.1))
    for _ in range(4):
        batch = rng.normal(size=(4, 1, 4, 4)), rng.integers(5, size=(4, 3)), rng.integers(3, size=4)
        optimizer.zero_grad()
        eager(*batch).backward()
        optimizer.step()
        step(*batch)
    for name, expected in eager.state_dict().items():
        assert_allclose(compiled.state_dict()[name], expected, atol=1e-10, err_msg=name)
    with pytest.raises(ValueError, match="class labels"):
        step(*batch[:2], batch[2] - 3)
    with pytest.raises(ValueError, match="embedding indices"):
        step(batch[0], batch[1] - 5, batch[2])


def blank(*shape):
    return Value(np.ones(shape))


def attend(*shapes, **masks):
    return nn.MultiheadAttention(4, 2)(*(blank(*shape) for shape in shapes), **masks)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Conv2d(3, 4, 3)(blank(2, 8, 8, 3)[..., :3, :]), "takes 3 channels, but got 8"),
        (lambda: nn.Conv2d(1, 4, 3)(blank(2, 64)), r"height, width\), but got \(2, 64\)"),
        (lambda: nn.Conv2d(1, 4, 3, dilation=2)(blank(1, 4, 9)), "5 × 5 does not fit .* 4 × 9"),
        (lambda: nn.Conv2d(1, 4, 0), "kernel_size"),
        (lambda: nn.Conv2d(1, 4, 3, stride=1.5), "stride"),
        (lambda: nn.Conv2d(1, 4, 3, padding=-1), "padding"),
        (lambda: nn.Conv2d(1, 4, 3, padding="full"), "'same', 'valid'"),
        (lambda: nn.Conv2d(1, 4, 3, 2, "same"), "stride of 1"),
        (lambda: nn.Conv2d(3, 4, 3, groups=2), "2 groups"),
        (lambda: mg.conv2d(blank(1, 3, 3), blank(2, 2)), "weight has shape"),
        (lambda: mg.conv2d(blank(1, 3, 3), blank(2, 1, 2, 2), blank(1)), r"bias of shape \(1,\)"),
        (lambda: nn.MaxPool2d(2, padding=2), "more than half"),
        (lambda: nn.AvgPool2d(4)(blank(1, 3, 3)), "does not fit"),
        (lambda: nn.Flatten(2, 1)(blank(2, 2, 2)), "comes after"),
        (lambda: nn.LayerNorm(4)(blank(4, 1)), r"end in \(4,\), but got \(4, 1\)"),
        (lambda: mg.layer_norm(blank(3, 3), 3, blank(3, 1)), r"weight has shape \(3, 1\)"),
        (lambda: nn.BatchNorm1d(4)(blank(5, 1)), r"\(batch, 4\).*got \(5, 1\)"),
        (lambda: nn.BatchNorm2d(4)(blank(4, 4, 4)), r"\(batch, 4, height, width\)"),
        (lambda: nn.BatchNorm1d(4, momentum=2), "momentum"),
        (lambda: mg.batch_norm(blank(2, 2)), "running_mean and running_var, or training"),
        (lambda: mg.batch_norm(blank(2, 1), [0], [1], training=True), "use nn.BatchNorm1d"),
        (lambda: nn.Embedding(3, 2)([0, 3]), "0 to 2, but got 3"),
        (lambda: nn.Embedding(3, 2)([-1]), "but got -1"),
        (lambda: nn.Embedding(3, 2)(mg.constant([0.5])), "but got 0.5"),
        (lambda: nn.Embedding(3, 2, padding_idx=3), "padding_idx 3"),
        (lambda: nn.Dropout(50), "between 0 and 1"),
        (lambda: nn.MultiheadAttention(5, 2), "does not divide"),
        (lambda: attend((3, 5), (3, 5), (3, 5)), r"but got \(3, 5\)"),
        (lambda: attend((3, 2, 4), (3, 1, 4), (3, 1, 4)), "only the query may differ"),
        (lambda: attend((3, 4), (3, 4), (2, 4)), "only the query may differ"),
        (lambda: attend(*[(3, 4)] * 3, attn_mask=np.zeros(3)), r"attn_mask has shape \(3, 3\)"),
        (lambda: attend(*[(3, 2, 4)] * 3, key_padding_mask=np.zeros((3, 2))), r"shape \(2, 3\)"),
        (lambda: mg.scaled_dot_product_attention(blank(2, 3), blank(2, 4), blank(2, 4)), "query"),
        (lambda: mg.scaled_dot_product_attention(*[blank(2, 3)] * 3, blank(5, 2, 2)), "not fit"),
    ],
)
def test_bad_shapes_and_settings_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_wrong_kinds_of_input_are_named():
    with pytest.raises(TypeError, match="booleans, or floats"):
        attend(*[(2, 4)] * 3, attn_mask=[[0, 1], [0, 0]])
    with pytest.raises(TypeError, match="whole numbers"):
        nn.Embedding(3, 2)(["a"])
    with pytest.raises(TypeError, match="Generator"):
        mg.dropout(blank(2), rng=0)
