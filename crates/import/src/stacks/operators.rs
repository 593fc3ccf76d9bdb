//! PyTorch's operators, from the functions through which they are called.

/// The common overloads whose names are in lower case, as they follow an operator's name.
const OVERLOADS: &str = "_out _grad_input _output _int _float _vec _dim_max _dim_min _dim _dimname _names _dtype_layout _dtype \
    _device _self _other _scalar _source _src _value _values _stable _start_step _start _correction _generator _low _from _periodic";
/// How those operators end whose own names end like an overload.
const NOT_OVERLOADS: &str = "_batch_dim dense_dim sparse_dim _except_dim _along_dim unique_dim refine_names _grid_generator _resize_output _copy_from";

/// `at::_ops::add__Tensor::call` gives `aten::add_`. The name of that structure joins the operator
/// to its overload with `_`, so where the first ends is known only by custom.
pub(crate) fn operator_of(function: &str) -> Option<String> {
    let structure = function
        .strip_prefix("at::_ops::")?
        .strip_suffix("::call")?;
    let mut joints = structure.match_indices('_').map(|(at, _)| at);
    let capital = joints.find(|&at| structure[at + 1..].starts_with(char::is_uppercase));
    let mut name = &structure[..capital.unwrap_or(structure.len())];
    while !NOT_OVERLOADS
        .split_whitespace()
        .any(|ending| name.ends_with(ending))
        && let Some(stem) = OVERLOADS
            .split_whitespace()
            .find_map(|overload| name.strip_suffix(overload))
        && !stem.is_empty()
    {
        name = stem;
    }
    Some(format!("aten::{name}"))
}

/// `torch::autograd::generated::AddmmBackward0::apply` gives `AddmmBackward0`. A node that is
/// written in Python or compiled has no such function, and only the engine's is left.
pub(crate) fn backward_node_of(function: &str) -> Option<&str> {
    match function.strip_prefix("torch::autograd::")? {
        "Engine::evaluate_function" => Some("autograd"),
        "AccumulateGrad::apply" => Some("AccumulateGrad"),
        other => other.strip_prefix("generated::")?.strip_suffix("::apply"),
    }
}

#[cfg(test)]
mod tests {
    use hsaprof_capture::names::function_name;

    use super::*;

    #[test]
    fn an_operator_has_the_name_that_torch_profiler_gives_it() {
        let symbol = b"_ZN2at4_ops5addmm4callERKNS_6TensorES4_S4_RKN3c106ScalarES8_";
        assert_eq!(operator_of(&function_name(symbol)).unwrap(), "aten::addmm");
        assert_eq!(operator_of("at::_ops::addmm::redispatch"), None);
        for (structure, name) in [
            ("add__Tensor", "add_"),
            ("sum_dim_IntList", "sum"),
            ("_to_copy", "_to_copy"),
            ("max_dim_max", "max"),
            ("to_dtype_layout", "to"),
            ("take_along_dim_out", "take_along_dim"),
            ("_values", "_values"),
        ] {
            assert_eq!(
                operator_of(&format!("at::_ops::{structure}::call")),
                Some(format!("aten::{name}"))
            );
        }
    }
}
