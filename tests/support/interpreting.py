"""Run a lowered program from its JSON alone, one entry at a time, as its description says."""

import json

import numpy as np
import scipy.special

_TAKE_IN = {"sum": np.add, "max": np.maximum, "min": np.minimum}


def interpreted(program, inputs):
    """Its outputs, and whether they are valid."""
    program = json.loads(json.dumps(program.as_json(), allow_nan=False))
    memory = [np.full(b["size"], 77, b["dtype"]) for b in program["buffers"]]
    for array, buffer in zip(memory, program["buffers"], strict=True):
        if buffer["data"] is not None:
            array[:] = [float(x) if type(x) is str else x for x in buffer["data"]]
    for view, x in zip(program["inputs"], inputs, strict=True):
        memory[view["buffer"]][:] = np.ravel(x)
    with np.errstate(all="ignore"):
        for instruction in program["instructions"]:
            _run(memory, **instruction)
    outputs = [_read(memory, view) for view in program["outputs"]]
    return outputs, bool(_read(memory, program["valid"]))


def _places(view):
    steps = [i * s for i, s in zip(np.indices(view["shape"]), view["strides"], strict=True)]
    return sum(steps, np.full(view["shape"], view["offset"]))


def _read(memory, view, further=0):
    return memory[view["buffer"]][_places(view) + further]


def _run(memory, name, out, args):
    assert name == "matmul" or all(x["shape"] == out["shape"] for x in args)
    target, places = memory[out["buffer"]], _places(out)
    values = [_read(memory, x) for x in args]
    if name in _TAKE_IN:
        _TAKE_IN[name].at(target, places, values[0])
    elif name == "scatter":
        np.add.at(target, places + values[1], values[0])
    elif name == "put":
        target[places + values[1]] = values[0]
    elif name == "gather":
        target[places] = _read(memory, args[0], values[1])
    elif name == "copy":
        target[places] = values[0]
    else:
        target[places] = (getattr(np, name, None) or getattr(scipy.special, name))(*values)
