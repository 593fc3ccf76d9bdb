//! What the tests share: a test bed per runtime, programs, bounded jobs, and readers for results.

mod audit;
mod bed;
mod job;
mod line;
mod profile;
mod programs;
mod rocm;

pub use bed::{AQLPROFILE, Bed, KERNEL_NS, allows_namespaces, skip};
pub use job::{Job, Output, Run};
pub use line::{Line, scan};
pub use macro_rules_attribute::apply;
pub use profile::{Profile, Stats};
pub use programs::{
    HAZARD, INTERCEPT_TEST, SUBMIT_LOOP, debug_library, dummy_code, lib_dir, library, repository,
};
pub use rocm::Rocm;

/// Turns a function of a [`Bed`] into one test per runtime.
macro_rules! on_both_runtimes {
    ($(#[$attribute:meta])* fn $name:ident($bed:ident: $type:ty) $body:block) => {
        $(#[$attribute])*
        fn $name($bed: $type) $body

        mod $name {
            use $crate::harness::{Bed, Rocm};

            #[test]
            fn installed() {
                Bed::test(Rocm::Installed, super::$name);
            }

            #[test]
            fn rocm_6_3() {
                Bed::test(Rocm::V6_3, super::$name);
            }
        }
    };
}

pub(crate) use on_both_runtimes;
