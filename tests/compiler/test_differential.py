"""Two copies of a program go through the same calls and changes. Only one is compiled.

Each case is a piece of source, so that each copy has globals and classes of its own.
"""

# ruff: noqa: E501

import random
import warnings

import numpy as np
import pytest
from compiling import assert_same

import minigrad as mg

PRELUDE = """
import abc, argparse, collections, dataclasses, enum, functools, itertools, math, operator
import pathlib, random, sys, time, types, typing
from unittest import mock
import numpy as np
import minigrad as mg
from minigrad import Value, nn, optim

S = 1.0
args = ()

class Plain:
    gain = 1.0
    def __init__(self): self.a, self.log = 1.0, sys.stderr
    def scaled(self, x): return x * self.a
    def report(self): print(self.a, file=self.log)
    @property
    def twice(self): return 2 * self.a
    @staticmethod
    def from_global(): return S
    @classmethod
    def from_class(cls): return cls.gain
    @functools.cached_property
    def cached(self): return np.ones(2)

@dataclasses.dataclass
class Config:
    a: float = 1.0
    sizes: list = dataclasses.field(default_factory=lambda: [1, 2])
    folder: pathlib.Path = pathlib.Path("runs")

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Linear(2, 2, rng=np.random.default_rng(0))]
        self.a, self.cfg, self.opts, self.act = 1.0, Config(), {"a": 1.0}, "tanh"
    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return mg.tanh(x) * self.a * self.cfg.a * self.opts["a"]

it, cfg, net = Plain(), Config(), Net()
"""

