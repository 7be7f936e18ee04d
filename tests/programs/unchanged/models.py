"""A few models in tinygrad, on the device that the environment names, held against NumPy."""

import numpy as np
from numpy.typing import NDArray
from tinygrad import Device, Tensor

Array = NDArray[np.floating]
GENERATOR = np.random.default_rng(0)


def sample(*shape: int) -> Array:
    return GENERATOR.standard_normal(shape, np.float32)


def require_close(name: str, found: Tensor, expected: Array) -> None:
    np.testing.assert_allclose(found.numpy(), expected, rtol=2e-3, atol=2e-3)
    print(f"{name} agrees on {Device.DEFAULT}")


def softmax(values: Array) -> Array:
    powers = np.exp(values - values.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def perceptron() -> None:
    """The gradient of a classifier with one hidden layer."""
    x, first, second = sample(32, 48), sample(48, 64) / 7, sample(64, 10) / 8
    labels = GENERATOR.integers(10, size=32, dtype=np.int32)
    weights = Tensor(first)
    loss = ((Tensor(x) @ weights).relu() @ Tensor(second)).sparse_categorical_crossentropy(Tensor(labels))
    hidden = np.maximum(x @ first, 0)
    error = (softmax(hidden @ second) - np.eye(10, dtype=np.float32)[labels]) / 32
    require_close("perceptron", loss.gradient(weights)[0], x.T @ (error @ second.T * (hidden > 0)))


def convolutional() -> None:
    x, filters = sample(2, 3, 18, 18), sample(8, 3, 3, 3)
    found = Tensor(x).conv2d(Tensor(filters)).tanh().max_pool2d((2, 2))
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(2, 3))
    features = np.tanh(np.einsum("nchwij,fcij->nfhw", windows, filters))
    require_close("convolutional", found, features.reshape(2, 8, 8, 2, 8, 2).max((3, 5)))


def transformer() -> None:
    """Causal attention with four heads, a residual and a layer norm."""
    query, key, value = (sample(2, 4, 24, 16) for _ in range(3))
    attended = Tensor(query).scaled_dot_product_attention(Tensor(key), Tensor(value), is_causal=True)
    scores = np.where(np.tri(24, dtype=bool), query @ key.swapaxes(2, 3) / 4, -np.inf)
    total = softmax(scores) @ value + query
    normal = (total - total.mean(-1, keepdims=True)) / np.sqrt(total.var(-1, keepdims=True) + 1e-5)
    require_close("transformer", (attended + Tensor(query)).layernorm(), normal)


if __name__ == "__main__":
    perceptron()
    convolutional()
    transformer()
