//! Raw bindings for HSA, aqlprofile and the rocprofiler v1 API.
