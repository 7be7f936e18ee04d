"""The Triton backend. The package must be installed, so that Triton finds its entry point."""

import inspect
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wavesmith

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.usefixtures("triton_backend"), pytest.mark.filterwarnings("error::wavesmith.CheckWarning")]


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    (index,) = (index for index, line in enumerate(lines) if text in line)
    return first + index


@triton.jit
def double(result, values, count, stride, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    loaded = tl.load(values + places * stride, mask=places < count)
    tl.store(result + places, 2 * loaded, mask=places < count)


def test_views_are_used_in_place():
    matrix = torch.arange(300.0).view(100, 3)
    result = torch.full([103], -1.0)
    kernel = double[(2,)](result[1:], matrix[:, 1], 100, 3, BLOCK=64)
    assert result.tolist() == [-1, *(2 * matrix[:, 1]).tolist(), -1, -1]
    assert kernel.n_regs > 0 and kernel.n_spills == 0 and "s_endpgm" in kernel.asm["amdgcn"]


def test_bytes_beside_a_tensor_stay():
    array = np.arange(16, dtype=np.int8)
    tensor = torch.from_numpy(array[3:6])
    double[(1,)](tensor, tensor, 3, 1, BLOCK=64)
    assert array.tolist() == [0, 1, 2, 6, 8, 10, *range(6, 16)]


@triton.jit
def write_then_read(one, other, result):
    tl.store(one + 2, 7.0)
    tl.debug_barrier()
    tl.store(result, tl.load(other, volatile=True))


def test_overlapping_tensors_share_memory():
    whole, array = torch.zeros(8), np.zeros(8, np.float32)
    # The second pair has two storages.
    for one, other in [(whole, whole[2:]), (torch.from_numpy(array[:4]), torch.from_numpy(array[2:]))]:
        result = torch.zeros(1)
        write_then_read[(1,)](one, other, result, num_warps=1)
        assert result.item() == other[0].item() == 7


def test_an_overrun_names_the_argument_and_the_line():
    # The overrun would land in the other tensor, were both at the host's addresses.
    array = np.zeros(128, np.float32)
    values, result = torch.from_numpy(array[:64]), torch.from_numpy(array[64:])
    with pytest.raises(wavesmith.Error, match="read of 4 bytes at offset 256 of argument 'values'") as caught:
        double[(1,)](result, values, 64, 2, BLOCK=64)
    assert (caught.value.kind, caught.value.file, caught.value.line) == ("fault", __file__, line_of(double, "tl.load"))
    with pytest.raises(wavesmith.Error, match="write .* of the storage of argument 'result', which has 256 bytes"):
        double[(1,)](result[1:], values, 64, 1, BLOCK=64)
    with pytest.raises(wavesmith.Error, match="of argument 'values', which has 0 bytes"):
        double[(1,)](result, torch.zeros(0), 64, 1, BLOCK=64)


def test_empty_launches_and_foreign_tensors():
    result = torch.ones(4)
    double[(0,)](result, result, 4, 1, BLOCK=64)
    double[(1,)](torch.zeros(0), result[4:], 0, 1, BLOCK=64)
    assert result.tolist() == [1] * 4
    with pytest.raises(ValueError, match="'values' is on the device 'meta'"):
        double[(1,)](result, torch.zeros(4, device="meta"), 4, 1, BLOCK=64)


@triton.jit
def gather_arguments(result, pair, absent, flag, wide, half: tl.float16, brain: tl.bfloat16):
    tl.store(result, tl.load(pair[0]))
    tl.store(result + 1, pair[1][0] + pair[1][1])
    tl.store(result + 2, 5 if absent is None else 6)
    tl.store(result + 3, flag)
    tl.store(result + 4, wide)
    tl.store(result + 5, half)
    tl.store(result + 6, brain)


def test_tuples_none_and_scalars():
    result, bits = torch.zeros(7, dtype=torch.float64), torch.tensor([0x3FC00000], dtype=torch.int32)
    pair = (triton.reinterpret(bits, tl.float32), (1, -0.25))
    gather_arguments[(1,)](result, pair, None, True, -(1 << 40), 0.5, -3.0, num_warps=1)
    assert result.tolist() == [1.5, 0.75, 5, 1, -(1 << 40), 0.5, -3]


@triton.jit
def copy_tile(result, described):
    own = tl.make_tensor_descriptor(result, [16, 16], [16, 1], [16, 16])
    own.store([0, 0], described.load([8, 16]))


def test_tensor_descriptors():
    from triton.tools.tensor_descriptor import TensorDescriptor

    values, result = torch.randn(20, 32), torch.ones(16, 16)
    copy_tile[(1,)](result, TensorDescriptor.from_tensor(values, [16, 16]))
    assert torch.equal(result, torch.cat([values[8:, 16:], torch.zeros(4, 16)]))


@triton.jit
def square(result, values):
    places = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    matrix = tl.load(values + places)
    tl.store(result + places, tl.dot(matrix, matrix))


def test_scratch_buffers(monkeypatch):
    # Triton's own sanitizer of floats keeps a product's operands in scratch.
    monkeypatch.setattr(triton.knobs.compilation, "instrumentation_mode", "fpsan")
    result = torch.zeros(32, 32)
    assert square[(2,)](result, torch.randn(32, 32)).metadata.profile_scratch_size > 0
    assert result.any()


@triton.jit
def follow(result, table):
    pointer = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(result + tl.program_id(0), tl.load(pointer))


def test_a_table_of_addresses():
    result, first, second = torch.zeros(2), torch.tensor([3.0]), torch.tensor([4.0, 5.0])
    follow[(2,)](result, torch.tensor([first.data_ptr(), second[1:].data_ptr()]))
    assert result.tolist() == [3, 5]
    with pytest.raises(wavesmith.Error, match="out of bounds"):
        follow[(1,)](result, torch.tensor([1 << 45]))


@triton.jit
def talk(values):
    value = tl.load(values)
    tl.device_print("value", value)
    tl.device_assert(value > 0, "not positive")


def test_prints_and_assertions(capsys):
    talk[(1,)](torch.tensor([42], dtype=torch.int32), num_warps=1, debug=True)
    assert "value: 42" in capsys.readouterr().out
    with pytest.raises(wavesmith.Error, match="not positive"):
        talk[(1,)](torch.tensor([-1], dtype=torch.int32), num_warps=1, debug=True)


@triton.jit
def put(total, value):
    tl.store(total, value)


@triton.jit
def add_up(total, values, IS_ATOMIC: tl.constexpr):
    value = tl.load(values + tl.program_id(0))
    if IS_ATOMIC:
        tl.atomic_add(total, value)
    else:
        put(total, tl.load(total) + value)


def test_a_race_is_a_warning_at_the_python_line(monkeypatch):
    total, values = torch.zeros(1), torch.arange(1.0, 5.0)
    add_up[(4,)](total, values, True)
    assert total.item() == 10
    with pytest.warns(wavesmith.CheckWarning, match="argument 'total'") as issued:
        add_up[(4,)](total, values, False)
    assert {each.filename for each in issued} == {__file__}
    reports = [each.message.args[0] for each in issued]
    stacks = [[frame.line for frame in access.stack] for report in reports for access in (report, *report.related)]
    assert [line_of(put, "tl.store"), line_of(add_up, "put(")] in stacks
    monkeypatch.setenv("WAVESMITH_CHECKS", "global-race=error")
    with pytest.raises(wavesmith.Error, match="race"):
        add_up[(4,)](total, values, False)
    monkeypatch.setenv("WAVESMITH_CHECKS", "all=off")
    add_up[(4,)](total, values, False)


def test_benchmarks_give_modelled_cycles():
    values, result = torch.randn(4096), torch.zeros(4096)
    configs = [triton.Config({"BLOCK": size}, num_warps=1) for size in (4, 512, 16)]
    tuned = triton.autotune(configs, key=[])(double)
    with pytest.warns(wavesmith.ModelWarning, match="modelled cycles"):
        tuned[lambda meta: (4096 // meta["BLOCK"],)](result, values, 4096, 1)
    with pytest.warns(wavesmith.ModelWarning, match="modelled cycles"):
        cycles = triton.testing.do_bench(lambda: double[(8,)](result, values, 4096, 1, BLOCK=512, num_warps=1))
    assert tuned.best_config is configs[1] and torch.equal(result, 2 * values)
    assert cycles == tuned.configs_timings[configs[1]][0] > 100
    with pytest.warns(wavesmith.ModelWarning, match="no Triton kernel"):
        assert triton.testing.do_bench(lambda: 2 * values) == math.inf


def run_program(folder, text, **variables):
    (folder / "program.py").write_text(text)
    kept = {name: value for name, value in os.environ.items() if name != "TRITON_DEFAULT_BACKEND"}
    command = [sys.executable, folder / "program.py"]
    return subprocess.run(command, env=kept | variables, stdout=subprocess.PIPE, text=True, check=True).stdout


COMPILE_ONLY = """
import sys, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def kernel(result):
    tl.store(result, 1)

compiled = triton.compile(triton.compiler.ASTSource(kernel, {"result": "*i32"}), GPUTarget("hip", "gfx1100", 32))
# LLVM's optimiser would have marked the kernel as not recursive.
is_optimised = "norecurse" in compiled.asm["llir"]
print(triton.backends.backends["wavesmith"].driver.is_active(), "wavesmith" in sys.modules, is_optimised)
"""


def test_triton_changes_only_on_request(tmp_path):
    # The runs share a cache, which must keep their kernels apart.
    assert run_program(tmp_path, COMPILE_ONLY) == "False False True\n"
    assert run_program(tmp_path, COMPILE_ONLY, WAVESMITH_TRITON_COMPILER="wavesmith") == "False True False\n"


def test_the_manual_s_program(tmp_path):
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/triton.md").read_text(), re.DOTALL)
    assert run_program(tmp_path, program, TRITON_DEFAULT_BACKEND="wavesmith", WAVESMITH_MCPU="gfx1201") == "True\n"
