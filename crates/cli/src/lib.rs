//! A profiler for AMD GPUs that is cheap enough to leave on.