# name: (set-up, what the function of x returns, a change that uses the new number k)
COMPILED = {
    "global": ("", "x * S", "S = k"),
    "type of a number": ("S = 1", "x.astype(int) * S", "S = 1.0 if S is 1 else 1"),
    "shadowed builtin": ("", "abs(x)", "abs = lambda x, k=k: x * k"),
    "closure": (
        "def make():\n s = 1\n def put(k):\n  nonlocal s; s = k\n return lambda: s, put\n"
        "get, put = make()", "x * get()", "put(k)",
    ),
    "default": ("def g(x, s=1): return x * s", "g(x)", "g.__defaults__ = (k,)"),
    "keyword default": ("def g(x, *, s=1): return x * s", "g(x)", "g.__kwdefaults__['s'] = k"),
    "function attribute": ("def g(): return g.s\ng.s = 1", "x * g()", "g.s = k"),
    "reloaded code": ("def g(): return 1", "x * g()", "g.__code__ = eval(f'lambda: {k}').__code__"),
    "partial": ("p = functools.partial(mg.clip, max=1)", "p(x)", "p.keywords['max'] = -k"),
    "method": ("", "it.scaled(x)", "it.a = k"),
    "bound method": ("g = it.scaled", "g(x)", "vars(it)['a'] = k"),
    "replaced method": ("", "it.scaled(x)", "Plain.scaled = lambda self, x, k=k: x + k"),
    "shadowed method": ("", "it.scaled(x)", "it.scaled = lambda x, k=k: x + k"),
    "property": ("", "x * it.twice", "it.a = k"),
    "static method": ("", "x * it.from_global()", "S = k"),
    "class method": ("class C:\n g = 1\n @classmethod\n def m(c): return c.g", "x * C.m()", "C.g = k"),
    "class attribute": ("", "x * it.gain", "Plain.gain = k"),
    "shadowed class attribute": ("", "x * it.gain", "it.gain = k"),
    "changed class": ("", "x * it.gain", "it.__class__ = type('Other', (Plain,), {'gain': k})"),
    "cached property": ("", "x * it.cached", "it.cached.fill(k)"),
    "slot": ("class C: __slots__ = ('a',)\nc = C(); c.a = 1", "x * c.a", "c.a = k"),
    "super": ("class C(Plain):\n def scaled(s, x): return -super().scaled(x)\nc = C()",
              "c.scaled(x)", "c.a = k"),
    "abstract base": ("class C(abc.ABC):\n def __call__(s): return s.a\nc = C(); c.a = 1",
                      "x * c()", "c.a = k"),
    "operator": ("class C:\n def __neg__(s): return S\nc = C()", "x * -c", "S = k"),
    "__getattr__": ("class C(dict):\n def __getattr__(s, n): return s[n]\nc = C(a=1)",
                    "x * c.a", "c['a'] = k"),
    "dataclass": ("", "x * cfg.a * cfg.sizes[-1]", "cfg.sizes.append(k)"),
    "dataclass argument": ("args = (cfg,)", "x * args[0].a", "cfg.a = k"),
    "equal dataclasses": ("other = Config()", "x * (cfg == other)", "cfg.a = 3 - cfg.a"),
    "getattr": ("", "x * getattr(cfg, 'b', 1)", "cfg.b = k"),
    "deleted attribute": ("cfg.b = 5", "x * getattr(cfg, 'b', 1)", "vars(cfg).pop('b', 0)"),
    "vars": ("ns = argparse.Namespace(max=1)", "mg.clip(x, **vars(ns))", "ns.max = -k"),
    "asdict": ("", "x * dataclasses.asdict(cfg)['a']", "cfg.a = k"),
    "attrgetter": ("ns = types.SimpleNamespace(a=1)", "x * operator.attrgetter('a')(ns)", "ns.a = k"),
    "object made inside": ("class Prior:\n def __init__(s, c): s.precision = 1 / c.a",
                           "x * Prior(cfg).precision", "cfg.a = k"),
    "slider": ("class Slider:\n _v = 1\n value = property(lambda s: s._v)\nslider = Slider()",
               "x * slider.value", "slider._v = k"),
    "named tuple": ("P = collections.namedtuple('P', 'a'); p = P([1])", "x * P(*p).a[0]", "p.a[0] = k"),
    "enum": ("E = enum.Enum('E', 'A B'); e = E.A", "x * e.value * (e is E.A)", "e = E(3 - e.value)"),
    "nested containers": ("d = {'a': [(it,)]}", "x * d['a'][0][0].a", "it.a = k"),
    "order of a dict": ("d = dict(a=1, b=2)", "x * [*d.values()][0]", "d[n] = d.pop(n := [*d][0])"),
    "dict's method": ("d = {}; get = d.get", "x * get('a', 1)", "d['a'] = k"),
    "set": ("s = {1}", "x * sum(s)", "s.add(k)"),
    "deque": ("d = collections.deque([1], 2)", "x * d[-1]", "d.append(k)"),
    "defaultdict": ("d = collections.defaultdict(float)", "x * d['a']", "d['a'] = k"),
    "array": ("a = np.ones(2)", "x * np.exp(a).sum()", "a[1] = k"),
    "view of an array": ("a = np.ones(4); b = a[::2]", "x * b", "a[2] = k"),
    "module": ("m = types.ModuleType('m'); m.a = 1", "x * m.a", "m.a = k"),
    "function by name": ("name = 'sin'", "getattr(np, name)(x)", "name = 'cos'"),
    "Value": ("w = Value(1.0)", "x * w", "w.data = k"),
    "frozen": ("w = Value(1.0)", "x * (w if w.requires_grad else 3 * w)", "w.requires_grad ^= True"),
    "rule of a primitive": ("p = mg.primitive(lambda g, y, x: S * g)(lambda x: x)",
                            "mg.grad(lambda x: p(x).sum())(x)", "S = k"),
    "decorated": ("g = mg.no_grad()(np.errstate(all='ignore')(lambda x: x * S))", "g(x)", "S = k"),
    "compiled inside": ("g = mg.jit(lambda x: x * S)", "g(x)", "S = k"),
    "choice of one number": ("", "mg.where(x[0] > 0, x[0], S)", "S = k"),
    "learning rate": ("o = optim.SGD(net.parameters())", "x * o.lr", "o.lr = k"),
    "model's attribute": ("", "net(x)", "net.a = k"),
    "model's __dict__": ("", "net(x)", "net.__dict__.update(a=k)"),
    "model's dataclass": ("", "net(x)", "net.cfg.a = k"),
    "model's dict": ("", "net(x)", "net.opts['a'] = k"),
    "model's layers": ("", "net(x)", "net.layers.append(nn.Linear(2, 2, rng=1))"),
    "model's dtype": ("", "net(x)", "net.astype(np.float32)"),
    "parameters()": ("net.more = []", "net(x) + sum(p.sum() for p in net.parameters())",
                     "net.more.append(Value(k))"),
    "layer's setting": ("n = nn.Sequential(nn.LayerNorm(2))", "n(x)", "n[0].eps = k"),
    "layer's __dict__": ("n = nn.LayerNorm(2)", "n(x)", "vars(n).update(eps=k)"),
    "deleted setting": ("n = nn.Dropout(0.5, rng=0).eval()", "n(x)", "n.training = 0; del n.training"),
    "setting of a loss": ("n = nn.HuberLoss()", "n(x * 9, -x)", "n.delta = k"),
    "mode": ("n = nn.Dropout(0.5, rng=0)", "n(x)", "n.train(not n.training)"),
    "seed": ("r = np.random.default_rng(0)", "mg.normal(x, rng=r)", "r.normal()"),
    "functional_call": ("", "nn.functional_call(net, {'layers.0.bias': x}, x)", "net.a = k"),
    "test of a layer's type": ("", "net(x) * isinstance(net.layers[0], nn.Linear)", "net.a = k"),
    "isinstance of an array": ("", "np.dot(np.eye(2), x) * isinstance(x, np.ndarray) * S", "S = k"),
    "method by name": ("it.which = 'aled'; del it.log", "getattr(it, 'sc' + it.which)(x)", "it.a = k"),
    "dataclass made inside": ("", "x * Config(S).a", "S = k"),
    "replace": ("@dataclasses.dataclass\nclass D:\n def __post_init__(s): s.a = S\nd = D()",
                "x * dataclasses.replace(d).a", "S = k"),
    "alternative constructor": ("class C:\n def __init__(s): s.a = S\n @classmethod\n def new(c): return c()\nc = C()",
                                "x * c.new().a", "S = k"),
    "protocol": ("class C(typing.Protocol): a = 1", "x * C.a", "C.a = k"),
    "cache": ("c = {}", "x * c.setdefault('a', S)", "c['a'] = k"),
}  # fmt: skip

