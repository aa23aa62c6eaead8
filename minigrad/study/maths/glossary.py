"""What the signs and words mean that a reader could not be expected to know."""

from collections.abc import Iterable

from minigrad.study.maths.formula import Formula
from minigrad.study.maths.tensors import is_call

_WORDS = {
    "pad": "pad(A, n) puts n rows and columns of zeros around a grid, or cuts them off if n is "
    "negative. Without n, it adds one less than the kernel's size.",
    "dilate": "dilate(A, n) moves a grid's entries n apart, with zeros between them.",
    "conv2d_transposed": "conv2d_transposed(δ, K, X) sends each entry of δ back through its "
    "kernel, to the pixels of X that it came from.",
    "correlate": "correlate(X, δ) adds up the patches of X, each times its entry of δ.",
    "max_pool": "max_pool(X, n) takes the largest entry of each n × n window.",
    "avg_pool": "avg_pool(X, n) takes the mean of each n × n window.",
    "to_largest": "to_largest(δ, X, n) sends each entry of δ to the place of the largest entry in "
    "its n × n window of X. Other places get 0.",
    "at_largest": "at_largest(A, X, n) takes from each n × n window of A the entry at the place "
    "where X is largest.",
    "to_window": "to_window(δ, X, n) shares each entry of δ equally over its n × n window of X.",
    "rows": "rows(A) stacks all the vectors of A as the rows of one matrix.",
    "split_heads": "split_heads(A, n) cuts each vector of A into n pieces, one for each head.",
    "join_heads": "join_heads(A) puts the heads' pieces of each vector side by side again.",
    "masked_softmax": "masked_softmax(S, M) is the softmax of each row of S over the places that M "
    "allows. The others get 0.",
    "one_hot": "one_hot(k, n) has n entries for each label: 1 at place k, and 0 elsewhere.",
    "scatter": "scatter(δ, shape, at[i]) is zeros of that shape, with δ added at index i.",
    "Φ": "Φ is the distribution function of the standard normal distribution.",
}
_SHARED = {
    "channels": "X ⋆ K adds up over the channels of X, for each image and kernel.",
    "images": "X ⋆ δ adds up over the images of the batch, for each channel and kernel.",
    "kernels": "δ ⋆ flip(K) adds up over the kernels, for each image and channel.",
}


def definitions(formulas: Iterable[Formula]) -> list[str]:
    """A sentence for each such sign or word in some formulas."""
    parts = (part for formula in formulas for part in formula.walk())
    return list(dict.fromkeys(sentence for part in parts for sentence in _definitions(part)))


def _definitions(f: Formula) -> list[str]:
    if f.kind == "⋆":
        return _of_star(f)
    if f.kind == "along" and len(f.shape) > 1:
        return ["Lowered numbers on Σ, mean and the like are the axes that it runs along."]
    if f.kind == "repeat" and f.parts[0].shape and f.axes:
        return ["Lowered numbers on repeat are the new axes along which it copies a tensor."]
    if f.kind == "call" and f.name.endswith("′"):
        return [f"{f.name} is the derivative of {f.name[:-1]}."]
    if f.name in _WORDS and f.kind == "call" and (f.name == "Φ" or is_call(f, f.name)):
        return [_WORDS[f.name]]
    return []


def _of_star(f: Formula) -> list[str]:
    sentences = ["A ⋆ B slides the grid B over the grid A, and adds up the products in each place."]
    if f.axes:
        sentences.append("A lowered number on ⋆ is the stride.")
    if f.name == "kernels":
        sentences.append("flip(K) turns each kernel half way round.")
    if (1, 1, *f.parts[0].shape)[-4 if f.name == "images" else -3] > 1:
        sentences.append(_SHARED[f.name])
    return sentences
