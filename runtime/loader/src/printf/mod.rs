//! What kernels print. OpenCL leaves records in a buffer, and HIP sends messages to the host while it runs.

mod format;
pub mod hip;
pub mod opencl;
