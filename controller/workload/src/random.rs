//! Seeded inputs for timing a model without data.

use rand_mt::Mt;
use wattrig_types::{ElementType, Fault, Sha256, Tensor, TensorSpec};

use crate::shape::sample_shape;
use crate::source::{Sample, Source};

pub(crate) struct RandomInputs {
    inputs: Vec<(ElementType, Vec<usize>)>,
    count: usize,
    seed: u64,
}

impl Source for RandomInputs {
    fn len(&self) -> usize {
        self.count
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
        Ok(Sample { tensors: self.tensors(index as u32), ..Sample::default() })
    }

    fn check(&self, _: usize) -> Result<Vec<Sha256>, Fault> {
        Ok(Vec::new())
    }
}

impl RandomInputs {
    pub fn new(inputs: &[TensorSpec], count: usize, seed: u64) -> Result<Self, Fault> {
        let inputs = inputs.iter().map(|input| Ok((input.element, sample_shape(input)?)));
        Ok(Self { inputs: inputs.collect::<Result<_, Fault>>()?, count, seed })
    }

    fn tensors(&self, index: u32) -> Vec<Tensor> {
        let mut random = Mt::new_with_key([self.seed as u32, (self.seed >> 32) as u32, index]);
        let tensor = |(element, shape): &(ElementType, Vec<usize>)| {
            let values =
                (0..shape.iter().product()).map(|_: usize| value(*element, random.next_u32()));
            let data: Vec<u8> =
                values.flat_map(|bytes| bytes.into_iter().take(element.size())).collect();
            Tensor::new(*element, shape.clone(), data).expect("one value for each element")
        };
        self.inputs.iter().map(tensor).collect()
    }
}

/// One element, in the first bytes.
fn value(element: ElementType, bits: u32) -> [u8; 8] {
    let real = bits as i32 as f32 / i32::MAX as f32;
    let word = match element {
        ElementType::Float32 => real.to_bits(),
        ElementType::Float16 => half::f16::from_f32(real).to_bits().into(),
        ElementType::Uint8 | ElementType::Int8 | ElementType::Int16 => bits,
        // Wide integers are indices or masks, for which only 0 and 1 are sure to be in range.
        ElementType::Int32 | ElementType::Int64 | ElementType::Bool => bits & 1,
    };
    u64::from(word).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(shape: &[Option<usize>]) -> [TensorSpec; 1] {
        let (element, quantization) = (ElementType::Float32, None);
        [TensorSpec { name: "x".into(), element, shape: shape.into(), quantization }]
    }

    #[test]
    fn a_sample_depends_on_the_seed_and_its_index_alone() {
        let sample = |seed, index| {
            RandomInputs::new(&input(&[None, Some(500)]), 9, seed).unwrap().tensors(index)
        };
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
            (vec![Some(8), Some(3), Some(4), Some(4)], "fixed batch of 8"),
            (vec![Some(1), Some(usize::MAX)], "over 256.0 MiB"),
        ];
        for (shape, want) in cases {
            let fault = RandomInputs::new(&input(&shape), 1, 0).err().unwrap();
            assert!(fault.message.contains(want), "{fault}");
        }
    }
}
