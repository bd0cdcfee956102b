//! What an agent says to its worker. Both come from one build, so this is private and unversioned.
//!
//! A frame is a big-endian `u32` length and a protobuf message, here an [`Envelope`].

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

/// A controller's message, and what the agent adds to it.
const LONGEST_ORDER: usize = limits::MESSAGE_BYTES + (1 << 20);
/// Room for more than this is made only as the bytes come.
const TRUSTED_BYTES: usize = 8 << 20;

#[derive(Message)]
pub struct Envelope {
    #[prost(oneof = "Order", tags = "1, 2, 3, 4")]
    pub order: Option<Order>,
}

#[derive(Oneof)]
pub enum Order {
    #[prost(message, boxed, tag = "1")]
    Start(Box<Start>),
    #[prost(message, tag = "2")]
    Load(v1::Load),
    #[prost(message, tag = "3")]
    Run(Run),
    #[prost(bool, tag = "4")]
    Polling(bool),
}

#[derive(Message)]
pub struct Start {
    #[prost(string, tag = "1")]
    pub kind: String,
    /// What its runtime is asked for: a stick's address, or one of OpenVINO's devices.
    #[prost(string, optional, tag = "2")]
    pub which: Option<String>,
    #[prost(message, optional, tag = "3")]
    pub device: Option<v1::OpenDevice>,
    #[prost(bytes = "vec", tag = "4")]
    pub cache_dir: Vec<u8>,
    #[prost(bytes = "vec", repeated, tag = "5")]
    pub libraries: Vec<Vec<u8>>,
    #[prost(message, optional, tag = "6")]
    pub simulation: Option<Simulation>,
    #[prost(uint64, tag = "7")]
    pub clock_offset_ns: u64,
    #[prost(message, optional, tag = "8")]
    pub command: Option<Command>,
    /// The loaded samples may take no more.
    #[prost(uint64, tag = "9")]
    pub cache_bytes: u64,
}

/// The variable that gives a `command` device's worker a folder, which the agent removes.
pub const SCRATCH: &str = "WATTRIG_WORKER_SCRATCH";

/// The program of a `command` device.
#[derive(Clone, Message)]
pub struct Command {
    #[prost(string, repeated, tag = "1")]
    pub words: Vec<String>,
    #[prost(bytes = "vec", tag = "2")]
    pub working_folder: Vec<u8>,
}

/// What a simulated stick is connected to.
#[derive(Clone, Message)]
pub struct Simulation {
    #[prost(bytes = "vec", optional, tag = "1")]
    pub wire: Option<Vec<u8>>,
    #[prost(double, tag = "2")]
    pub idle_w: f64,
    /// If not given, it goes by the clock.
    #[prost(double, optional, tag = "3")]
    pub busy_w: Option<f64>,
    #[prost(message, optional, tag = "4")]
    pub link: Option<v1::Link>,
    /// A `Mishap`, by its number.
    #[prost(uint32, optional, tag = "5")]
    pub mishap: Option<u32>,
    /// Its power has bursts and a tail, and its cable a resistance.
    #[prost(bool, tag = "6")]
    pub bursty: bool,
}

#[derive(Message)]
pub struct Run {
    #[prost(message, repeated, tag = "1")]
    pub tasks: Vec<v1::Task>,
    #[prost(int64, tag = "2")]
    pub arrived_ns: i64,
}

impl Order {
    pub fn into_frame(self) -> Bytes {
        frame(&Envelope { order: Some(self) }).into()
    }
}

impl Simulation {
    /// Starts drawing idle power, if there is a wire.
    pub fn plug_in(&self, clock: Option<CoralClock>) -> Result<Option<PowerDraw>, BackendError> {
        let Some(wire) = &self.wire else { return Ok(None) };
        let busy = self.busy_w.map_or(busy_power(clock), Watts);
        let shape = if self.bursty { PowerShape::Bursty } else { PowerShape::Flat };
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
    let mut frame = Vec::with_capacity(4 + length);
    frame.extend((length as u32).to_be_bytes());
    message.encode(&mut frame).expect("a Vec grows to fit");
    frame
}

pub fn read_order(pipe: &mut impl BufRead) -> io::Result<Order> {
    let mut length = [0; 4];
    pipe.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > LONGEST_ORDER {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut message = Vec::with_capacity(length.min(TRUSTED_BYTES));
    while message.len() < length {
        let (come, wanted) = (pipe.fill_buf()?, length - message.len());
        let taken = come.len().min(wanted);
        if taken == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        message.extend_from_slice(&come[..taken]);
        pipe.consume(taken);
    }
    Envelope::decode(Bytes::from(message))?.order.ok_or(io::ErrorKind::InvalidData.into())
}
