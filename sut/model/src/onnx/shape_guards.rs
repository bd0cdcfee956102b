//! Protects the crate `rten-shape-inference` from a hostile ONNX file. That crate can overflow 32
//! bits, use the file's numbers as unchecked indices, and allocate any number of dimensions.
//!
//! A `SymTensor` is that crate's knowledge of a tensor: its shape, and the values of a scalar or a
//! 1-D tensor. Each number is a `SymExpr`, an expression that may contain unknown symbols.

use std::collections::HashSet;

use rten_shape_inference::{SymExpr, SymTensor};

const MAX_AXES: usize = 32;
/// The most values that are kept of a 1-D tensor. The operator `Pad` takes two values per axis.
pub const MAX_KEPT_VALUES: usize = 2 * MAX_AXES;
/// The most inputs of a node, or items of an attribute. More could give too deep a `SymExpr`.
pub const MAX_LIST_LENGTH: usize = 1024;

/// Whether the crate can infer `operator`'s output shapes without a panic or a huge allocation.
/// Each input must be unknown, or a result of [`to_plain_numbers`].
pub fn is_safe_to_infer(operator: &str, inputs: &[Option<SymTensor>]) -> bool {
    let first = inputs.first().and_then(Option::as_ref);
    match operator {
        "Add" | "Sub" | "Mul" => match (max_magnitude(inputs, 0), max_magnitude(inputs, 1)) {
            (Some(a), Some(b)) if operator == "Mul" => a * b <= i32::MAX.into(),
            (Some(a), Some(b)) => a + b <= i32::MAX.into(),
            _ => true,
        },
        "ConstantOfShape" => values(inputs, 0).is_some(), // This input is the output's shape.
        "Expand" => values(inputs, 1).is_some(),          // This input is the shape to expand to.
        "Flatten" => first.is_some_and(element_count_fits),
        "Reshape" => values(inputs, 1) // A size of -1 is computed from the element count.
            .is_some_and(|sizes| !sizes.contains(&-1) || first.is_some_and(element_count_fits)),
        // The crate reads item 0 of each input: the start, the limit and the step.
        "Range" => (0..3).all(|index| values(inputs, index).is_none_or(|list| !list.is_empty())),
        "Slice" => values(inputs, 4).is_none_or(|steps| !steps.contains(&0)),
        "Unsqueeze" => {
            first.and_then(SymTensor::ndim).zip(values(inputs, 1)).is_none_or(|(rank, axes)| {
                let new_rank = (rank + axes.len()) as i32;
                let mut seen = HashSet::new(); // No new axis may be listed twice.
                axes.iter().all(|axis| seen.insert(axis.rem_euclid(new_rank)))
            })
        }
        _ => true,
    }
}

/// The values of the input at `index`, or `None` if they are not all known.
fn values(inputs: &[Option<SymTensor>], index: usize) -> Option<Vec<i32>> {
    Some(inputs.get(index)?.as_ref()?.to_constant()?.into_vec())
}

fn max_magnitude(inputs: &[Option<SymTensor>], index: usize) -> Option<i64> {
    values(inputs, index)?.into_iter().map(|value| i64::from(value).abs()).max()
}

/// Evaluates each expression. `None` if a size is unknown or negative, or there are too many axes.
pub fn to_plain_numbers(tensor: &SymTensor) -> Option<SymTensor> {
    if let Some(scalar) = tensor.as_scalar().and_then(evaluate) {
        return Some(SymTensor::from_scalar(SymExpr::Value(scalar)));
    }
    if let Some(items) = tensor.as_vector()
        && items.len() <= MAX_KEPT_VALUES
        && let Some(values) = items.iter().map(|item| evaluate(item).map(SymExpr::Value)).collect()
    {
        return Some(SymTensor::from_vec(values));
    }
    let shape = tensor.shape().filter(|shape| shape.len() <= MAX_AXES)?;
    let sizes = shape.map(|dim| evaluate(&dim).filter(|&size| size >= 0).map(SymExpr::Value));
    sizes.collect::<Option<_>>().map(SymTensor::from_shape)
}

/// Whether the dimensions, if known, can be multiplied in any order without overflowing 32 bits.
fn element_count_fits(value: &SymTensor) -> bool {
    let mut dims = value.shape().into_iter().flatten();
    dims.try_fold(1_i32, |count, dim| count.checked_mul(evaluate(&dim)?.max(1))).is_some()
}

/// Returns `None` for an unknown symbol or an overflow, and for `i32::MIN`, which has no negation.
fn evaluate(expression: &SymExpr) -> Option<i32> {
    let value = match expression {
        SymExpr::Value(value) => (*value).into(),
        SymExpr::Neg(a) => -i64::from(evaluate(a)?),
        SymExpr::Add(a, b) => binary(a, b, i64::checked_add)?,
        SymExpr::Sub(a, b) => binary(a, b, i64::checked_sub)?,
        SymExpr::Mul(a, b) => binary(a, b, i64::checked_mul)?,
        SymExpr::Div(a, b) => binary(a, b, i64::checked_div)?,
        SymExpr::DivCeil(a, b) => binary(a, b, |a, b| (b > 0).then(|| (a + b - 1).div_euclid(b)))?,
        SymExpr::Max(a, b) => binary(a, b, |a, b| Some(a.max(b)))?,
        SymExpr::Min(a, b) => binary(a, b, |a, b| Some(a.min(b)))?,
        // The crate broadcasts plain numbers at once, so a remaining `Broadcast` has a symbol.
        SymExpr::Var(_) | SymExpr::Broadcast(..) => return None,
    };
    i32::try_from(value).ok().filter(|&value| value != i32::MIN)
}

fn binary(a: &SymExpr, b: &SymExpr, operation: fn(i64, i64) -> Option<i64>) -> Option<i64> {
    operation(evaluate(a)?.into(), evaluate(b)?.into())
}
