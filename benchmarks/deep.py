"""One training step of a convolutional network and of a transformer."""

import numpy as np

VOCABULARY = 64


def _conv_net(nn, size, **dtype):
    _, channels, side, first, second, kernel, _ = size
    half = kernel // 2
    return nn.Sequential(
        nn.Conv2d(channels, first, kernel, padding=half, **dtype), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(first, second, kernel, padding=half, **dtype), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(second * (side // 4) ** 2, 10, **dtype),
    )  # fmt: skip


def _images(size):
    batch, channels, side, *_, dtype = size
    rng = np.random.default_rng(0)
    return rng.normal(size=(batch, channels, side, side)).astype(dtype), rng.integers(
        10, size=batch
    )


def _transformer(nn, size, positions, mask, **dtype):
    _, time, width, heads, blocks, _ = size

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.LayerNorm(width, **dtype)
            self.attention = nn.MultiheadAttention(width, heads, batch_first=True, **dtype)
            self.mlp = nn.Sequential(
                nn.LayerNorm(width, **dtype), nn.Linear(width, 4 * width, **dtype), nn.GELU(),
                nn.Linear(4 * width, width, **dtype),
            )  # fmt: skip

        def forward(self, x):
            h = self.norm(x)
            x = x + self.attention(h, h, h, attn_mask=mask, is_causal=True, need_weights=False)[0]
            return x + self.mlp(x)

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.token = nn.Embedding(VOCABULARY, width, **dtype)
            self.position = nn.Embedding(time, width, **dtype)
            self.blocks = nn.Sequential(*(Block() for _ in range(blocks)))
            self.norm = nn.LayerNorm(width, **dtype)
            self.head = nn.Linear(width, VOCABULARY, **dtype)

        def forward(self, tokens):
            x = self.blocks(self.token(tokens) + self.position(positions))
            return self.head(self.norm(x)).reshape(-1, VOCABULARY)

    return Transformer()


def _tokens(size):
    text = np.random.default_rng(0).integers(VOCABULARY, size=(size[0], size[1] + 1))
    return text[:, :-1].copy(), text[:, 1:].ravel()


def _stepper(model, optimizer, cross_entropy, x, y, as_weights):
    rng = np.random.default_rng(1)
    shapes = sorted((name, tuple(w.shape)) for name, w in model.state_dict().items())
    model.load_state_dict({name: as_weights(rng.normal(0, 0.05, shape)) for name, shape in shapes})

    def step():
        optimizer.zero_grad()
        loss = cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def conv_minigrad(*size):
    import minigrad as mg

    model = _conv_net(mg.nn, size, dtype=size[-1])
    optimizer = mg.optim.SGD(model.parameters(), lr=0.01)
    return _stepper(model, optimizer, mg.cross_entropy, *_images(size), np.asarray)


def conv_torch(*size):
    import torch

    model = _conv_net(torch.nn, size, dtype=getattr(torch, size[-1]))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    data = map(torch.tensor, _images(size))
    return _stepper(model, optimizer, torch.nn.functional.cross_entropy, *data, torch.tensor)


def transformer_minigrad(*size):
    import minigrad as mg

    model = _transformer(mg.nn, size, np.arange(size[1]), None, dtype=size[-1])
    optimizer = mg.optim.AdamW(model.parameters())
    return _stepper(model, optimizer, mg.cross_entropy, *_tokens(size), np.asarray)


def transformer_torch(*size):
    import torch

    dtype = getattr(torch, size[-1])
    mask = torch.nn.Transformer.generate_square_subsequent_mask(size[1], dtype=dtype)
    model = _transformer(torch.nn, size, torch.arange(size[1]), mask, dtype=dtype)
    optimizer = torch.optim.AdamW(model.parameters())
    data = map(torch.tensor, _tokens(size))
    return _stepper(model, optimizer, torch.nn.functional.cross_entropy, *data, torch.tensor)
