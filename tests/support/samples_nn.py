"""Sample inputs for the ops of layers and losses, each beside its definition in plain loops."""

import numpy as np
import scipy.special as special
from sample import Sample, numbers

import minigrad as mg
from minigrad.ops.indexing import _whole_numbers
from minigrad.ops.noise import _standard_normal, shared
from minigrad.ops.windows import unfold

SAMPLES = []


def add(name, function, reference, *inputs):
    for arrays in inputs:
        count = sum(sample.name.startswith(f"{name}-") for sample in SAMPLES)
        SAMPLES.append(Sample(f"{name}-{count + 1}", function, arrays, reference))


def both(function, reference, *inputs, **settings):
    add(
        function.__name__,
        lambda *xs: function(*xs, **settings),
        lambda *xs: reference(*xs, **settings),
        *inputs,
    )


# Convolution and pooling


def slide(visit, x, size, stride, padding, dilation, fill=0.0):
    """Call `visit` on each window of (..., channels, height, width), one at a time."""
    (kh, kw), (sh, sw), (dh, dw) = (np.broadcast_to(n, 2) for n in (size, stride, dilation))
    height, width = dh * (kh - 1) + 1, dw * (kw - 1) + 1
    if padding == "same":
        border = [((n - 1) // 2, n // 2) for n in (height, width)]
    else:
        border = [(n, n) for n in np.broadcast_to(padding, 2)]
    x = np.pad(x, [(0, 0)] * (x.ndim - 2) + border, constant_values=fill)
    rows = [
        [
            visit(x[..., i : i + height : dh, j : j + width : dw])
            for j in range(0, x.shape[-1] - width + 1, sw)
        ]
        for i in range(0, x.shape[-2] - height + 1, sh)
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def conv2d(x, weight, bias=0, stride=1, padding=0, dilation=1, groups=1):
    def visit(patch):
        shares = zip(np.split(patch, groups, -3), np.split(weight, groups), strict=True)
        return np.concatenate([np.einsum("...chw,ochw->...o", *s) for s in shares], -1) + bias

    return slide(visit, x, weight.shape[2:], stride, padding, dilation)


def max_pool2d(x, kernel_size, stride=None, padding=0, dilation=1):
    window = kernel_size, stride or kernel_size, padding, dilation
    return slide(lambda patch: patch.max((-2, -1)), x, *window, fill=-np.inf)


def avg_pool2d(x, kernel_size, stride=None, padding=0):
    window = kernel_size, stride or kernel_size, padding, 1
    return slide(lambda patch: patch.mean((-2, -1)), x, *window)


CONVOLVED = numbers((2, 2, 4, 5), (3, 2, 2, 3), (3,))
both(mg.conv2d, conv2d, CONVOLVED, numbers((2, 3, 3), (1, 2, 2, 2)))
both(mg.conv2d, conv2d, numbers((0, 1, 3, 3), (2, 1, 2, 2), (2,)))
both(mg.conv2d, conv2d, CONVOLVED, stride=(2, 3), padding=1)
both(mg.conv2d, conv2d, CONVOLVED, padding="same", dilation=(3, 2))
both(mg.conv2d, conv2d, numbers((1, 2, 2, 2), (2, 2, 1, 1)), padding=(0, 1))
both(mg.conv2d, conv2d, numbers((1, 4, 3, 3), (2, 2, 2, 2), (2,)), groups=2)
both(mg.conv2d, conv2d, numbers((2, 3, 3, 3), (3, 1, 2, 2)), groups=3, padding=1)
both(mg.conv2d, conv2d, numbers((2, 4, 4, 3), (6, 2, 2, 1), (6,)), groups=2, stride=2, dilation=2)

IMAGES = numbers((2, 2, 4, 5))
for pool, reference in [(mg.max_pool2d, max_pool2d), (mg.avg_pool2d, avg_pool2d)]:
    both(pool, reference, IMAGES, numbers((1, 2, 4)), numbers((0, 1, 2, 2)), kernel_size=2)
    both(pool, reference, IMAGES, kernel_size=(3, 2), stride=(2, 1), padding=1)
both(mg.avg_pool2d, avg_pool2d, IMAGES, kernel_size=(4, 5))
both(mg.max_pool2d, max_pool2d, IMAGES, kernel_size=2, dilation=2)
add(  # `unfold` serves only second derivatives, as the rule of pooling's own rule
    "unfold",
    lambda x: unfold(x, (2, 1), (1, 2), ((0, 0), (0, 0)), (1, 1)),
    lambda x: np.stack([x[:, :, :-1, ::2], x[:, :, 1:, ::2]]),
    IMAGES,
)

# Normalisation


def standardized(x, axis):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)


add(
    "layer_norm",
    lambda x, w, b: mg.layer_norm(x, 4, w, b),
    lambda x, w, b: standardized(x, -1) * w + b,
    *(numbers(shape, (4,), (4,)) for shape in [(4,), (2, 3, 4), (0, 4)]),
)
add(
    "layer_norm",
    lambda x: mg.layer_norm(x, (3, 2)),
    lambda x: standardized(x, (1, 2)),
    numbers((2, 3, 2)),
)
add(
    "batch_norm",
    lambda x: mg.batch_norm(x, training=True),
    lambda x: standardized(x, 0),
    numbers((5, 3)),
)
add(
    "batch_norm",
    lambda x, w, b: mg.batch_norm(x, weight=w, bias=b, training=True),
    lambda x, w, b: standardized(x, (0, 2, 3)) * w[:, None, None] + b[:, None, None],
    numbers((2, 3, 2, 2), (3,), (3,)),
)
add(
    "batch_norm",
    mg.batch_norm,
    lambda x, mean, var: (x - mean[:, None]) / np.sqrt(var[:, None] + 1e-5),
    numbers((2, 3, 2), (3,), (3,), low=0.5),
)

# Embedding, dropout and attention

TOKENS = np.array([[2, 0, 2], [1, 2, 0]])
add("embedding", lambda w: mg.embedding(TOKENS, w), lambda w: w[TOKENS], numbers((4, 3)))
add("embedding", lambda w: mg.embedding(1.0, w, padding_idx=-1), lambda w: w[1], numbers((4, 3)))
add(
    "embedding",
    lambda w: mg.embedding(mg.argmax(w, 0), w),
    lambda w: w[w.argmax(0)],
    numbers((4, 3)),
)
add(  # a Value of whole floats as an index
    "take",
    lambda x: mg.take(x, _whole_numbers(mg.stop_gradient(x * 0 + 2), False)),
    lambda x: x[[2, 2, 2]],
    numbers((3,)),
)
# Only at these two rates is the result the same on every call. test_layers.py has the others.
add("dropout", lambda x: mg.dropout(x, 1e-12), lambda x: x / (1 - 1e-12), numbers((2, 3)))
add("dropout", lambda x: mg.dropout(x, 1) + x, lambda x: x, numbers(()), numbers((0, 2)))
add("normal", lambda x: mg.normal(x, 0, (2, 3)), lambda x: x + np.zeros((2, 3)), numbers((3,)))
add("normal", lambda x: x + 0 * _standard_normal(x, shared()), lambda x: x, numbers((2,)))


def attention(q, k, v, attn_mask=0.0, is_causal=False, scale=None):
    scores = np.einsum("...le,...se->...ls", q, k) * (scale or q.shape[-1] ** -0.5)
    if np.asarray(attn_mask).dtype == bool:
        attn_mask = np.where(attn_mask, 0, -np.inf)
    later = np.arange(k.shape[-2]) > np.arange(q.shape[-2])[:, None]
    return special.softmax(np.where(later & is_causal, -np.inf, scores + attn_mask), -1) @ v


attend = mg.scaled_dot_product_attention
ATTENDED = numbers((2, 3, 2), (2, 4, 2), (2, 4, 3))
both(attend, attention, ATTENDED, numbers((2, 1, 3, 2), (2, 2, 2), (2, 1)))
both(attend, attention, numbers((3, 2), (4, 2), (4, 1), (3, 4)), scale=0.3)
both(attend, attention, ATTENDED, numbers((0, 2, 2), (0, 2, 2), (0, 2, 2)), is_causal=True)
both(attend, attention, ATTENDED, attn_mask=np.array([True, False, True, True]))


def attend_with_offsets(q, k, v):
    return attend(q, k, v, np.where(k[0, :, 0] > 0, 0.5, -1.0))


both(
    attend_with_offsets,
    lambda q, k, v: attention(q, k, v, np.where(k[0, :, 0] > 0, 0.5, -1.0)),
    ATTENDED,
)

# Losses

REDUCE = {"mean": np.mean, "sum": np.sum, "none": np.asarray}
PAIRS = numbers((), ()), numbers((3, 2), (3, 2))
LABELS, SIGNS, WEIGHTS = np.array([2, 0, 2, 1]), [1, -1, -1, 1], [0.5, 1.0, 2.0]


def surprises(logits):
    return -special.log_softmax(logits, 1)[np.arange(4), LABELS]


def binary(x, t, pos_weight=1):
    return -pos_weight * t * special.log_expit(x) - (1 - t) * special.log_expit(-x)


def add_loss(name, function, each, *inputs):
    for how, reduce in REDUCE.items():
        add(
            name,
            lambda *xs, how=how: function(*xs, reduction=how),
            lambda *xs, reduce=reduce: reduce(each(*xs)),
            *inputs,
        )


add_loss("l1_loss", mg.l1_loss, lambda x, y: abs(x - y), *PAIRS)
add_loss(
    "huber_loss",
    lambda x, y, **how: mg.huber_loss(x, y, delta=1.5, **how),
    lambda x, y: special.huber(1.5, x - y),
    *PAIRS,
)
add_loss(
    "hinge_loss",
    lambda x, **how: mg.hinge_loss(x, SIGNS, **how),
    lambda x: np.maximum(0, 1 - x * SIGNS),
    numbers((4,)),
)
add_loss(
    "cross_entropy", lambda x, **how: mg.cross_entropy(x, LABELS, **how), surprises, numbers((4, 3))
)
add(
    "cross_entropy",
    lambda x: mg.cross_entropy(x, mg.argmin(x, 1)),
    lambda x: -special.log_softmax(x, 1).min(1).mean(),
    numbers((4, 3)),
)
add(
    "cross_entropy",
    lambda x: mg.cross_entropy(x, 1),
    lambda x: -special.log_softmax(x)[1],
    numbers((3,)),
)
add(
    "cross_entropy",
    lambda x: mg.cross_entropy(x, LABELS, WEIGHTS, ignore_index=0),
    lambda x: np.average(surprises(x), weights=[2, 0, 2, 1]),
    numbers((4, 3)),
)
add(
    "cross_entropy",
    lambda x, t: mg.cross_entropy(x, mg.softmax(t, 1), label_smoothing=0.3),
    lambda x, t: -np.mean(((0.7 * special.softmax(t, 1) + 0.1) * special.log_softmax(x, 1)).sum(1)),
    numbers((2, 3, 2), (2, 3, 2)),
)
add_loss(
    "binary_cross_entropy_with_logits",
    lambda x, t, **how: mg.binary_cross_entropy_with_logits(x, mg.sigmoid(t), **how),
    lambda x, t: binary(x, special.expit(t)),
    *PAIRS,
)
add(
    "binary_cross_entropy_with_logits",
    lambda x: mg.binary_cross_entropy_with_logits(x, [[0, 1, 1]], WEIGHTS, pos_weight=3),
    lambda x: np.mean(binary(x, np.array([0, 1, 1]), 3) * WEIGHTS),
    numbers((1, 3)),
)
add_loss(
    "binary_cross_entropy",
    mg.binary_cross_entropy,
    lambda p, t: -t * np.log(p) - (1 - t) * np.log(1 - p),
    numbers((), (), low=0.1, high=0.9),
    numbers((3, 2), (3, 2), low=0.1, high=0.9),
)
add_loss(
    "nll_loss",
    lambda x, **how: mg.nll_loss(x, LABELS, **how),
    lambda x: -x[np.arange(4), LABELS],
    numbers((4, 3)),
)
add(
    "nll_loss",
    lambda x, w: mg.nll_loss(x, LABELS[None], w, ignore_index=0),
    lambda x, w: np.average(-x[0, LABELS, np.arange(4)], weights=w[LABELS] * (LABELS != 0)),
    numbers((1, 3, 4), (3,), low=0.5),
)
add("nll_loss", lambda x: mg.nll_loss(x, mg.argmax(x)), lambda x: -x.max(), numbers((3,)))
