"""A small transformer that learns to write two-sentence stories, one character at a time.

The second sentence repeats the names and the gift of the first. To get it right, the model must
look back, and out/transformer_attention.png shows where.

python examples/transformer.py    (needs matplotlib)
"""

import itertools
import sys
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import minigrad as mg
from minigrad import nn

WIDTH, HEADS, BLOCKS = 48, 4, 2
short = "--short" in sys.argv
out = Path("out")
out.mkdir(exist_ok=True)
rng = np.random.default_rng(0)
nn.manual_seed(0)

NAMES = ["Ada", "Boris", "Chen", "Dara", "Emil", "Femi", "Gus", "Hana", "Ivo", "Juno"]
GIFTS = ["kite", "book", "drum", "lamp", "map", "pear", "ring", "sock", "toy", "vase", "wig"]
stories = [
    f"{giver} gave {taker} a {gift}. {taker} thanked {giver} for the {gift}."
    for (giver, taker), gift in itertools.product(itertools.permutations(NAMES, 2), GIFTS)
]
rng.shuffle(stories)
seen, unseen = stories[:700], stories[700:]

alphabet = sorted(set("\n".join(stories)))  # a newline, number 0, starts a story and pads its end
LENGTH = max(map(len, stories)) + 1


def examples(texts):
    """Each text as numbers, and the same shifted by one: what to read, and what to predict."""
    lines = ["\n" + text.ljust(LENGTH, "\n") for text in texts]
    tokens = np.array([[alphabet.index(c) for c in line] for line in lines])
    return tokens[:, :-1], tokens[:, 1:]


class Block(nn.Module):
    def __init__(self, dtype):
        self.norm = nn.LayerNorm(WIDTH, dtype=dtype)
        self.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True, dtype=dtype)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH, dtype=dtype), nn.MLP(WIDTH, [4 * WIDTH, WIDTH], dtype=dtype)
        )

    def look_back(self, x):
        h = self.norm(x)
        return self.attention(h, h, h, is_causal=True, average_attn_weights=False)

    def forward(self, x):
        x = x + self.look_back(x)[0]
        return x + self.mlp(x)


class Transformer(nn.Module):
    def __init__(self, dtype=np.float32):
        self.token = nn.Embedding(len(alphabet), WIDTH, dtype=dtype)
        self.position = nn.Embedding(LENGTH, WIDTH, dtype=dtype)
        self.blocks = nn.Sequential(*(Block(dtype) for _ in range(BLOCKS)))
        self.norm = nn.LayerNorm(WIDTH, dtype=dtype)
        self.head = nn.Linear(WIDTH, len(alphabet), dtype=dtype)

    def embed(self, tokens):
        return self.token(tokens) + self.position(np.arange(tokens.shape[1]))

    def forward(self, tokens):
        """At each position, a score for every character that might come next."""
        return self.head(self.norm(self.blocks(self.embed(tokens))))


@mg.no_grad()
def write(model, count):
    """Draw each character by the model's probabilities, and feed it back in."""
    tokens = np.zeros((count, 1), int)
    for _ in range(LENGTH):
        scores = model(tokens)[:, -1].data
        drawn = np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)  # a draw from softmax
        tokens = np.column_stack([tokens, drawn])
    return ["".join(alphabet[i] for i in row).split("\n")[1] for row in tokens]


model, epochs = Transformer(), 1 if short else 20
optimizer = mg.optim.AdamW(model.parameters(), lr=0.008)
history = mg.fit(
    model,
    *examples(seen),
    loss=partial(mg.cross_entropy, axis=-1),
    schedule=mg.optim.CosineAnnealingLR(optimizer, epochs),
    epochs=epochs,
    batch_size=16,
    clip_norm=1.0,
    validation=examples(unseen),
)
history.plot(out / "transformer_loss.png")

written = write(model, 5 if short else 100)
print(*written[:5], sep="\n")
right, new = sum(s in stories for s in written), sum(s in unseen for s in written)
print(f"{right} of {len(written)} stories are right to the letter; {new} of those are new")

text, tokens = unseen[0], examples(unseen[:1])[0][:, : len(unseen[0])]
weights = model.blocks[-1].look_back(model.blocks[:-1](model.embed(tokens)))[1].data[0]
figure = Figure(figsize=(7.5, 7.5), layout="constrained")
ax = figure.subplots()
ax.imshow(weights.max(axis=0), cmap="Blues", vmin=0, vmax=1)
ax.set_xticks(range(len(text)), ["↵", *text[:-1]], family="monospace")
ax.set_yticks(range(len(text)), list(text), family="monospace", size=9)
ax.set(xlabel="the character looked at", ylabel="the character to predict")
ax.set_title("Attention in the last block on an unseen story (strongest head)")
figure.savefig(out / "transformer_attention.png", dpi=130)
print("Saved out/transformer_attention.png and out/transformer_loss.png")
