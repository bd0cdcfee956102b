//! The process that runs one device. Vendor libraries are loaded here and nowhere else, so that
//! one that aborts costs a run, and not the agent.

mod files;
pub(crate) mod protocol;

use std::collections::HashMap;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use prost::Message;
use protocol::{Order, Start, Wire, frame, path_from_bytes, read_order};
use rustix::process::{Signal, set_parent_process_death_signal};
use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::v1::task::Input;
use wattrig_proto::{Clock, WireError, hash_from_wire, v1};
use wattrig_sut::{Backend, Cpu, Sim, Tflite};
use wattrig_types::{AgentClock, DeviceKind, Fault, ModelFormat, Tensor};

/// The argument with which the agent starts this executable again, to have it call [`run`].
pub const COMMAND: &str = "worker";

/// Serves the agent on the socket that is standard input, until the agent ends this process.
pub fn run() -> io::Result<()> {
    // A worker that is stuck in its runtime would never notice the socket close.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut orders = BufReader::new(&socket);
    let send =
        |reply| (&socket).write_all(&frame(&v1::SessionReply { slot: 0, reply: Some(reply) }));

    let Order::Start(start) = read_order(&mut orders)? else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let mut worker = match Worker::open(start) {
        Ok(worker) => worker,
        Err(fault) => return send(Reply::Lost(fault.into())),
    };
    send(Reply::Opened(v1::Opened { runtime: worker.backend.describe() }))?;
    loop {
        match read_order(&mut orders)? {
            Order::Start(_) => return Err(io::ErrorKind::InvalidData.into()),
            Order::Load(load) => match worker.load(&load) {
                Ok(()) if load.more => {}
                Ok(()) => send(Reply::Loaded(v1::Loaded {}))?,
                Err(fault) => return send(Reply::Lost(fault.into())),
            },
            Order::Run(run) => {
                for task in run.tasks {
                    let answers = vec![worker.answer(task, run.arrived_ns)];
                    send(Reply::Answers(v1::Answers { answers }))?;
                }
            }
        }
    }
}

struct Worker {
    backend: Box<dyn Backend>,
    clock: Clock<AgentClock>,
    cache: PathBuf,
    samples: HashMap<u32, Vec<Tensor>>,
    /// The last `Load` said that its list goes on.
    loading: bool,
}

impl Worker {
    fn open(start: Start) -> Result<Self, Fault> {
        let kind: DeviceKind = start.kind.parse().map_err(|_| WireError::Missing("device kind"))?;
        let model = start.model.ok_or(WireError::Missing("model"))?;
        if !kind.formats().contains(&ModelFormat::try_from(model.format())?) {
            return Err(WireError::Missing("model format that the device runs").into());
        }
        let cache = PathBuf::from(path_from_bytes(&start.cache_dir));
        let graph = model.sha256.first().ok_or(WireError::Missing("model file"))?;
        let graph = files::read(&cache, hash_from_wire(graph)?)?;
        let backend: Box<dyn Backend> = match kind {
            DeviceKind::Cpu => Box::new(Cpu::open(&graph)?),
            DeviceKind::Tflite => {
                Box::new(Tflite::open(path_from_bytes(&start.tflite_library), graph)?)
            }
            DeviceKind::Sim(stick) => {
                let wire = start.wire.as_ref().map(Wire::plug_in).transpose()?;
                Box::new(Sim::new(stick.inference_time(), wire))
            }
        };
        let clock = Clock::ahead_by(Duration::from_nanos(start.clock_offset_ns));
        Ok(Self { backend, clock, cache, samples: HashMap::new(), loading: false })
    }

    fn load(&mut self, load: &v1::Load) -> Result<(), Fault> {
        if !std::mem::replace(&mut self.loading, load.more) {
            self.samples.clear();
        }
        for stored in &load.samples {
            let content = files::read(&self.cache, hash_from_wire(&stored.sha256)?)?;
            let sample = v1::Sample::decode(content).map_err(WireError::from)?;
            self.samples.insert(stored.index, sample.into_tensors()?);
        }
        Ok(())
    }

    fn answer(&mut self, task: v1::Task, arrived_ns: i64) -> v1::Answer {
        let mut answer = v1::Answer { id: task.id, arrived_ns, ..Default::default() };
        let staged = self.stage(task.input);

        answer.invoke_start_ns = self.clock.now().nanos();
        let invoked = staged.and_then(|()| Ok(self.backend.invoke()?));
        answer.invoke_end_ns = self.clock.now().nanos();

        // Outputs are copied out even if nobody wants them: every real user pays for that.
        match invoked.and_then(|()| Ok(self.backend.outputs()?)) {
            Ok(outputs) if task.return_outputs => {
                answer.outputs = outputs.iter().map(Into::into).collect();
            }
            Ok(_) => {}
            Err(fault) => answer.failure = Some(fault.into()),
        }
        answer
    }

    fn stage(&mut self, input: Option<Input>) -> Result<(), Fault> {
        match input.ok_or(WireError::Missing("input"))? {
            Input::Inline(sample) => self.backend.set_inputs(&sample.into_tensors()?)?,
            Input::Loaded(index) => {
                let sample = self.samples.get(&index).ok_or(WireError::Missing("loaded sample"))?;
                self.backend.set_inputs(sample)?;
            }
        }
        Ok(())
    }
}