# name: (set-up, result, change, words of the warning)
EAGER = {
    "iterator": ("it.rows = itertools.count()", "x * next(it.rows)", "", "it.rows, an iterator"),
    "generator": ("d = {'train': (i for i in range(99))}", "x * next(d['train'])", "", "iterator"),
    "counter": ("def g():\n global S; S += 1; return S", "x * g()", "", "changes S"),
    "history": ("h = []", "h.append(1) or x * len(h)", "", "changes h"),
    "pop": ("h = list(range(99))", "x * h.pop()", "", "changes h"),
    "class counter": ("class C:\n n = 0\n def m(s): C.n += 1; return C.n\nc = C()", "x * c.m()", "", "C.n"),
    "hidden state": ("def g(x):\n net.a = net.a + x; return net.a", "g(x)", "", "changes net.a"),
    "write into an array": ("a = np.ones(2)", "x * np.add(a, 1, out=a)", "", "changes a"),
    "counter, then a branch": ("h = []", "h.append(1) or (x if x[0] > 0 else x * len(h))", "", "mg.where"),
    "draw": ("r = np.random.default_rng(0)", "x + r.normal()", "", "r, by drawing"),
    "new generator": ("", "x + np.random.default_rng(int(S)).normal()", "S = k", "random numbers"),
    "generator not used": ("", "x if S else np.random.default_rng()", "", "random numbers"),
    "Python's generator": ("r = random.Random(0)", "x + r.random()", "", "random numbers"),
    "mock not used": ("m = mock.MagicMock()", "x if S else m.log(x)", "", "uses m"),
    "clock": ("", "x * (time.time() > 0)", "", "uses time"),
    "file": ("", "x * cfg.folder.exists()", "", "folder"),
    "UserDict": ("d = collections.UserDict(a=1)", "x * d['a']", "d['a'] = k", "UserDict"),
    "lru_cache": ("g = functools.cache(lambda: S)", "x * g()", "S = k; g.cache_clear()", "uses g"),
    "array of objects": ("a = np.array([it])", "x * a[0].a", "it.a = k", "uses a"),
    "abstract type": ("args = (2.0,)", "x * isinstance(args[0], collections.abc.Sized)", "", "tests types"),
    "identity": ("a = np.ones(2); args = (a + 0,)", "x * (args[0] is a)", "args = (a,)", "two names"),
    "float as a key": ("args = (2.0,)", "x * {3.0: 5}.get(args[0], 1)", "args = (3.0,)", "look-up"),
    "predict": ("n = mg.FeedForwardNetwork(2, [2], seed=0)", "n.predict(x)", "", "predict"),
    "state_dict": ("", "x * net.state_dict()['layers.0.bias']", "net.layers[0].bias.data += 1", "state_dict"),
    "zero_grad": ("w = Value(1.0); o = optim.SGD([w])", "o.zero_grad() or x", "", "zero_grad.*optimizer="),
    "math's function": ("", "x * math.exp(x[0])", "", r"math\.exp\(\.\.\.\) needs numbers"),
    "assignment into a dict argument": ("args = ({'w': np.ones(2)},)\ndef g(p): p['w'] = p['w'] * 2; return p['w']",
                                        "x * g(args[0])", "", "its argument"),
    "astype of a model": ("", "net.astype(float)(x)", "net.layers[0].bias.data += 1", "astype"),
    "copy of a Value": ("cfg.a = Value(1.0)", "x * dataclasses.asdict(cfg)['a']", "cfg.a.data = k", "copying"),
    "counter on a compiled function": ("g = mg.jit(abs); g.n = 0", "setattr(g, 'n', g.n + 1) or x * g.n", "", "changes g.n"),
    "isinstance of a Value": ("", "x * isinstance(x, Value)", "", "tests types"),
    "isscalar": ("args = (2.0,)", "x * np.isscalar(args[0])", "", "tests types"),
    "type": ("", "x * (type(x) is np.ndarray)", "", "tests types"),
    "hasattr": ("", "x * hasattr(x, 'detach')", "", "detach"),
    "write into a dict argument": ("args = ({'w': np.ones(2)},)",
                                   "args[0].update(w=args[0]['w'] * 2) or x * args[0]['w']", "", "its argument"),
    "write into an array argument": ("args = (np.ones(2),)", "x * operator.iadd(args[0], 1)", "", "in place"),
    "backward": ("w = Value(1.0)", "(w * x).sum().backward() or w.grad", "", "optimizer="),
    "large array": ("a = np.ones(10**6)", "x * a[:2]", "a[0] = k", "checking a"),
}  # fmt: skip


