//! OpenVINO 2025.1 and later.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

use openvino::{
    CompiledModel, Core, DeviceType, InferRequest, InferenceError, PartialShape, PropertyKey,
    RwPropertyKey as Key, Shape,
};
use wattrig_types::{ElementType, ModelFormat, Setup, Tensor, TensorSpec};

use super::{CPU, RUNTIME, failed, last_words, require_listed, streams, unloaded};
use crate::{Backend, BackendError, Facts, Runtime, Source, batch, check_input_count, facts};

/// A function that only this API has.
pub const MARK: &str = "ov_core_create";

const ELEMENTS: [(ElementType, openvino::ElementType); 8] = [
    (ElementType::Float32, openvino::ElementType::F32),
    (ElementType::Float16, openvino::ElementType::F16),
    (ElementType::Uint8, openvino::ElementType::U8),
    (ElementType::Int8, openvino::ElementType::I8),
    (ElementType::Int16, openvino::ElementType::I16),
    (ElementType::Int32, openvino::ElementType::I32),
    (ElementType::Int64, openvino::ElementType::I64),
    (ElementType::Bool, openvino::ElementType::Boolean),
];

/// One request.
pub struct Current {
    request: InferRequest,
    /// The request's inputs, kept while their shapes stay the same.
    inputs: Vec<Option<openvino::Tensor>>,
    outputs: usize,
    loaded: Arc<Mutex<Loaded>>,
    facts: Facts,
}

struct Loaded {
    model: CompiledModel,
    /// An IR's weights are read in place.
    _weights: Option<openvino::Tensor>,
    _core: Core,
}

impl Current {
    pub fn open(
        path: &Path,
        device: &str,
        source: &Source,
        setup: Setup,
    ) -> Result<Self, BackendError> {
        openvino_sys::library::load_from(path).map_err(|why| Runtime::OpenVino.unfit(path, why))?;
        let mut core = Core::new().map_err(|error| Runtime::OpenVino.unfit(path, error))?;
        let target = DeviceType::from(device);
        if device == CPU {
            core.set_properties(
                &target,
                processor_properties(setup).iter().map(|(k, v)| (k.clone(), v.as_str())),
            )
            .map_err(unloaded)?;
        } else {
            let listed = core.available_devices().map_err(unloaded)?;
            require_listed(device, listed.iter().map(ToString::to_string).collect())?;
        }

        let weights = source.weights.as_deref().map(byte_tensor).transpose().map_err(unloaded)?;
        let mut model = read(&mut core, source, weights.as_ref())?;
        reshape(&mut model, source, setup.batch)?;
        let model = core.compile_model(&model, target.to_owned()).map_err(unloaded)?;

        let mut known = facts([
            ("runtime", RUNTIME),
            ("version", &openvino::version().build_number),
            ("device", device),
        ]);
        let name = core.get_property(&target, &PropertyKey::DeviceFullName);
        known.extend(name.map(|name| ("device_name".into(), name.trim().into())));
        let settings = [
            ("precision", Key::HintInferencePrecision),
            ("threads", Key::InferenceNumThreads),
            ("streams", Key::NumStreams),
        ];
        for (fact, key) in settings {
            known.extend(model.get_property(&key.into()).map(|value| (fact.into(), value.into())));
        }
        // It takes fewer without a word.
        match known.get("threads").and_then(|used| used.parse().ok()) {
            Some(most @ 1..) if most < setup.threads => {
                Err(BackendError::Threads { asked: setup.threads, most })
            }
            _ => Self::on(
                Arc::new(Mutex::new(Loaded { model, _weights: weights, _core: core })),
                known,
            ),
        }
    }

    fn on(loaded: Arc<Mutex<Loaded>>, facts: Facts) -> Result<Self, BackendError> {
        let parts = |model: &CompiledModel| -> Result<_, InferenceError> {
            Ok((model.create_infer_request()?, model.get_input_size()?, model.get_output_size()?))
        };
        let (request, inputs, outputs) =
            parts(&loaded.lock().expect("no holder panics").model).map_err(unloaded)?;
        Ok(Self { request, inputs: (0..inputs).map(|_| None).collect(), outputs, loaded, facts })
    }

    fn set_input(&mut self, index: usize, input: &Tensor) -> Result<(), InferenceError> {
        let dims: Vec<i64> = input.shape().iter().map(|&dim| dim as i64).collect();
        let found = ELEMENTS.iter().find(|(ours, _)| *ours == input.element());
        let (_, element) = *found.expect("the table has every type");
        let fits = |kept: &openvino::Tensor| {
            kept.get_element_type() == Ok(element)
                && kept.get_shape().is_ok_and(|shape| shape.get_dimensions() == dims)
        };
        let tensor = match &mut self.inputs[index] {
            Some(kept) if fits(kept) => kept,
            slot => {
                let tensor = openvino::Tensor::new(element, &Shape::new(&dims)?)?;
                self.request.set_input_tensor_by_index(index, &tensor)?;
                slot.insert(tensor)
            }
        };
        if !input.data().is_empty() {
            tensor.get_raw_data_mut()?.copy_from_slice(input.data());
        }
        Ok(())
    }

