//! The messages, called orders, that a device agent sends to its worker process. The two processes
//! come from the same build of wattrig, so this protocol is private and has no versions.
//! An order travels as a frame: a big-endian `u32` length, and then a protobuf [`Envelope`].

use std::ffi::OsStr;
use std::io::{self, BufRead};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytes::Bytes;
use prost::{Message, Oneof};
use wattrig_proto::{limits, v1};
use wattrig_sut::BackendError;
use wattrig_sut::sim::{PowerDraw, PowerShape, busy_power};
use wattrig_types::{CoralClock, Watts};

/// The limit leaves room for a controller's largest message, and for what the agent adds to it.
const MAX_ORDER_BYTES: usize = limits::MAX_MESSAGE_BYTES + (1 << 20);
/// A frame's length may be wrong, so beyond this size the buffer grows only as bytes arrive.
const MAX_PREALLOCATED_BYTES: usize = 8 << 20;

#[derive(Message)]
pub struct Envelope {
    #[prost(oneof = "Order", tags = "1, 2, 3, 4")]
    pub order: Option<Order>,
}

#[derive(Oneof)]
pub enum Order {
    /// Opens the device. It is always the first order.
    #[prost(message, boxed, tag = "1")]
    Start(Box<Start>),
    /// Loads samples from the agent's disk cache into memory, so that tasks can name them by index.
    #[prost(message, tag = "2")]
    Load(v1::Load),
    #[prost(message, tag = "3")]
    Run(TasksToRun),
    /// Whether the worker waits for orders in a busy loop, which is quicker than sleeping.
    #[prost(bool, tag = "4")]
    Polling(bool),
}

#[derive(Message)]
pub struct Start {
    #[prost(string, tag = "1")]
    pub kind: String, // The device's kind, such as `coral`.
    /// Chooses one of the runtime's devices: a Coral's path, an NCS2's port, or a name like `GPU`.
    #[prost(string, optional, tag = "2")]
    pub selector: Option<String>,
    #[prost(message, optional, tag = "3")]
    pub device: Option<v1::OpenDevice>, // The controller's request: the model and the setup.
    #[prost(bytes = "vec", tag = "4")]
    pub cache_dir: Vec<u8>,
    #[prost(bytes = "vec", repeated, tag = "5")]
    pub library_paths: Vec<Vec<u8>>, // The paths of the runtime's shared libraries.
    #[prost(message, optional, tag = "6")]
    pub simulation: Option<Simulation>,
    /// The agent and the worker add this to their clocks, to imitate another host's. Usually 0.
    #[prost(uint64, tag = "7")]
    pub clock_offset_ns: u64,
    #[prost(message, optional, tag = "8")]
    pub program: Option<ProgramToStart>, // Only a `command` device has one.
    /// The size limit of `cache_dir`, the agent's disk cache. The same limit applies separately
    /// to the loaded samples in memory.
    #[prost(uint64, tag = "9")]
    pub cache_bytes: u64,
}

/// The agent puts a temporary folder in it, where a `command` device's worker writes the model.
pub const TEMP_FOLDER_VARIABLE: &str = "WATTRIG_WORKER_SCRATCH";

#[derive(Clone, Message)]
pub struct ProgramToStart {
    #[prost(string, repeated, tag = "1")]
    pub command_line: Vec<String>,
    #[prost(bytes = "vec", tag = "2")]
    pub working_folder: Vec<u8>,
}

/// The settings of a simulated stick: its power, its USB port and its injected fault.
#[derive(Clone, Message)]
pub struct Simulation {
    /// The file to which the stick writes its power, for a simulated sensor to read.
    #[prost(bytes = "vec", optional, tag = "1")]
    pub wire: Option<Vec<u8>>,
    #[prost(double, tag = "2")]
    pub idle_w: f64,
    /// `None` means the default power for the stick's clock speed.
    #[prost(double, optional, tag = "3")]
    pub busy_w: Option<f64>,
    #[prost(message, optional, tag = "4")]
    pub link: Option<v1::Link>,
    /// The number of an `InjectedFault` variant.
    #[prost(uint32, optional, tag = "5")]
    pub injected_fault: Option<u32>,
    /// Whether the power rises and falls within each call, or is constant during the call.
    #[prost(bool, tag = "6")]
    pub has_bursty_power: bool,
}

#[derive(Message)]
pub struct TasksToRun {
    #[prost(message, repeated, tag = "1")]
    pub tasks: Vec<v1::Task>,
    /// When the tasks reached the agent, on the agent's clock.
    #[prost(int64, tag = "2")]
    pub arrived_ns: i64,
}

impl Order {
    pub fn into_frame(self) -> Bytes {
        frame(&Envelope { order: Some(self) }).into()
    }
}

impl Simulation {
    pub fn write_idle_power(&self) -> Result<(), BackendError> {
        self.plug_in(None).map(drop) // The wire keeps the idle power after its writer is dropped.
    }

    /// Writes the idle power to `wire`, if set, and returns its writer. `clock` is a clock speed.
    pub fn plug_in(&self, clock: Option<CoralClock>) -> Result<Option<PowerDraw>, BackendError> {
        let Some(wire) = &self.wire else { return Ok(None) };
        let busy = self.busy_w.map_or(busy_power(clock), Watts);
        let shape = if self.has_bursty_power { PowerShape::Bursty } else { PowerShape::Flat };
        PowerDraw::plug_in(path_from_bytes(wire), Watts(self.idle_w), busy, shape).map(Some)
    }
}

pub fn path_to_bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().into()
}

pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn frame(message: &impl Message) -> Vec<u8> {
    let length = message.encoded_len();
    let mut frame = Vec::with_capacity(size_of::<u32>() + length);
    frame.extend((length as u32).to_be_bytes());
    message.encode(&mut frame).expect("a Vec grows to fit");
    frame
}

pub fn read_order(pipe: &mut impl BufRead) -> io::Result<Order> {
    let mut length = [0; size_of::<u32>()];
    pipe.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > MAX_ORDER_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut message = Vec::with_capacity(length.min(MAX_PREALLOCATED_BYTES));
    while message.len() < length {
        let available = pipe.fill_buf()?;
        let taken = available.len().min(length - message.len());
        if taken == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        message.extend_from_slice(&available[..taken]);
        pipe.consume(taken);
    }
    Envelope::decode(Bytes::from(message))?.order.ok_or(io::ErrorKind::InvalidData.into())
}
