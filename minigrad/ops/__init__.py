"""Every op, one small file per family. Nothing here knows of `Value`."""

from minigrad.ops import linalg
from minigrad.ops.activations import (
    elu,
    gelu,
    leaky_relu,
    log_softmax,
    logaddexp,
    logsumexp,
    relu,
    sigmoid,
    silu,
    softmax,
    softplus,
)
from minigrad.ops.arithmetic import (
    add,
    divide,
    floor_divide,
    mod,
    multiply,
    negative,
    power,
    reciprocal,
    square,
    subtract,
)
from minigrad.ops.attention import scaled_dot_product_attention
from minigrad.ops.classification import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    hinge_loss,
    nll_loss,
)
from minigrad.ops.contraction import einsum
from minigrad.ops.convolution import conv2d
from minigrad.ops.curves import convolve, correlate, gradient, interp, linspace, polyval, trapezoid
from minigrad.ops.exponentials import exp, exp2, expm1, log, log1p, log2, log10, sqrt
from minigrad.ops.factors import cumprod, prod
from minigrad.ops.indexing import (
    diag,
    diagonal,
    index_add,
    index_set,
    pad,
    repeat,
    take,
    take_along_axis,
    tril,
    triu,
)
from minigrad.ops.joining import column_stack, concatenate, hstack, split, stack, vstack
from minigrad.ops.logic import (
    all,
    allclose,
    any,
    array_equal,
    equal,
    full_like,
    greater,
    greater_equal,
    isclose,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    nan_to_num,
    not_equal,
    ones_like,
    select,
    where,
    zeros_like,
)
from minigrad.ops.lookup import embedding
from minigrad.ops.losses import huber_loss, l1_loss, mse_loss
from minigrad.ops.noise import dropout, normal
from minigrad.ops.normalization import batch_norm, layer_norm
from minigrad.ops.piecewise import abs, ceil, clip, floor, hypot, maximum, minimum, round, sign
from minigrad.ops.pooling import avg_pool2d, max_pool2d
from minigrad.ops.products import (
    cross,
    dot,
    inner,
    kron,
    linear,
    matmul,
    outer,
    tensordot,
    trace,
    vdot,
    vecdot,
)
from minigrad.ops.reductions import (
    argmax,
    argmin,
    argsort,
    cumsum,
    diff,
    max,
    mean,
    min,
    sort,
    std,
    var,
)
from minigrad.ops.shapes import (
    astype,
    atleast_1d,
    atleast_2d,
    broadcast_to,
    expand_dims,
    flip,
    identity,
    matrix_transpose,
    moveaxis,
    ravel,
    reshape,
    roll,
    squeeze,
    stop_gradient,
    sum,
    swapaxes,
    tile,
    transpose,
)
from minigrad.ops.special import digamma, erf, erfc, gammaln, logit, ndtr, xlogy
from minigrad.ops.statistics import (
    average,
    corrcoef,
    cov,
    median,
    nanmean,
    nansum,
    percentile,
    ptp,
    quantile,
)
from minigrad.ops.trigonometry import (
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    cos,
    cosh,
    deg2rad,
    rad2deg,
    sin,
    sinh,
    tan,
    tanh,
)

# fmt: off
__all__ = [
    "linalg",
    "add", "subtract", "multiply", "divide", "negative", "power", "square", "reciprocal",
    "floor_divide", "mod",
    "exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "sqrt",
    "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh", "arcsinh",
    "arccosh", "arctanh", "deg2rad", "rad2deg",
    "erf", "erfc", "ndtr", "logit", "gammaln", "digamma", "xlogy",
    "abs", "sign", "floor", "ceil", "round", "maximum", "minimum", "clip", "hypot",
    "sigmoid", "relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "softmax", "log_softmax",
    "logsumexp", "logaddexp",
    "where", "less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "logical_and",
    "logical_or", "logical_xor", "logical_not", "isnan", "isinf", "isfinite", "isclose", "allclose",
    "array_equal", "any", "all", "zeros_like", "ones_like", "full_like", "select", "nan_to_num",
    "identity", "stop_gradient", "astype", "reshape", "ravel", "transpose", "matrix_transpose",
    "swapaxes", "moveaxis", "squeeze", "expand_dims", "atleast_1d", "atleast_2d", "broadcast_to",
    "flip", "roll", "tile", "sum",
    "mean", "max", "min", "var", "std", "cumsum", "diff", "sort", "argsort", "argmax", "argmin",
    "prod", "cumprod",
    "average", "nansum", "nanmean", "ptp", "median", "quantile", "percentile", "cov", "corrcoef",
    "linspace", "polyval", "interp", "trapezoid", "gradient", "convolve", "correlate",
    "index_set", "index_add", "take", "take_along_axis", "repeat", "pad", "diag", "diagonal",
    "tril", "triu",
    "concatenate", "stack", "hstack", "vstack", "column_stack", "split",
    "matmul", "linear", "dot", "inner", "outer", "tensordot", "trace", "vdot", "vecdot", "cross",
    "kron",
    "einsum",
    "mse_loss", "l1_loss", "huber_loss", "hinge_loss", "cross_entropy",
    "nll_loss", "binary_cross_entropy", "binary_cross_entropy_with_logits",
    "conv2d", "max_pool2d", "avg_pool2d", "embedding", "layer_norm", "batch_norm", "dropout",
    "normal", "scaled_dot_product_attention",
]
# fmt: on
