"""Image filters of darktable against the same source run by PoCL."""

from typing import Any

import numpy as np
import pyopencl as cl
from harness import Argument, Corpus, Image, Local, Value, integers
from numpy.testing import assert_allclose

WIDTH, HEIGHT, BLOCK = 24, 16, [8, 8]
# The corpus has these kernels with relaxed math, so the last places differ.
TOLERANCE = 2e-4


def cases() -> list[tuple[str, str, list[Argument]]]:
    random = np.random.default_rng(4)

    def source() -> Image:
        return Image(random.uniform(0.05, 1, (HEIGHT, WIDTH, 4)).astype(np.float32))

    def result() -> Image:
        return Image(np.zeros((HEIGHT, WIDTH, 4), np.float32), is_written=True)

    def filtering(*rest: Argument) -> list[Argument]:
        return [source(), result(), *size, *rest]

    def floats(*values: float) -> list[Argument]:
        return [np.float32(value) for value in values]

    def table(count: int) -> Argument:
        return random.uniform(0, 1, count).astype(np.float32)

    size, quad = integers(WIDTH, HEIGHT), Value(np.array([0.5, 1.5, 2, 0.25], np.float32))
    return [
        ("atrous", "eaw_decompose", [source(), result(), result(), *size, np.int32(1), np.float32(0.5), table(25)]),
        ("basecurve", "basecurve_compute_features", filtering()),
        ("basecurve", "basecurve_blur_h", filtering()),
        ("basic", "exposure", filtering(*floats(0.1, 1.7))),
        ("basic", "box_blur_5x5", filtering()),
        ("basic", "monochrome_filter", filtering(*floats(0.3, 0.6, 2))),
        ("basic", "profilegamma_log", filtering(*floats(8, -5, 0.18))),
        ("bspline", "blur_2D_Bspline_vertical", filtering(np.int32(2))),
        ("demosaic_ppg", "color_smoothing", filtering(Local(10 * 10 * 16))),
        ("denoiseprofile", "denoiseprofile_precondition", filtering(quad, quad)),
        ("extended", "velvia", filtering(*floats(0.8, 0.3))),
        ("extended", "global_tonemap_drago", filtering(quad)),
        ("lut3d", "lut3d_tetrahedral", filtering(table(3 * 5**3), np.int32(5))),
        ("soften", "soften_overexposed", filtering(*floats(0.9, 1.2))),
    ]


def on_pocl(queue: Any, kernel: Any, arguments: list[Argument]) -> list[Any]:
    """Runs the kernel, and gives its written images."""
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR

    def placed(argument: Argument) -> Any:
        if isinstance(argument, Image):
            texel = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
            return cl.Image(queue.context, flags, texel, (WIDTH, HEIGHT), hostbuf=argument.texels)
        if isinstance(argument, np.ndarray):
            return cl.Buffer(queue.context, flags, hostbuf=argument)
        if isinstance(argument, Local):
            return cl.LocalMemory(argument.size)
        return argument.elements if isinstance(argument, Value) else argument

    objects, images = [placed(argument) for argument in arguments], []
    kernel(queue, (WIDTH, HEIGHT), BLOCK, *objects)
    for argument, image in zip(arguments, objects, strict=True):
        if isinstance(argument, Image) and argument.is_written:
            images.append(np.empty_like(argument.texels))
            cl.enqueue_copy(queue, images[-1], image, origin=(0, 0), region=(WIDTH, HEIGHT))
    return images


def check(corpus: Corpus) -> int:
    [platform] = [platform for platform in cl.get_platforms() if "Portable" in platform.name]
    queue = cl.CommandQueue(cl.Context(platform.get_devices()[:1]))
    headers = corpus.folder / "packages/darktable/usr/share/darktable/kernels"
    programs: dict[str, Any] = {}
    for module, kernel, arguments in cases():
        if module not in programs:
            text = (corpus.folder / f"src/darktable/{module}.cl").read_text()
            programs[module] = cl.Program(queue.context, text).build([f"-I{headers}", "-w"])
        expected = on_pocl(queue, getattr(programs[module], kernel), arguments)
        corpus.run(f"darktable/{module}", kernel, [WIDTH, HEIGHT], arguments, BLOCK)
        found = [argument.texels for argument in arguments if isinstance(argument, Image) and argument.is_written]
        assert np.any(expected), f"{kernel} writes nothing"
        assert_allclose(found, expected, TOLERANCE, TOLERANCE, equal_nan=False, err_msg=kernel)
    return len(cases())