def run(setup, result, change, compile):
    """The results of a seeded mix of calls and changes, and the function that gave them."""
    namespace = {"__name__": "program"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        exec(f"{PRELUDE}\n{setup}\ndef f(x, *args): return {result}", namespace)
        f, rng, results = compile(namespace["f"]), random.Random(result), []
        for _ in range(4):
            for _ in range(rng.randint(2, 4)):
                x = np.array([rng.uniform(-2, 2), rng.uniform(-2, 2)])
                results.append(f(x, *namespace["args"]))
            namespace["k"] = rng.uniform(1.5, 3)
            exec(change, namespace)
    return results, f


@pytest.mark.filterwarnings("error:jit runs")
@pytest.mark.parametrize("name", COMPILED)
def test_a_program_follows_a_change(name):
    got, compiled = run(*COMPILED[name], mg.jit)
    assert_same(got, run(*COMPILED[name], lambda f: f)[0], 1e-6)
    assert any(program.runs for _, program in compiled._by_age)


@pytest.mark.parametrize("name", EAGER)
def test_what_cannot_be_guarded_runs_eagerly_with_one_warning(name):
    *case, cause = EAGER[name]
    with pytest.warns(UserWarning, match=cause) as caught:
        got, compiled = run(*case, mg.jit)
    assert_same(got, run(*case, lambda f: f)[0])
    with pytest.raises(TypeError) as raised:
        _ = compiled.source
    assert [str(warning.message) for warning in caught] == [str(raised.value)]
