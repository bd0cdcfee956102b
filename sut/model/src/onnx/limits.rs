//! What may be given to `rten-shape-inference`, and what is kept of its answers.
//!
//! It trusts its graph: it computes in 32 bits unchecked, indexes by the file's numbers, and
//! allocates as many dimensions as it is told to.

use std::collections::HashSet;

use rten_shape_inference::{SymExpr, SymTensor};

const MAX_AXES: usize = 32;
/// Of a longer list only the length is followed. A `Pad` takes two values for each axis.
pub const MAX_VALUES: usize = 2 * MAX_AXES;
/// Of a node's inputs, and of an attribute's items. Each may add a level to an expression.
pub const LONGEST_LIST: usize = 1024;

/// Whether the rule of `operator` can be applied to these, which are [`settled`] or unknown.
pub fn allow(operator: &str, inputs: &[Option<SymTensor>]) -> bool {
    let input = |at: usize| inputs.get(at)?.as_ref();
    let values = |at| Some(input(at)?.to_constant()?.into_vec());
    let largest = |at| values(at).into_iter().flatten().map(|one| i64::from(one).abs()).max();
    let operands = || largest(0).zip(largest(1));
    match operator {
        "Add" | "Sub" => operands().is_none_or(|(a, b)| a + b <= i32::MAX.into()),
        "Mul" => operands().is_none_or(|(a, b)| a * b <= i32::MAX.into()),
        "ConstantOfShape" => values(0).is_some(),
        "Expand" => values(1).is_some(),
        "Flatten" => input(0).is_some_and(has_countable_elements),
        "Reshape" => values(1).is_some_and(|sizes| {
            !sizes.contains(&-1) || input(0).is_some_and(has_countable_elements)
        }),
        "Range" => (0..3).all(|at| values(at).is_none_or(|values| !values.is_empty())),
        "Slice" => values(4).is_none_or(|steps| !steps.contains(&0)),
        "Unsqueeze" => {
            input(0).and_then(SymTensor::ndim).zip(values(1)).is_none_or(|(rank, axes)| {
                let (rank, mut seen) = ((rank + axes.len()) as i32, HashSet::new());
                axes.iter().all(|axis| seen.insert(axis.rem_euclid(rank)))
            })
        }
        _ => true,
    }
}

/// The same in plain numbers. `None` if its shape is open or out of range.
pub fn settled(value: &SymTensor) -> Option<SymTensor> {
    let plain = |expression: &SymExpr| evaluate(expression).map(SymExpr::Value);
    if let Some(scalar) = value.as_scalar().and_then(plain) {
        return Some(SymTensor::from_scalar(scalar));
    }
    let short = value.as_vector().filter(|values| values.len() <= MAX_VALUES);
    if let Some(values) = short.and_then(|values| values.iter().map(plain).collect()) {
        return Some(SymTensor::from_vec(values));
    }
    let size = |dim| evaluate(&dim).filter(|&size| size >= 0).map(SymExpr::Value);
    let shape = value.shape().filter(|shape| shape.len() <= MAX_AXES)?;
    shape.map(size).collect::<Option<_>>().map(SymTensor::from_shape)
}

/// In whatever order its dimensions are multiplied. One of unknown shape has none to multiply.
fn has_countable_elements(value: &SymTensor) -> bool {
    let mut dims = value.shape().into_iter().flatten();
    dims.try_fold(1_i32, |count, dim| count.checked_mul(evaluate(&dim)?.max(1))).is_some()
}

/// Never `i32::MIN`, which cannot be negated.
fn evaluate(expression: &SymExpr) -> Option<i32> {
    let both = |a, b, of: fn(i64, i64) -> Option<i64>| of(evaluate(a)?.into(), evaluate(b)?.into());
    let value = match expression {
        SymExpr::Value(value) => (*value).into(),
        SymExpr::Neg(a) => -i64::from(evaluate(a)?),
        SymExpr::Add(a, b) => both(a, b, i64::checked_add)?,
        SymExpr::Sub(a, b) => both(a, b, i64::checked_sub)?,
        SymExpr::Mul(a, b) => both(a, b, i64::checked_mul)?,
        SymExpr::Div(a, b) => both(a, b, i64::checked_div)?,
        SymExpr::DivCeil(a, b) => both(a, b, |a, b| (b > 0).then(|| (a + b - 1).div_euclid(b)))?,
        SymExpr::Max(a, b) => both(a, b, |a, b| Some(a.max(b)))?,
        SymExpr::Min(a, b) => both(a, b, |a, b| Some(a.min(b)))?,
        // Plain numbers are broadcast at once, so this has a symbol in it.
        SymExpr::Var(_) | SymExpr::Broadcast(..) => return None,
    };
    i32::try_from(value).ok().filter(|&value| value != i32::MIN)
}
