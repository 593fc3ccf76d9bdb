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
pub use rocm::{Rocm, dev_cache};

/// Turns a function of a [`Bed`] into a test on each runtime that it names. The list comes right
/// after `#[apply(on_runtimes)]`, as in `#[runtimes(installed, rocm_6_3, rocm_7)]`.
macro_rules! on_runtimes {
    (@rocm installed) => { $crate::harness::Rocm::Installed };
    (@rocm rocm_6_3) => { $crate::harness::Rocm::V6_3 };
    (@rocm rocm_7) => { $crate::harness::Rocm::V7 };
    (
        $(#[doc = $doc:literal])*
        #[runtimes($($runtime:ident),+)]
        $(#[$attribute:meta])*
        fn $name:ident($bed:ident: $type:ty) $body:block
    ) => {
        $(#[doc = $doc])*
        $(#[$attribute])*
        fn $name($bed: $type) $body

        mod $name {
            $(
                #[test]
                fn $runtime() {
                    let rocm = $crate::harness::on_runtimes!(@rocm $runtime);
                    $crate::harness::Bed::test(rocm, super::$name);
                }
            )+
        }
    };
}

/// [`on_runtimes`] for both ends of the supported range, which is enough for most tests.
macro_rules! on_both_runtimes {
    ($($function:tt)*) => {
        $crate::harness::on_runtimes! { #[runtimes(installed, rocm_7)] $($function)* }
    };
}

pub(crate) use {on_both_runtimes, on_runtimes};
