import pickle
import re
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest

import wavesmith

ROOT = Path(__file__).parents[2]
SAXPY = ROOT / "examples/saxpy.ll"


def saxpy():
    return wavesmith.Device().load(wavesmith.compile(SAXPY.read_text(), mcpu="gfx1100")).kernel("saxpy")


def test_arrays_are_copied_there_and_back():
    x, y = np.arange(300, dtype=np.float32), np.ones((3, 100), np.float32)
    assert saxpy()(np.float32(2), x, y, grid=300).instructions > 0
    assert np.array_equal(y.ravel(), 2 * x + 1)
    saxpy()(np.float32(2), x, x, grid=1, offset=5)
    assert list(x[4:7]) == [4, 15, 6]


def test_what_could_give_a_wrong_result_is_refused():
    kernel, two, x = saxpy(), np.float32(2), np.zeros(8, np.float32)
    with pytest.raises(TypeError, match="give 2 a type"):
        kernel(2, x, x, grid=4)
    with pytest.raises(ValueError, match="contiguous"):
        kernel(two, x[::2], x.copy(), grid=4)
    with pytest.raises(ValueError, match="overlap"):
        kernel(two, x[:4], x[1:5], grid=4)
    with pytest.raises(wavesmith.Error, match="out of bounds"):
        kernel(two, x, x, grid=9)
    with pytest.raises(wavesmith.Error, match="read-only"):
        kernel(two, x, np.frombuffer(bytes(32), np.float32), grid=8)
    with pytest.raises(wavesmith.Error, match="<ir>:1:1: error"):
        wavesmith.compile("nonsense", "gfx900")


def test_errors_have_a_kind_and_a_location():
    with pytest.raises(wavesmith.Error) as caught:
        wavesmith.compile("\n  nonsense", "gfx900")
    # A worker process sends its exceptions back by pickling them.
    for error in [caught.value, pickle.loads(pickle.dumps(caught.value))]:
        assert (error.kind, error.file, error.line, error.column) == ("input", "<ir>", 2, 3)
        assert str(error).startswith(f"<ir>:2:3: error: {error.reason}\n")
    with pytest.raises(wavesmith.Error) as caught:
        saxpy()(grid=1)
    error = caught.value
    assert (error.kind, error.file, error.line, error.column, error.reason) == ("launch", None, None, None, str(error))


def test_element_types_are_held_against_the_metadata():
    kernel, two, x = saxpy(), np.float32(2), np.ones(4, np.float32)
    with pytest.raises(wavesmith.Error, match=r"argument 2 .* float\*, and is given 64-bit floats"):
        kernel(two, np.ones(4), x, grid=4)
    with pytest.raises(wavesmith.Error, match="64-bit floats"):
        kernel(two, np.ones(4, np.complex128), x, grid=4)
    with pytest.raises(wavesmith.Error, match="argument 1 .* 32-bit integers"):
        kernel(np.int32(2), x, x, grid=4)
    with pytest.warns(UserWarning, match="64-bit integers"):
        kernel(two, np.zeros(4, np.int64), x, grid=4)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for view in [np.uint32, np.uint8, np.complex64, [("a", np.float32), ("b", np.float32)]]:
            kernel(two.tobytes(), np.ones(4, np.float32).view(view), x, grid=4)
    assert list(x) == [9, 9, 9, 9]


ADD_TO_TOTAL = """
@total = protected addrspace(1) externally_initialized global i32 1
define amdgpu_kernel void @add({ ptr addrspace(1), i64 } %span) {
  %values = extractvalue { ptr addrspace(1), i64 } %span, 0
  %index = extractvalue { ptr addrspace(1), i64 } %span, 1
  %place = getelementptr i32, ptr addrspace(1) %values, i64 %index
  %value = load i32, ptr addrspace(1) %place
  %old = atomicrmw add ptr addrspace(1) @total, i32 %value monotonic
  ret void
}"""


def test_addresses_variables_and_cycles():
    device = wavesmith.Device(timing=True)
    program, values = device.load(wavesmith.compile(ADD_TO_TOTAL, "gfx942")), device.upload(np.int32([5, 2]))
    total = program.variable("total")
    assert (total.size, list(total.read(np.int32))) == (4, [1])
    total.write(np.int32(40))
    outcome = program.kernel()(np.uint64([values.address, 1]).tobytes(), grid=1)
    assert list(total.read(np.int32)) == [42] and outcome.cycles > outcome.instructions
    program.kernel()(np.uint64([total.address, 0]).tobytes(), grid=1)
    assert list(total.read(np.int32)) == [84]
    with pytest.raises(wavesmith.Error, match="has 4 bytes, not 8"):
        total.write(np.int64(0))
    with pytest.raises(wavesmith.Error, match="no variable 'sum'"):
        program.variable("sum")


