//! Facts about AMD GPUs: processors, instructions, descriptors and metadata.
