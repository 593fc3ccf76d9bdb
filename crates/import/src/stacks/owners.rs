//! Tells the user's own code from libraries, by where it lies and what it is called.

use hsaprof_model::Owner;

/// Python packages whose job is to launch kernels for others.
const FRAMEWORKS: &str = "torch torchvision torchaudio functorch triton cupy cupyx cupy_backends jax jaxlib \
    jax_plugins tinygrad tensorflow numpy numba hip aiter flash_attn xformers apex hsaprof";
/// torch.profiler drops the directory of the standard library. These stand around launches.
const STANDARD_MODULES: &str =
    "asyncio concurrent multiprocessing contextlib.py copy.py functools.py runpy.py threading.py";
/// How the file names of runtimes and GPU libraries start.
const SYSTEM_MODULES: &str = "python libpython ld-linux libc. libstdc++ libc++ libgcc libgfortran libgomp libomp \
    libffi libamd libhip libhsa libroc librccl libMIOpen libOpenCL libtorch libc10 libmpi __triton_launcher hip_utils";
/// Templates that are compiled into the user's program, and Fortran's static library for HIP.
const SYSTEM_FUNCTIONS: &str = "std:: __gnu_cxx:: thrust:: rocprim:: hipcub:: Kokkos:: RAJA:: at:: c10:: pybind11:: hipfort hipLaunchKernelGGL hipExtLaunchKernelGGL";

fn has_word(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

fn starts_with_any(text: &str, starts: &str) -> bool {
    starts
        .split_whitespace()
        .any(|start| text.starts_with(start))
}

fn first_part(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}

/// `None` unless it is part of Python or of an installed package.
fn of_installed(path: &str, installed: &[String]) -> Option<Owner> {
    let in_site = ["/site-packages/", "/dist-packages/"]
        .into_iter()
        .find_map(|site| path.rsplit_once(site));
    let package = match in_site {
        Some((_, rest)) => first_part(rest),
        None if path.contains("/lib/python3") || path.contains("/lib64/python3") => {
            return Some(Owner::System);
        }
        None => {
            let holds = |root: &&String| {
                path.strip_prefix(*root)
                    .is_some_and(|rest| first_part(rest).is_empty())
            };
            installed.iter().rfind(holds)?.rsplit('/').next()?
        }
    };
    Some(if has_word(FRAMEWORKS, package) {
        Owner::System
    } else {
        Owner::Package
    })
}

/// `installed` is as in a capture's `SymbolSearch`.
pub(crate) fn of_python(file: &str, installed: &[String]) -> Owner {
    // That of `python -c`, but also what libraries pass to `exec`, and the start of a spawned worker.
    if file == "<string>" {
        return Owner::Package;
    }
    let is_typed_in = starts_with_any(file, "<stdin> <python-input <ipython-input");
    let is_generated = (file.starts_with('<') && !is_typed_in) || file.contains("/torchinductor_");
    let top = first_part(file);
    if file.is_empty()
        || is_generated
        || has_word(FRAMEWORKS, top)
        || has_word(STANDARD_MODULES, top)
    {
        return Owner::System;
    }
    // What pip writes to start a package, such as `bin/vllm`.
    let is_launcher = file
        .rsplit_once("/bin/")
        .is_some_and(|(_, name)| !name.contains(['/', '.']));
    of_installed(file, installed).unwrap_or(if is_launcher {
        Owner::Package
    } else {
        Owner::User
    })
}

/// `None` for one that may be the user's.
pub(crate) fn of_module(path: &str, installed: &[String]) -> Option<Owner> {
    if starts_with_any(path.rsplit('/').next()?, SYSTEM_MODULES) {
        return Some(Owner::System);
    }
    let is_distributed = starts_with_any(path, "/usr/lib /usr/bin/ /lib/ /lib64/ /opt/rocm");
    of_installed(path, installed).or(is_distributed.then_some(Owner::Package))
}

/// `source` is empty if it is unknown. A library that was built without it is seldom the user's.
pub(crate) fn of_native(
    function: &str,
    source: &str,
    module: &str,
    is_program: bool,
    installed: &[String],
) -> Owner {
    let is_system_header = source.contains("/include/")
        && (starts_with_any(source, "/usr/ /opt/") || source.contains("-packages/"));
    if is_system_header || starts_with_any(function, SYSTEM_FUNCTIONS) {
        return Owner::System;
    }
    let otherwise = if is_program || !source.is_empty() {
        Owner::User
    } else {
        Owner::Package
    };
    of_module(module, installed).unwrap_or(otherwise)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_files_have_their_owners() {
        let installed = [
            "/opt/wheels/cupy".to_owned(),
            "/opt/wheels/six.py".to_owned(),
        ];
        for (owner, files) in [
            (
                Owner::User,
                "/home/a/torch/train.py train.py <stdin> /opt/wheels/cupy_test.py /home/a/bin/run.py",
            ),
            (
                Owner::Package,
                "/venv/lib/python3.12/site-packages/vllm/model.py /venv/bin/vllm <string> /opt/wheels/six.py",
            ),
            (
                Owner::System,
                "/usr/lib/python3/dist-packages/torch/nn/linear.py /usr/lib/python3.11/threading.py",
            ),
            (
                Owner::System,
                "torch/nn/linear.py <eval_with_key>.3 /opt/wheels/cupy/core.py /tmp/torchinductor_a/x.py",
            ),
        ] {
            for file in files.split(' ') {
                assert_eq!(of_python(file, &installed), owner, "{file}");
            }
        }
    }

    #[test]
    fn native_frames_have_their_owners() {
        for (owner, function, source, module) in [
            (Owner::User, "solve", "", "/home/a/app"),
            (
                Owner::User,
                "solve",
                "/home/a/solve.cpp",
                "/home/a/libsolve.so",
            ),
            (Owner::Package, "solve", "", "/home/a/libsolve.so"),
            (Owner::Package, "ggml_mul", "", "/usr/lib/libggml-hip.so"),
            (
                Owner::System,
                "rocblas_sgemm",
                "",
                "/opt/rocm/lib/librocblas.so.5",
            ),
            (
                Owner::System,
                "hipMalloc<int>",
                "/opt/rocm/include/hip/hip_runtime_api.h",
                "/home/a/app",
            ),
            (
                Owner::System,
                "Kokkos::parallel_for<F>",
                "/home/a/kokkos/Parallel.hpp",
                "/home/a/app",
            ),
        ] {
            assert_eq!(
                of_native(function, source, module, module.ends_with("app"), &[]),
                owner,
                "{function}"
            );
        }
    }
}
