//! Follows a sample's size through a TFLite or IR graph that leaves it open. Those files state every
//! dimension that is fixed, so only the open ones are worked out, for the layers of convolutional
//! networks. What follows any other layer stays open, and is not counted.

use wattrig_types::TensorSpec;

use crate::graph::Stated;

/// No layer that is followed has more axes or inputs. A damaged file could have millions.
pub(crate) const MAX_LIST: usize = 64;

/// How the shape of a layer's output follows from those of its inputs.
pub(crate) enum Rule {
    /// A convolution or a pool, with a window for each of its spatial axes.
    Slide(Vec<Window>),
    /// What is added to each axis.
    Pad(Vec<i64>),
    /// Which of the input's axes each of the output's is.
    Transpose(Vec<i64>),
    /// Along this axis, which counts from the end if it is negative.
    Concatenate(i64),
    /// A reshape. It is followed only if it gives one row for each sample.
    Flatten,
    /// Element by element, with NumPy's broadcasting.
    Broadcast,
}

pub(crate) struct Window {
    pub axis: usize,
    pub kernel: u64,
    pub stride: u64,
    pub dilation: u64,
    /// On both sides together. `None` is as much as keeps the size at a stride of 1.
    pub padding: Option<u64>,
    /// A last window that does not quite fit still counts.
    pub rounds_up: bool,
}

pub(crate) fn stated(input: &TensorSpec) -> Stated {
    input.shape.iter().map(|size| size.map(|size| size as u64)).collect()
}

/// Gives the open dimensions of `shape` the sizes that `known` has for them.
pub(crate) fn fill(shape: &mut Stated, known: &[Option<u64>]) {
    if shape.len() == known.len() {
        shape.iter_mut().zip(known).for_each(|(size, known)| *size = size.or(*known));
    }
}

impl Rule {
    pub fn fill(&self, output: &mut Stated, inputs: &[&Stated]) {
        let is_plausible = inputs.iter().all(|input| input.len() <= MAX_LIST);
        if let Some(known) = is_plausible.then(|| self.output(inputs)).flatten() {
            fill(output, &known);
        }
    }

    fn output(&self, inputs: &[&Stated]) -> Option<Stated> {
        let mut shape = (*inputs.first()?).clone();
        match self {
            Self::Slide(windows) => {
                for window in windows {
                    let size = shape.get_mut(window.axis)?;
                    *size = size.and_then(|size| window.positions(size));
                }
            }
            Self::Pad(added) if added.len() == shape.len() => {
                for (size, &added) in shape.iter_mut().zip(added) {
                    *size = size.and_then(|size| size.checked_add_signed(added));
                }
            }
            Self::Pad(_) => return None,
            Self::Transpose(axes) => {
                return axes.iter().map(|&axis| shape.get(axis as usize).copied()).collect();
            }
            Self::Concatenate(axis) => {
                let axis = axis.checked_rem_euclid(shape.len() as i64)? as usize;
                let mut sizes = inputs.iter().map(|input| *input.get(axis)?);
                shape[axis] = sizes.try_fold(0_u64, |sum, size| sum.checked_add(size?));
            }
            Self::Flatten => {
                let (_, sample) = shape.split_first().filter(|(batch, _)| batch.is_none())?;
                let row = sample.iter().try_fold(1_u64, |row, &size| row.checked_mul(size?));
                return Some(vec![None, row]);
            }
            Self::Broadcast => return Some(broadcast(inputs)),
        }
        Some(shape)
    }
}

impl Window {
    fn positions(&self, size: u64) -> Option<u64> {
        let stride = Some(self.stride).filter(|&stride| stride > 0)?;
        let Some(padding) = self.padding else { return Some(size.div_ceil(stride)) };
        let reach = self.kernel.checked_sub(1)?.checked_mul(self.dilation)?.checked_add(1)?;
        let travel = size.checked_add(padding)?.checked_sub(reach)?;
        Some(1 + if self.rounds_up { travel.div_ceil(stride) } else { travel / stride })
    }
}

fn broadcast(inputs: &[&Stated]) -> Stated {
    let rank = inputs.iter().map(|input| input.len()).max().unwrap_or(0);
    let mut shape = vec![Some(1); rank];
    for input in inputs {
        for (size, &other) in shape.iter_mut().rev().zip(input.iter().rev()) {
            *size = match (*size, other) {
                (Some(1), _) => other,
                (None, Some(2..)) => other,
                _ => *size,
            };
        }
    }
    shape
}
