//! The names of Fortran procedures as their authors wrote them, from the symbols of GCC and Flang.

/// Its symbol does not hold its name.
const MAIN_PROGRAM: &str = "main program";

/// `source` is empty if it is unknown. `None` if the symbol is not known to be Fortran's.
pub(super) fn procedure_name(symbol: &str, source: &str) -> Option<String> {
    // What follows a dot is the compiler's, as in `relax._omp_fn.0`.
    let stem = |symbol: &str| symbol.split('.').next().unwrap_or_default().to_owned();
    if let Some((module, name)) = symbol
        .strip_prefix("__")
        .and_then(|rest| rest.split_once("_MOD_"))
    {
        // Here it is a submodule.
        return Some(format!("{}::{}", stem(module), stem(name)));
    }
    let symbol = stem(symbol);
    if matches!(&*symbol, "MAIN__" | "MAIN_" | "_QQmain") {
        return Some(MAIN_PROGRAM.into());
    } else if let Some(parts) = symbol
        .strip_prefix("_Q")
        .filter(|rest| rest.starts_with(['M', 'F', 'P']))
    {
        // Names are in lower case, and a capital stands before each.
        let names = parts.split(|letter: char| letter.is_ascii_uppercase());
        return Some(
            names
                .filter(|name| !name.is_empty())
                .collect::<Vec<_>>()
                .join("::"),
        );
    }
    let extension = source.rsplit_once('.')?.1.to_lowercase();
    let is_fortran = ["f", "for", "f77", "f90", "f95", "f03", "f08", "f18"].contains(&&*extension);
    symbol
        .strip_suffix('_')
        .filter(|_| is_fortran)
        .map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_procedure_has_its_module_and_none_of_the_compilers_additions() {
        for (symbol, source, name) in [
            ("__solver_MOD_relax._omp_fn.0", "", Some("solver::relax")),
            ("__solver.inner_MOD_relax", "", Some("solver::relax")),
            ("MAIN__._omp_fn.1", "", Some(MAIN_PROGRAM)),
            ("halves_._omp_fn.0", "/a/heat.F90", Some("halves")),
            ("_QQmain..omp_par", "", Some(MAIN_PROGRAM)),
            ("_QMsolverPrelax", "", Some("solver::relax")),
            ("_QMsolverFrelaxPsweep", "", Some("solver::relax::sweep")),
            ("_QFPshift", "", Some("shift")),
            ("add_", "/a/add.c", None),
            ("_Queue_push", "", None),
        ] {
            assert_eq!(procedure_name(symbol, source).as_deref(), name, "{symbol}");
        }
    }
}
