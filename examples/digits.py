"""Read scikit-learn's handwritten digits with a convolutional network.

python examples/digits.py    (needs matplotlib and scikit-learn)
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import minigrad as mg
from minigrad import nn

epochs = 3 if "--short" in sys.argv else 30
out = Path("out")
out.mkdir(exist_ok=True)

digits = load_digits()
images = (digits.images[:, None] / 16).astype(np.float32)  # (1797, 1 channel, 8, 8)
train_x, test_x, train_y, test_y = train_test_split(
    images, digits.target, test_size=0.25, stratify=digits.target, random_state=0
)

nn.manual_seed(0)
model = nn.Sequential(
    {
        "conv1": nn.Conv2d(1, 32, 3, padding=1, bias=False, dtype=np.float32),
        "norm1": nn.BatchNorm2d(32, dtype=np.float32),
        "relu1": nn.ReLU(),
        "pool1": nn.MaxPool2d(2),
        "conv2": nn.Conv2d(32, 64, 3, padding=1, dtype=np.float32),
        "relu2": nn.ReLU(),
        "pool2": nn.MaxPool2d(2),
        "flatten": nn.Flatten(),
        "dropout": nn.Dropout(0.25),
        "head": nn.Linear(64 * 2 * 2, 10, dtype=np.float32),
    }
)
print(model.summary())

optimizer = mg.optim.AdamW(model.parameters(), lr=0.005)
history = mg.fit(
    model,
    train_x,
    train_y,
    loss=mg.cross_entropy,
    schedule=mg.optim.CosineAnnealingLR(optimizer, epochs),
    epochs=epochs,
    validation=(test_x, test_y),  # only watched: nothing is chosen by it
)
history.plot(out / "digits_loss.png")

model.eval()
with mg.no_grad():
    chances = mg.softmax(model(test_x)).data
guesses = chances.argmax(axis=1)
accuracy = np.mean(guesses == test_y)
print(f"{accuracy:.1%} of {len(test_y)} held-out digits are read correctly")

figure = Figure(figsize=(8, 3.2), layout="constrained")
figure.suptitle(f"The hardest held-out digits ({accuracy:.1%} of {len(test_y)} are right)")
hardest = np.argsort(chances[np.arange(len(test_y)), test_y])
for ax, i in zip(figure.subplots(2, 6).flat, hardest, strict=False):
    ax.imshow(test_x[i, 0], cmap="gray_r")
    colour = "black" if guesses[i] == test_y[i] else "firebrick"
    ax.set_title(f"{test_y[i]} read as {guesses[i]}", color=colour, size=10)
    ax.set(xticks=[], yticks=[])
figure.savefig(out / "digits_mistakes.png", dpi=150)

x, labels = mg.constant(test_x[hardest[:32]]), mg.constant(test_y[hardest[:32]])
loss = mg.cross_entropy(model(x), labels)
mg.draw(loss).save(out / "digits_backward.png")
print("Saved out/digits_mistakes.png, out/digits_loss.png and out/digits_backward.png")