    fn output(&self, index: usize) -> Result<Tensor, BackendError> {
        let tensor = self.request.get_output_tensor_by_index(index).map_err(failed)?;
        let theirs = tensor.get_element_type().map_err(failed)?;
        let element = ELEMENTS.iter().find(|(_, element)| *element == theirs);
        let (element, _) =
            element.ok_or_else(|| failed(format!("an output has the type {theirs}")))?;
        let shape = sizes(&tensor.get_shape().map_err(failed)?);
        let data = if shape.contains(&0) { &[] } else { tensor.get_raw_data().map_err(failed)? };
        Tensor::new(*element, shape, data.to_vec()).map_err(failed)
    }
}

impl Backend for Current {
    fn describe(&self) -> Facts {
        self.facts.clone()
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        check_input_count(inputs.len(), self.inputs.len())?;
        let set =
            inputs.iter().enumerate().try_for_each(|(index, input)| self.set_input(index, input));
        set.map_err(|error| BackendError::Input(last_words(error)))
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        self.request.infer().map_err(failed)
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        (0..self.outputs).map(|index| self.output(index)).collect()
    }

    fn another_request(&mut self) -> Result<Box<dyn Backend + Send>, BackendError> {
        Ok(Box::new(Self::on(Arc::clone(&self.loaded), self.facts.clone())?))
    }
}

fn processor_properties(setup: Setup) -> [(Key, String); 5] {
    [
        (Key::InferenceNumThreads, setup.threads.to_string()),
        (Key::NumStreams, streams(setup)),
        (Key::HintEnableHyperThreading, "YES".into()),
        // Left alone it drops to 16 bits on processors that have them, and so changes the answers.
        (Key::HintInferencePrecision, "f32".into()),
        // Every worker would pin itself to the same first core.
        (Key::HintEnableCpuPinning, "NO".into()),
    ]
}

fn read(
    core: &mut Core,
    source: &Source,
    weights: Option<&openvino::Tensor>,
) -> Result<openvino::Model, BackendError> {
    if source.format != ModelFormat::Tflite {
        return core.read_model_from_buffer(&source.graph, weights).map_err(unloaded);
    }
    // It reads TFLite only from a file with the right name.
    let mut file = tempfile::NamedTempFile::with_suffix(".tflite").map_err(unloaded)?;
    file.write_all(&source.graph).map_err(unloaded)?;
    core.read_model_from_file(&file.path().to_string_lossy(), "").map_err(unloaded)
}

/// Fixed shapes run faster, so an open batch is fixed even at 1.
fn reshape(model: &mut openvino::Model, source: &Source, batch: usize) -> Result<(), BackendError> {
    let interface = source.sized_interface()?;
    // A lone open dimension may as well be a length, which differs from one sample to the next.
    let has_open_batch = |input: &TensorSpec| matches!(input.shape[..], [None, _, ..]);
    let is_open = !source.input_shapes.is_empty() || interface.inputs.iter().any(has_open_batch);
    let shapes = match batch::input_shapes(&interface, batch) {
        Ok(shapes) if batch > 1 || is_open => shapes,
        Err(error) if batch > 1 => return Err(error),
        _ => return Ok(()),
    };
    let refused = |error| match batch {
        1 => unloaded(error),
        _ => batch::refusal(batch, last_words(error)),
    };
    let partial = |shape: &Vec<usize>| {
        let dims: Vec<i64> = shape.iter().map(|&dim| dim as i64).collect();
        PartialShape::new_static(dims.len() as i64, &dims)
    };
    let shapes: Vec<PartialShape> =
        shapes.iter().map(partial).collect::<Result<_, _>>().map_err(refused)?;
    model
        .reshape_by_port_indexes(&shapes.iter().enumerate().collect::<Vec<_>>())
        .map_err(refused)?;
    // An output whose size depends on the data has no shape yet, and is checked when it has one.
    let outputs = 0..model.get_outputs_len().map_err(unloaded)?;
    let mut shapes =
        outputs.filter_map(|index| model.get_output_by_index(index).ok()?.get_shape().ok());
    shapes.try_for_each(|shape| batch::check_output(&sizes(&shape), batch))
}

fn sizes(shape: &Shape) -> Vec<usize> {
    shape.get_dimensions().iter().map(|&dim| dim as usize).collect()
}

fn byte_tensor(bytes: &[u8]) -> Result<openvino::Tensor, InferenceError> {
    // It refuses an empty one.
    let shape = Shape::new(&[bytes.len().max(1) as i64])?;
    let mut tensor = openvino::Tensor::new(openvino::ElementType::U8, &shape)?;
    tensor.get_raw_data_mut()?[..bytes.len()].copy_from_slice(bytes);
    Ok(tensor)
}
