//! `wavesmith._native`, which `wavesmith/__init__.py` wraps. All that takes time is done without the GIL.

use pyo3::prelude::*;

pyo3::create_exception!(
    wavesmith,
    Error,
    pyo3::exceptions::PyException,
    "What Wavesmith refuses, or finds wrong in a kernel."
);

fn detached<T: Send>(python: Python<'_>, work: impl FnOnce() -> Result<T, wavesmith::Error> + Send) -> PyResult<T> {
    python.detach(|| wavesmith::Error::catch(work)).map_err(|error| Error::new_err(error.to_string()))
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
    use super::detached;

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
            let mut compiler = detached(python, || wavesmith::Compiler::new(mcpu))?;
            (compiler.features, compiler.level, compiler.line_table) = (vec![mattr], level, line_table);
            (compiler.clang.flags, compiler.clang.source_lines) = (clang_flags, line_table);
            Ok(Self(compiler))
        }

        /// The output, and clang's warnings.
        fn compile(&self, python: Python<'_>, inputs: Vec<Input>, as_assembly: bool) -> PyResult<(Vec<u8>, String)> {
            let mut compiler = self.0.clone();
            compiler.output = if as_assembly { FileType::Assembly } else { FileType::CodeObject };
            detached(python, || {
                compiler.compile(&sources(&inputs)?).map(|compiled| (compiled.bytes, compiled.warnings))
            })
        }

        fn report(&self, python: Python<'_>, inputs: Vec<Input>) -> PyResult<String> {
            detached(python, || Ok(self.0.report(&sources(&inputs)?, false)?.to_json()))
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
            let usual = if checks { EmulatorOptions::default().instruction_budget } else { u64::MAX };
            let options = EmulatorOptions { checks, instruction_budget: budget.unwrap_or(usual), seed: 0 };
            detached(python, || match name.parse()? {
                wavesmith::DeviceName::Emulator => Ok(wavesmith::Device::emulator_with(options, false)),
                wavesmith::DeviceName::Gpu(index) => wavesmith::Device::gpu(index, time_limit),
            })
            .map(Self)
        }

        fn target(&self, python: Python<'_>) -> String {
            python.detach(|| self.0.target().to_string())
        }

        fn load(&self, python: Python<'_>, code: &[u8]) -> PyResult<Program> {
            detached(python, || self.0.load(code).map(Program))
        }

        fn upload(&self, python: Python<'_>, bytes: &[u8], is_writable: bool) -> PyResult<Buffer> {
            let upload = || if is_writable { self.0.upload(bytes) } else { self.0.upload_read_only(bytes) };
            detached(python, upload).map(Buffer)
        }
    }

    #[pyclass(frozen)]
    struct Buffer(wavesmith::Buffer<u8>);

    #[pymethods]
    impl Buffer {
        /// The buffer's first `size` bytes, read straight into Python's memory.
        fn read<'py>(&self, python: Python<'py>, size: usize) -> PyResult<Bound<'py, PyBytes>> {
            PyBytes::new_with(python, size, |bytes| detached(python, || self.0.read_into(bytes)))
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
    type Typed = (bool, usize, Option<usize>);

    fn elements(typed: Option<Typed>) -> Elements {
        let Some((is_float, width, value_size)) = typed else { return Elements::Untyped };
        let element = if is_float { ElementType::Float(width) } else { ElementType::Integer(width) };
        value_size.map_or(Elements::Buffer(element), |size| Elements::Value(element, size))
    }

    /// Refuses buffers that would not fit the host's memory, before Python copies the first of them.
    #[pyfunction]
    fn require_room(python: Python<'_>, bytes: u64) -> PyResult<()> {
        detached(python, || wavesmith::require_room("the kernel's buffers", bytes))
    }

    #[pyclass(frozen)]
    struct Program(wavesmith::Program);

    #[pymethods]
    impl Program {
        fn kernels(&self) -> Vec<String> {
            self.0.code_object().kernels.iter().map(|kernel| kernel.metadata.name.clone()).collect()
        }

        /// The warnings about the arguments' element types.
        fn check_elements(
            &self,
            python: Python<'_>,
            kernel: Option<&str>,
            arguments: Vec<Option<Typed>>,
        ) -> PyResult<Vec<String>> {
            let arguments: Vec<_> = arguments.into_iter().map(elements).collect();
            detached(python, || Ok(self.0.code_object().kernel(kernel)?.check_elements(&arguments)?))
        }

        /// What the kernel printed, and the instructions that the emulator executed.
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
            let outcome = detached(python, || self.0.launch(kernel, &launch, &arguments))?;
            Ok((outcome.printed, outcome.statistics.instructions))
        }
    }

    /// The first argument is the path of a program that is this command line.
    #[pyfunction]
    fn command_line(python: Python<'_>, arguments: Vec<OsString>) -> u8 {
        let program = arguments.first().and_then(|path| std::path::absolute(path).ok());
        python.detach(|| wavesmith::cli::main(arguments, program))
    }
}
