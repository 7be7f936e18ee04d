//! The extension module `wavesmith._native`, which `wavesmith/__init__.py` wraps. Anything slow runs without the GIL.

use pyo3::prelude::*;
use pyo3::types::PyTuple;

pyo3::create_exception!(
    wavesmith,
    Error,
    pyo3::exceptions::PyException,
    "An error from Wavesmith. Its attributes are `kind`, `reason`, `file`, `line`, `column` and `reports`."
);

/// The faults as a tuple of `wavesmith.Report`.
fn reports<'py, 'a>(
    python: Python<'py>,
    faults: impl IntoIterator<Item = &'a wavesmith::Fault>,
) -> PyResult<Bound<'py, PyTuple>> {
    let report = |fault: &wavesmith::Fault| {
        python.import("wavesmith._reports")?.call_method1("parse", (fault.to_json(), fault.to_string()))
    };
    PyTuple::new(python, faults.into_iter().map(report).collect::<PyResult<Vec<_>>>()?)
}

fn exception(python: Python<'_>, error: &wavesmith::Error) -> PyResult<PyErr> {
    let exception = Error::new_err(error.to_string());
    let value = exception.value(python);
    value.setattr("kind", error.kind().name())?;
    value.setattr("reason", error.reason())?;
    value.setattr("file", error.file())?;
    value.setattr("line", error.line())?;
    value.setattr("column", error.column())?;
    value.setattr("reports", reports(python, error.reports())?)?;
    Ok(exception)
}