def test_a_buffer_stays_on_the_device():
    device = wavesmith.Device()
    kernel, x = device.load(wavesmith.compile(SAXPY, "gfx900")).kernel(), device.upload(np.zeros((2, 2), np.float32))
    x.write(np.float32([1, 2, 3]))
    for _ in range(2):
        assert kernel(np.float32(1), x, x, grid=4).cycles is None
    assert x.read().tolist() == [[4, 8], [12, 0]]
    with pytest.raises(TypeError, match="holds float32"):
        x.write(np.zeros(2))
    with pytest.raises(wavesmith.Error, match="another device"):
        saxpy()(np.float32(1), x, x, grid=4)


RACE_AND_UNDEFINED = """
define amdgpu_kernel void @k(ptr addrspace(1) %shared, ptr addrspace(1) %own) {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  store i32 %group, ptr addrspace(1) %shared
  %private = alloca i32, addrspace(5)
  %undefined = load i32, ptr addrspace(5) %private
  %place = getelementptr i32, ptr addrspace(1) %own, i32 %group
  store i32 %undefined, ptr addrspace(1) %place
  ret void
}"""


def test_reports_and_their_severities():
    device = wavesmith.Device()
    kernel = device.load(wavesmith.compile(RACE_AND_UNDEFINED, "gfx942", for_checks=True)).kernel()

    def launch():
        return kernel(np.zeros(1, np.int32), np.zeros(2, np.int32), grid=2, block=1)

    with pytest.warns(wavesmith.CheckWarning) as issued:
        reports = launch().reports
    assert [(each.message.args[0], each.filename) for each in issued] == [(report, __file__) for report in reports]
    race, undefined = sorted(reports, key=lambda report: report.check)
    assert (race.check, race.severity, race.kernel, undefined.check) == (
        "global-race",
        "warning",
        "k",
        "uninitialised-output",
    )
    assert "store" in race.related[0].instruction and str(race).startswith(race.message)

    device.set_checks("global-race=error")
    with pytest.raises(wavesmith.Error) as caught:
        launch()
    found = [(report.check, report.severity) for report in pickle.loads(pickle.dumps(caught.value)).reports]
    assert found == [("global-race", "error"), ("uninitialised-output", "warning")]
    device.set_checks("global-race=off", suppressions="uninitialised-output:k")
    assert launch().reports == ()
    with pytest.raises(wavesmith.Error, match="no check is named"):
        device.set_checks("nonsense=off")


def test_assembly_and_reports():
    assert "v_fma_f32" in wavesmith.assembly(SAXPY, "gfx1030")
    from_ir, from_code = (wavesmith.report(each, "gfx900") for each in [SAXPY, wavesmith.compile(SAXPY, "gfx900")])
    assert from_ir["kernels"][0]["vgprs"] == from_code["kernels"][0]["vgprs"] > 0


def test_another_thread_runs_during_a_launch():
    endless = (
        'define amdgpu_kernel void @k() {\nbr label %on\non:\ncall void asm sideeffect "s_nop 0", ""()\nbr label %on\n}'
    )
    kernel = wavesmith.Device(budget=20_000_000).load(wavesmith.compile(endless, "gfx900")).kernel()
    order, is_launching, interval = [], threading.Event(), sys.getswitchinterval()
    other = threading.Thread(target=lambda: (is_launching.wait(), order.append("other")))
    other.start()
    # The interpreter then never takes the GIL from a thread by itself.
    sys.setswitchinterval(1000)
    is_launching.set()
    try:
        kernel(grid=1)
    except wavesmith.Error:
        order.append("launch")
    sys.setswitchinterval(interval)
    assert order == ["other", "launch"]


def test_the_command_line():
    program = [sys.executable, "-c", "import sys, wavesmith; sys.exit(wavesmith.main())"]
    arguments = ["run", SAXPY, "--grid", "1", "f32:2", "in:f32:3", "inout:f32:1"]
    assert subprocess.run(program + arguments, capture_output=True, text=True, check=True).stdout == "7\n"
    assert subprocess.run([*program, "nonsense"], capture_output=True, check=False).returncode == 2


def test_the_manual_s_snippet():
    (snippet,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    subprocess.run([sys.executable, "-c", snippet], cwd=ROOT, check=True)
