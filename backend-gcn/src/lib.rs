//! Code generation for AMD GPUs, from lowered IR to code objects.