/// Runs `work` with the GIL released, and turns its error or panic into an exception.
fn without_gil<T: Send>(python: Python<'_>, work: impl FnOnce() -> Result<T, wavesmith::Error> + Send) -> PyResult<T> {
    python.detach(|| wavesmith::Error::catch(work)).or_else(|error| Err(exception(python, &error)?))
}

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;
    use std::sync::Mutex;
    use std::time::Duration;

    use pyo3::prelude::*;
    use pyo3::pybacked::PyBackedBytes;
    use pyo3::types::{PyBytes, PyTuple};
    use wavesmith::{
        CheckSettings, ElementType, Elements, EmulatorOptions, FileType, HostAddress, Launch, Source, Target,
    };

    #[pymodule_export]
    use super::Error;
    use super::{reports, without_gil};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[derive(FromPyObject)]
    enum Input {
        Bytes(PyBackedBytes),
        File(PathBuf),
    }

    fn sources(inputs: &[Input]) -> Result<Vec<Source>, wavesmith::Error> {
        let source = |input: &Input| match input {
            Input::Bytes(bytes) => Ok(Source::new("<ir>", &bytes[..])),
            Input::File(path) => Source::file(path),
        };
        inputs.iter().map(source).collect()
    }

    /// The fields of `wavesmith._options.Options`.
    #[derive(FromPyObject)]
    struct CompilerOptions {
        mcpu: String,
        mattr: String,
        level: u8,
        line_table: bool,
        clang_flags: Vec<String>,
        fuses_all_products: bool,
        for_checks: bool,
    }

    #[pyclass(frozen)]
    struct Compiler(wavesmith::Compiler);

    #[pymethods]
    impl Compiler {
        #[new]
        fn new(python: Python<'_>, options: CompilerOptions) -> PyResult<Self> {
            let mut compiler = without_gil(python, || wavesmith::Compiler::new(&options.mcpu))?;
            compiler.features = vec![options.mattr];
            compiler.level = options.level;
            compiler.line_table = options.line_table;
            compiler.fuses_all_products = options.fuses_all_products;
            compiler.for_checks = options.for_checks;
            compiler.clang.flags = options.clang_flags;
            compiler.clang.source_lines = options.line_table;
            Ok(Self(compiler))
        }

        /// Returns the output and clang's warnings.
        fn compile(&self, python: Python<'_>, inputs: Vec<Input>, as_assembly: bool) -> PyResult<(Vec<u8>, String)> {
            let mut compiler = self.0.clone();
            compiler.output = if as_assembly { FileType::Assembly } else { FileType::CodeObject };
            without_gil(python, || {
                compiler.compile(&sources(&inputs)?).map(|compiled| (compiled.bytes, compiled.warnings))
            })
        }

        fn report(&self, python: Python<'_>, inputs: Vec<Input>) -> PyResult<String> {
            without_gil(python, || Ok(self.0.report(&sources(&inputs)?, false)?.to_json()))
        }
    }

    #[pyfunction]
    fn assemble(python: Python<'_>, text: &str) -> PyResult<Vec<u8>> {
        without_gil(python, || wavesmith::assemble(&Source::new("<assembly>", text), None))
    }

    #[pyfunction]
    fn disassemble(python: Python<'_>, name: &str, code: &[u8]) -> PyResult<String> {
        without_gil(python, || wavesmith::disassemble(&Source::new(name, code)))
    }

    /// The facts about a processor that a runtime reports.
    #[pyclass(frozen, get_all)]
    struct Processor {
        name: &'static str,
        wave_size: u32,
        lds_bytes: u32,
        vgprs_per_compute_unit: u32,
        waves_per_compute_unit: u32,
    }

    #[pymethods]
    impl Processor {
        #[new]
        fn new(python: Python<'_>, mcpu: &str) -> PyResult<Self> {
            let processor = without_gil(python, || Ok(mcpu.parse::<Target>()?))?.processor;
            let simds = processor.simds_per_compute_unit;
            Ok(Self {
                name: processor.name,
                wave_size: processor.wave_size,
                lds_bytes: processor.lds_bytes,
                vgprs_per_compute_unit: processor.vector_file * processor.wave_size * simds,
                waves_per_compute_unit: processor.max_waves_per_simd * simds,
            })
        }
    }

    #[pyclass(frozen)]
    struct Device(wavesmith::Device);

    #[pymethods]
    impl Device {
        #[new]
        fn new(
            python: Python<'_>,
            name: &str,
            checks: bool,
            budget: Option<u64>,
            time_limit: Option<Duration>,
        ) -> PyResult<Self> {
            let default_budget = if checks { EmulatorOptions::default().instruction_budget } else { u64::MAX };
            let options = EmulatorOptions { checks, instruction_budget: budget.unwrap_or(default_budget), seed: 0 };
            without_gil(python, || match name.parse()? {
                wavesmith::DeviceName::Emulator => Ok(wavesmith::Device::emulator_with(options, false)),
                wavesmith::DeviceName::Gpu(index) => wavesmith::Device::gpu(index, time_limit),
            })
            .map(Self)
        }

        fn target(&self, python: Python<'_>) -> String {
            python.detach(|| self.0.target().to_string())
        }

        fn load(&self, python: Python<'_>, code: &[u8]) -> PyResult<Program> {
            without_gil(python, || self.0.load(code).map(Program))
        }

        fn upload(&self, python: Python<'_>, bytes: &[u8], is_writable: bool) -> PyResult<Buffer> {
            let upload = || if is_writable { self.0.upload(bytes) } else { self.0.upload_read_only(bytes) };
            without_gil(python, upload).map(Buffer)
        }

        fn set_checks(&self, python: Python<'_>, severities: &str, suppressions: &str) -> PyResult<()> {
            without_gil(python, || {
                let mut settings = CheckSettings::default();
                settings
                    .set(severities)
                    .and_then(|()| settings.suppress(suppressions))
                    .map_err(wavesmith::Error::Refused)?;
                self.0.set_checks(settings)
            })
        }

        fn set_checks_from_environment(&self, python: Python<'_>) -> PyResult<()> {
            without_gil(python, || {
                self.0.set_checks(CheckSettings::from_environment().map_err(wavesmith::Error::Refused)?)
            })
        }

        fn set_timing(&self, python: Python<'_>, models_timing: bool) -> PyResult<()> {
            without_gil(python, || self.0.set_timing(models_timing))
        }

        /// Maps `size` bytes of the host. The caller keeps them allocated until it has closed the mapping.
        #[expect(unsafe_code, reason = "the memory belongs to a tensor")]
        fn map_host(
            &self,
            python: Python<'_>,
            name: &str,
            start: usize,
            size: usize,
            keeps_address: bool,
        ) -> PyResult<HostMapping> {
            let place = if keeps_address { HostAddress::Same } else { HostAddress::Apart };
            let mapping = without_gil(python, || {
                let memory = std::ptr::slice_from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(start), size);
                // SAFETY: the function is private to the package, which holds the tensors for the whole launch.
                unsafe { self.0.map_host(name, memory, place) }
            })?;
            Ok(HostMapping { address: mapping.address(), mapping: Mutex::new(Some(mapping)) })
        }
    }

    #[pyclass(frozen)]
    struct HostMapping {
        #[pyo3(get)]
        address: u64,
        mapping: Mutex<Option<wavesmith::HostMapping>>,
    }

    #[pymethods]
    impl HostMapping {
        /// Unmaps the memory now, since a traceback may keep this object for longer than the memory lasts.
        fn close(&self, python: Python<'_>) {
            python.detach(|| drop(self.mapping.lock().map(|mut mapping| mapping.take())));
        }
    }

    #[pyclass(frozen)]
    struct Buffer(wavesmith::Buffer<u8>);

    #[pymethods]
    impl Buffer {
        /// The buffer's first `size` bytes, read straight into Python's memory.
        fn read<'py>(&self, python: Python<'py>, size: usize) -> PyResult<Bound<'py, PyBytes>> {
            PyBytes::new_with(python, size, |bytes| without_gil(python, || self.0.read_into(bytes)))
        }

        fn write(&self, python: Python<'_>, bytes: &[u8]) -> PyResult<()> {
            without_gil(python, || self.0.write(bytes))
        }

        fn address(&self) -> u64 {
            self.0.address()
        }
    }

    /// An argument that is a pointer, given by its address on the device.
    #[pyclass(frozen)]
    struct Pointer(u64);

    #[pymethods]
    impl Pointer {
        #[new]
        fn new(address: u64) -> Self {
            Self(address)
        }
    }

    #[pyclass(frozen, get_all)]
    struct Outcome {
        printed: Vec<u8>,
        instructions: u64,
        cycles: Option<u64>,
        reports: Py<PyTuple>,
    }

    #[derive(FromPyObject)]
    enum Argument {
        Buffer(Py<Buffer>),
        Pointer(Py<Pointer>),
        Value(PyBackedBytes),
        Local(u32),
    }

    /// The grid, the work-group, the offset and the dynamic LDS.
    type Shape = (Vec<u32>, Vec<u32>, Vec<u64>, u32);

    /// Whether the elements are floats, their width, and the size of the whole if it is passed by value.
    type ElementInfo = (bool, usize, Option<usize>);

    fn elements(typed: Option<ElementInfo>) -> Elements {
        let Some((is_float, width, value_size)) = typed else { return Elements::Untyped };
        let element = if is_float { ElementType::Float(width) } else { ElementType::Integer(width) };
        value_size.map_or(Elements::Buffer(element), |size| Elements::Value(element, size))
    }

    /// Refuses buffers that would not fit the host's memory, before Python copies the first of them.
    #[pyfunction]
    fn require_room(python: Python<'_>, bytes: u64) -> PyResult<()> {
        without_gil(python, || wavesmith::require_room("the kernel's buffers", bytes))
    }

    #[pyclass(frozen)]
    struct Program(wavesmith::Program);

    #[pymethods]
    impl Program {
        fn kernels(&self) -> Vec<String> {
            self.0.code_object().kernels.iter().map(|kernel| kernel.metadata.name.clone()).collect()
        }

        /// A kernel's VGPRs, and its bytes of scratch for each work-item.
        fn resources(&self, python: Python<'_>, kernel: &str) -> PyResult<(u32, u32)> {
            let kernel = without_gil(python, || Ok(self.0.code_object().kernel(Some(kernel))?))?;
            Ok((kernel.metadata.vgpr_count, kernel.descriptor.private_segment_fixed_size))
        }

        /// A variable's address and size.
        fn variable(&self, python: Python<'_>, name: &str) -> PyResult<(u64, u64)> {
            without_gil(python, || self.0.variable(name).map(|range| (range.start, range.end - range.start)))
        }

        fn read_variable<'py>(&self, python: Python<'py>, name: &str, size: usize) -> PyResult<Bound<'py, PyBytes>> {
            PyBytes::new_with(python, size, |bytes| without_gil(python, || self.0.read_variable(name, bytes)))
        }

        fn write_variable(&self, python: Python<'_>, name: &str, bytes: &[u8]) -> PyResult<()> {
            without_gil(python, || self.0.write_variable(name, bytes))
        }

        /// Checks the arguments' element types against the kernel's metadata, and returns the warnings.
        fn check_elements(
            &self,
            python: Python<'_>,
            kernel: Option<&str>,
            arguments: Vec<Option<ElementInfo>>,
        ) -> PyResult<Vec<String>> {
            let arguments: Vec<_> = arguments.into_iter().map(elements).collect();
            without_gil(python, || Ok(self.0.code_object().kernel(kernel)?.check_elements(&arguments)?))
        }

        fn launch(
            &self,
            python: Python<'_>,
            kernel: Option<&str>,
            shape: Shape,
            arguments: Vec<Option<Argument>>,
        ) -> PyResult<Outcome> {
            let (grid, work_group, global_offset, dynamic_lds_bytes) = shape;
            let launch = Launch { work_group, global_offset, dynamic_lds_bytes, ..Launch::new(&grid) };
            let arguments = arguments.iter().map(|argument| match argument {
                Some(Argument::Buffer(buffer)) => wavesmith::Argument::buffer(&buffer.get().0),
                Some(Argument::Pointer(pointer)) => wavesmith::Argument::address(pointer.get().0),
                Some(Argument::Value(bytes)) => wavesmith::Argument::bytes(bytes),
                Some(Argument::Local(bytes)) => wavesmith::Argument::local(*bytes),
                None => wavesmith::Argument::null(),
            });
            let arguments: Vec<_> = arguments.collect();
            let outcome = without_gil(python, || self.0.launch(kernel, &launch, &arguments))?;
            Ok(Outcome {
                printed: outcome.printed,
                instructions: outcome.statistics.instructions,
                cycles: outcome.statistics.timing.map(|timing| timing.cycles),
                reports: reports(python, &outcome.reports)?.unbind(),
            })
        }
    }

    /// Runs the command line. The first argument is the path of the `wavesmith` script, which `wavesmith test` starts
    /// again.
    #[pyfunction]
    fn command_line(python: Python<'_>, arguments: Vec<OsString>) -> u8 {
        let program = arguments.first().and_then(|path| std::path::absolute(path).ok());
        python.detach(|| wavesmith::cli::main(arguments, program))
    }
}
