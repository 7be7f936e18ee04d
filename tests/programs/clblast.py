"""Every CLBlast kernel in the corpus, in each precision, against NumPy. Small integers keep the sums exact."""

from collections.abc import Sequence

import numpy as np
from harness import Argument, Array, Corpus, integers
from numpy.testing import assert_array_equal

PRECISIONS: dict[str, type[np.generic]] = {"h": np.float16, "s": np.float32, "d": np.float64, "z": np.complex128}


class Routines:
    def __init__(self, corpus: Corpus, prefix: str) -> None:
        self.corpus, self.prefix, self.type = corpus, prefix, PRECISIONS[prefix]
        self.random = np.random.default_rng(2)
        self.kernels: set[str] = set()
        # Scalars of half precision are passed as floats.
        scalar = np.float32 if prefix == "h" else self.type
        self.alpha, self.beta = np.array([2 + 1j, -3j] if prefix == "z" else [2, -3]).astype(scalar)

    def values(self, *shape: int) -> Array:
        real, imaginary = self.random.integers(-2, 3, (2, *shape))
        values: Array = (real + 1j * imaginary if self.prefix == "z" else real).astype(self.type)
        return values

    def run(self, routine: str, kernel: str, grid: Sequence[int], arguments: Sequence[Argument]) -> None:
        self.corpus.run(f"clblast/{self.prefix}{routine}", kernel, grid, arguments)
        self.kernels.add(kernel)

    def axpy(self) -> None:
        x, y = self.values(2, 2048)
        for kernel in ("XaxpyFaster", "XaxpyFastest"):
            expected = y + self.alpha * x
            self.run("axpy", kernel, [512], [np.int32(2048), self.alpha, x, y])
            assert_array_equal(y, expected, kernel)
        expected = y.copy()
        expected[5:705] += self.alpha * x[3:1403:2]
        self.run("axpy", "Xaxpy", [256], [np.int32(700), self.alpha, x, *integers(3, 2), y, *integers(5, 1)])
        assert_array_equal(y, expected)
        alphas, starts, step = np.array([self.alpha, self.beta]), np.array([0, 1000], np.int32), np.int32(1)
        for alpha, start in zip(alphas, starts, strict=True):
            expected[start : start + 900] += alpha * x[start : start + 900]
        self.run("axpy", "XaxpyBatched", [256, 2], [np.int32(900), alphas, x, starts, step, y, starts, step])
        assert_array_equal(y, expected)

    def dot(self) -> None:
        (x, y), partial, total = self.values(2, 3000), self.values(128), self.values(1)
        self.run(
            "dot", "Xdot", [256 * 128], [np.int32(3000), x, *integers(0, 1), y, *integers(0, 1), partial, np.int32(0)]
        )
        self.run("dot", "XdotEpilogue", [64], [partial, total, np.int32(0)])
        assert_array_equal(total[0], x.astype(complex) @ y)

    def amax(self) -> None:
        x, indices, answer = self.values(3000), np.zeros(128, np.uint32), np.zeros(1, np.uint32)
        x[1234] = -50
        greatest = np.zeros(128, x.real.dtype)
        self.run("amax", "Xamax", [256 * 128], [np.int32(3000), x, *integers(0, 1), greatest, indices])
        self.run("amax", "XamaxEpilogue", [64], [greatest, indices, answer, np.int32(0)])
        assert_array_equal(answer, [1234])

    def gemv(self) -> None:
        for kernel, rows, columns, grid in (
            ("Xgemv", 200, 150, 128),
            ("XgemvFast", 128, 128, 64),
            ("XgemvFastRot", 64, 96, 64),
        ):
            matrix, x, y = self.values(rows, columns), self.values(columns), self.values(rows)
            expected, rotated = self.alpha * (matrix @ x) + self.beta * y, kernel.endswith("Rot")
            stored = np.ascontiguousarray(matrix if rotated else matrix.T)
            shape = [*integers(rows, columns), self.alpha, self.beta, np.int32(rotated)]
            data = [stored, *integers(0, stored.shape[1]), x, *integers(0, 1), y, *integers(0, 1)]
            self.run("gemv", kernel, [grid], [*shape, *data, *integers(0, 0, 0, 0)])
            assert_array_equal(y, expected, kernel)

    def transpose(self) -> None:
        source, result = self.values(2, 64, 64)
        self.run("transpose", "TransposeMatrixFast", [16, 16], [np.int32(64), source, result, self.alpha])
        assert_array_equal(result, self.alpha * source.T)

    def gemm(self) -> None:
        a, b, c = self.values(64, 128), self.values(64, 64), self.values(64, 128)
        expected = self.alpha * (b.T @ a) + self.beta * c
        self.run("gemm", "Xgemm", [16, 8], [*integers(128, 64, 64), self.alpha, self.beta, a, b, c, *integers(0, 0)])
        assert_array_equal(c, expected)

    def gemm_direct(self) -> None:
        for variant in ("NN", "NT", "TN", "TT"):
            a, b, c = self.values(37, 40), self.values(37, 45), self.values(45, 40)
            expected = self.alpha * (b.T @ a) + self.beta * c
            arguments = [*integers(40, 45, 37), self.alpha, self.beta]
            for matrix, letter in zip((a, b, c), variant + "N", strict=True):
                stored = np.ascontiguousarray(matrix.T) if letter == "T" else matrix
                arguments += [stored, *integers(0, stored.shape[1])]
            self.run("gemm_direct", f"XgemmDirect{variant}", [16, 16], [*arguments, *integers(0, 0, 0)])
            assert_array_equal(c, expected, variant)


def check(corpus: Corpus) -> int:
    count = 0
    for prefix in PRECISIONS:
        routines = Routines(corpus, prefix)
        for module in sorted(corpus.folder.glob(f"clblast/{prefix}*.ll")):
            getattr(routines, module.stem[1:])()
            assert routines.kernels.issuperset(corpus.kernels(f"clblast/{module.stem}", "")), module
        count += len(routines.kernels)
    return count
