//! Makes seeded random inputs, so that a model can be timed without data.

use rand_mt::Mt;
use wattrig_types::{ElementType, Fault, Sha256, Tensor, TensorSpec};

use crate::keys::DataKeys;
use crate::sample_source::{Sample, SampleSource};
use crate::shape::sample_shape;

pub(crate) struct RandomInputs {
    inputs: Vec<(ElementType, Vec<usize>)>,
    sample_count: usize,
    seed: u64,
}

/// Returns a note for each input whose first dimension the user may mistake for the batch size.
/// `keys.shape` is the study key `shape`, with which the user gives the shape of one sample.
pub(crate) fn notes_on_batch_dimension(inputs: &[TensorSpec], keys: &DataKeys) -> Vec<String> {
    let notes = inputs.iter().filter_map(|input| match input.shape[..] {
        [None, ..] => Some(format!(
            "the open first dimension of {input} is taken to be 1; set `shape` for another size, or `batch` for several samples in one call"
        )),
        [Some(rows @ 2..), _, ..] if keys.shape.is_some() => Some(format!(
            "one sample is the whole of {input}; if its first dimension counts {rows} separate samples, use `batch`"
        )),
        _ => None,
    });
    notes.collect()
}

impl SampleSource for RandomInputs {
    fn len(&self) -> usize {
        self.sample_count
    }

    fn sample_bytes(&self) -> usize {
        self.inputs.iter().filter_map(|(element, shape)| element.bytes_for(shape)).sum()
    }

    fn shapes(&self) -> Vec<Vec<usize>> {
        self.inputs.iter().map(|(_, shape)| shape.clone()).collect()
    }

    fn describe(&self) -> String {
        "seeded random values".into()
    }

    fn sample(&self, index: usize) -> Result<Sample, Fault> {
        // Each sample has its own generator (Mersenne Twister), so no sample depends on another.
        let random =
            &mut Mt::new_with_key([self.seed as u32, (self.seed >> 32) as u32, index as u32]);
        let tensors =
            self.inputs.iter().map(|(element, shape)| random_tensor(*element, shape, random));
        Ok(Sample { tensors: tensors.collect(), ..Sample::default() })
    }

    fn check_and_hash(&self, _: usize) -> Result<Vec<Sha256>, Fault> {
        Ok(Vec::new()) // There is no file to check or to hash.
    }
}

impl RandomInputs {
    pub fn new(inputs: &[TensorSpec], sample_count: usize, seed: u64) -> Result<Self, Fault> {
        let inputs = inputs.iter().map(|input| Ok((input.element, sample_shape(input)?)));
        Ok(Self { inputs: inputs.collect::<Result<_, Fault>>()?, sample_count, seed })
    }
}

fn random_tensor(element: ElementType, shape: &[usize], random: &mut Mt) -> Tensor {
    let count: usize = shape.iter().product();
    let values = (0..count).map(|_| element_bytes(element, random.next_u32()));
    let data: Vec<u8> = values.flat_map(|bytes| bytes.into_iter().take(element.size())).collect();
    Tensor::new(element, shape.into(), data).expect("one value for each element")
}

/// Makes one little-endian element from `random_bits`, in the first `element.size()` bytes.
fn element_bytes(element: ElementType, random_bits: u32) -> [u8; 8] {
    let from_minus_1_to_1 = random_bits as i32 as f32 / i32::MAX as f32;
    let bits = match element {
        ElementType::Float32 => from_minus_1_to_1.to_bits(),
        ElementType::Float16 => half::f16::from_f32(from_minus_1_to_1).to_bits().into(),
        ElementType::Uint8 | ElementType::Int8 | ElementType::Int16 => random_bits,
        // These types hold indices or attention masks, for which only 0 and 1 are sure to be valid.
        ElementType::Int32 | ElementType::Int64 | ElementType::Bool => random_bits & 1,
    };
    u64::from(bits).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(shape: &[Option<usize>]) -> [TensorSpec; 1] {
        let element = ElementType::Float32;
        [TensorSpec { name: "x".into(), element, shape: shape.into(), quantization: None }]
    }

    fn sample(seed: u64, index: usize) -> Vec<Tensor> {
        let inputs = RandomInputs::new(&input(&[None, Some(500)]), 9, seed).unwrap();
        inputs.sample(index).unwrap().tensors
    }

    #[test]
    fn a_sample_depends_only_on_the_seed_and_its_index() {
        assert_eq!(sample(1, 2), sample(1, 2));
        assert!(sample(1, 2) != sample(1, 3) && sample(1, 2) != sample(1 + (1 << 32), 2));
        let tensor = &sample(1, 2)[0];
        assert_eq!(tensor.shape(), [1, 500]);
        assert!(tensor.decode(f32::from_le_bytes).iter().all(|value| value.abs() <= 1.0));
    }

    #[test]
    fn an_input_that_is_not_one_sample_of_known_size_is_refused() {
        let cases = [
            (vec![Some(1), None], "no fixed size"),
            (vec![Some(8), Some(3), Some(4), Some(4)], "fixed batch of 8"), // Taken as 8 images.
            (vec![Some(1), Some(usize::MAX)], "larger than 256.0 MiB"),
        ];
        for (shape, want) in cases {
            let fault = RandomInputs::new(&input(&shape), 1, 0).err().unwrap();
            assert!(fault.message.contains(want), "{fault}");
        }
    }
}
