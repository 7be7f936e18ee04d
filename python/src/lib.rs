//! The extension module `wavesmith._native`, which `wavesmith/__init__.py` wraps. Anything slow runs without the GIL.

use pyo3::prelude::*;

pyo3::create_exception!(
    wavesmith,
    Error,
    pyo3::exceptions::PyException,
    "An error from Wavesmith. Its attributes are `kind`, `reason`, `file`, `line` and `column`."
);

fn exception(python: Python<'_>, error: &wavesmith::Error) -> PyResult<PyErr> {
    let exception = Error::new_err(error.to_string());
    let value = exception.value(python);
    value.setattr("kind", error.kind().name())?;
    value.setattr("reason", error.reason())?;
    value.setattr("file", error.file())?;
    value.setattr("line", error.line())?;
    value.setattr("column", error.column())?;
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
    use std::time::Duration;

    use pyo3::prelude::*;
    use pyo3::pybacked::PyBackedBytes;
    use pyo3::types::PyBytes;
    use wavesmith::{ElementType, Elements, EmulatorOptions, FileType, Launch, Source};

    #[pymodule_export]
    use super::Error;
    use super::without_gil;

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

    #[pyclass(frozen)]
    struct Compiler(wavesmith::Compiler);

    #[pymethods]
    impl Compiler {
        #[new]
        fn new(
            python: Python<'_>,
            mcpu: &str,
            mattr: String,
            level: u8,
            line_table: bool,
            clang_flags: Vec<String>,
        ) -> PyResult<Self> {
            let mut compiler = without_gil(python, || wavesmith::Compiler::new(mcpu))?;
            compiler.features = vec![mattr];
            compiler.level = level;
            compiler.line_table = line_table;
            compiler.clang.flags = clang_flags;
            compiler.clang.source_lines = line_table;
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
    }

    #[pyclass(frozen)]
    struct Buffer(wavesmith::Buffer<u8>);

    #[pymethods]
    impl Buffer {
        /// The buffer's first `size` bytes, read straight into Python's memory.
        fn read<'py>(&self, python: Python<'py>, size: usize) -> PyResult<Bound<'py, PyBytes>> {
            PyBytes::new_with(python, size, |bytes| without_gil(python, || self.0.read_into(bytes)))
        }
    }

    #[derive(FromPyObject)]
    enum Argument {
        Buffer(Py<Buffer>),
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

        /// Runs a kernel. Returns what it printed, and how many instructions the emulator executed.
        fn launch(
            &self,
            python: Python<'_>,
            kernel: Option<&str>,
            shape: Shape,
            arguments: Vec<Option<Argument>>,
        ) -> PyResult<(Vec<u8>, u64)> {
            let (grid, work_group, global_offset, dynamic_lds_bytes) = shape;
            let launch = Launch { work_group, global_offset, dynamic_lds_bytes, ..Launch::new(&grid) };
            let arguments = arguments.iter().map(|argument| match argument {
                Some(Argument::Buffer(buffer)) => wavesmith::Argument::buffer(&buffer.get().0),
                Some(Argument::Value(bytes)) => wavesmith::Argument::bytes(bytes),
                Some(Argument::Local(bytes)) => wavesmith::Argument::local(*bytes),
                None => wavesmith::Argument::null(),
            });
            let arguments: Vec<_> = arguments.collect();
            let outcome = without_gil(python, || self.0.launch(kernel, &launch, &arguments))?;
            Ok((outcome.printed, outcome.statistics.instructions))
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
