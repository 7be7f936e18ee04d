//! Loads AMD GPU code objects and runs their kernels.
