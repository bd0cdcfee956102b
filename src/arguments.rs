//! The subcommands and flags of `wattrig`. The doc comments in this file are the `--help` texts.

use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use strum::VariantNames;
use wattrig_controller::{Params, Study};
use wattrig_report::compare::Mismatch;
use wattrig_types::Fault;

const AUDIT_CONFIG: &str = "audit.config";

/// Measures how fast, how accurately and at what energy cost an inference accelerator runs a model
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Start with `wattrig demo`.

Messages name pages of the manual, such as docs/devices.md. The manual and examples/ are in
wattrig's source. The Debian package installs them in /usr/share/doc/wattrig."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Measure this machine's processor and two simulated sticks, with no download
    Demo(Demo),
    /// Measure one model on one device, or on a pool
    Bench(Box<Bench>),
    /// Measure every combination in a study file, and write a report
    Run(Run),
    /// Make a lab's certificates and its lab file. Run it again to add hosts or renew certificates
    Init(Init),
    /// Offer this host's devices to a controller
    Agent(Agent),
    /// Offer this host's power sensors to a controller
    PowerAgent(Agent),
    /// Show a model's inputs, outputs and operators
    Inspect {
        /// An .onnx, .tflite or OpenVINO .xml file, a manifest, or an installed or built-in model
        model: PathBuf,
        /// Print JSON in place of the table
        #[arg(long)]
        json: bool,
    },
    /// Download a runtime or a model into your cache, or print the steps to install it
    Install {
        #[arg(required = true, value_name = "NAME", help = crate::runtime_help::for_install_argument())]
        names: Vec<String>,
    },
    /// Compute a results folder's metrics and report again, from its raw records
    Report {
        /// A folder that `run`, `bench`, `demo` or `import` wrote
        dir: PathBuf,
        /// Print results.json in place of the summary
        #[arg(long)]
        json: bool,
    },
    /// Export a results folder as a table, a data set or a timeline
    Export(Export),
    /// Compare two results folders, and fail if a metric got worse
    Compare(Compare),
    /// Make a results folder from the logs of a power measurement by MLPerf Inference, MLPerf Tiny or EnergyRunner
    Import {
        /// The folder with the logs: mlperf_log_detail.txt and spl.txt (MLPerf Inference), results.json or results.txt (MLPerf Tiny), or trace1-energy.bin (EnergyRunner)
        dir: PathBuf,
        /// The number of inferences in each timed phase of EEMBC's EnergyRunner [default: from its results.txt]
        #[arg(long, value_name = "N", value_parser = parse_count)]
        inferences: Option<NonZeroU64>,
        #[command(flatten)]
        output: Output,
    },
    /// Check a lab's hosts, clocks, devices and sensors, and try an inference on each device
    Doctor(Doctor),
    /// Calibrate an INA219 against a reference meter, and print the settings for the power agent's configuration file
    #[command(after_help = "Example:\n  wattrig calibrate --lab lab.toml meter/rail")]
    Calibrate(Calibrate),
    /// Print a script that completes wattrig's commands in a shell
    #[command(after_help = "Example:\n  source <(wattrig completions bash)")]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages, for building the Debian package
    #[command(hide = true)]
    ManPages { folder: PathBuf },
    // The remaining commands are child processes that agents start.
    #[command(name = wattrig_agent::worker::COMMAND, hide = true)]
    Worker,
    #[command(name = wattrig_agent::worker::watchdog::SUBCOMMAND, hide = true)]
    Watchdog, // Kills a `command` device if its agent dies.
    #[command(name = wattrig_agent::power::nvml::COMMAND, hide = true)]
    NvmlReader { library: PathBuf, card: Option<String> }, // Reads an NVIDIA card's power.
}

#[derive(Args)]
pub struct Demo {
    /// Simulate these faults, each on a separate simulated stick, and show how wattrig reports them
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    pub fault: Vec<InjectedFault>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum InjectedFault {
    /// The stick has a USB 2 link
    Usb2,
    /// Two sticks share a hub on USB 2
    SharedHub,
    /// The kernel keeps resetting the stick
    UsbReset,
    /// The stick is unplugged during the run, and then plugged in again
    Unplug,
    /// The runtime crashes during the run
    Crash,
    /// The runtime stops answering during the run
    Hang,
    /// The stick slows down as it warms up
    Slowdown,
    /// The host's power supply is too weak
    UnderVoltage,
    /// The host is hot, and slows down
    Throttling,
    /// The stick's voltage drops, because its cable is too thin
    SupplySag,
    /// The sensor's shunt has too much resistance for the stick's peak current
    Clipping,
    /// The sensor keeps resetting itself
    SensorReset,
    /// The stick's power does not rise when it works, as if the host did the work
    NoPowerRise,
    /// The hosts' clocks differ by hours, which does no harm
    ClockOffset,
    /// The Server scenario sends more queries than the stick can answer
    Overload,
    /// All of these faults
    All,
}

#[derive(Args)]
#[command(after_help = "Example:
  wattrig init pi4.lab pi5=192.168.1.21 --power meter.lab")]
pub struct Init {
    /// A host with devices, and optionally its NAME in the lab file [default: this machine, or the hosts in the folder's lab.toml]
    #[arg(value_name = "[NAME=]HOST[:PORT]")]
    pub hosts: Vec<String>,
    /// A host with power sensors, and optionally its NAME in the lab file
    #[arg(long, value_name = "[NAME=]HOST[:PORT]")]
    pub power: Vec<String>,
    /// For how many days new certificates are valid
    #[arg(long, value_name = "N", default_value_t = 3650, value_parser = clap::value_parser!(u32).range(1..=36500))]
    pub days: u32,
    /// The lab's folder [default: the current folder]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
#[command(after_help = "Examples:
  wattrig bench builtin:mobilenet-v1 -d sim:coral
  wattrig bench model_edgetpu.tflite -d coral --set clock=max
  wattrig bench model.xml -d ncs2:2-1,ncs2:2-2 --scenario Offline --set in_flight=4
  wattrig bench mobilenet-v1 --data images --mode both --set reference=tflite
  wattrig bench model.tflite --scenario Server --set latency_bound=50ms --mode peak
  wattrig bench model.onnx --scenario Server --set target_qps=50 --lab lab.toml -d pi-cpu")]
pub struct Bench {
    /// An .onnx, .tflite or OpenVINO .xml file, a manifest, a model that `wattrig install` downloaded, builtin:mobilenet-v1, builtin:inception-v1 or builtin:null (one operation, to measure overhead)
    model: PathBuf,
    #[arg(help = crate::runtime_help::for_device_flag())]
    #[arg(short, long, value_name = "DEVICE[,DEVICE…]")]
    device: Vec<String>,
    /// SingleStream, MultiStream, Server, Offline or PeriodicMultiStream [default: SingleStream]
    #[arg(long)]
    scenario: Option<String>,
    /// The minimum time to measure [default: 10s]
    #[arg(short = 't', long, value_name = "TIME")]
    duration: Option<String>,
    /// How many runs to make; two or more give 95% intervals [default: 1]
    #[arg(long, value_name = "N")]
    repeats: Option<String>,
    /// performance, accuracy, both, or peak to search for the highest valid load [default: performance]
    #[arg(long)]
    mode: Option<String>,
    /// A folder of data: labelled images, images with COCO annotations, sentences, or .npy tensors (see docs/data.md)
    #[arg(long, value_name = "DIR", conflicts_with = "samples")]
    data: Option<String>,
    /// Use this many random inputs, which are generated from a fixed seed [default without --data: 32]
    #[arg(long, value_name = "N")]
    samples: Option<String>,
    /// MLPerf's user.conf, whose values replace MLPerf's official settings (see docs/mlperf.md)
    #[arg(long, value_name = "FILE")]
    user_conf: Option<String>,
    /// Set any study key, such as target_qps=100 or loadgen.qsl_rng_seed=1 (see docs/study-keys.md)
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    pub lab: LabChoice,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
#[command(
    after_help = "Try `wattrig run examples/paper-simulated.toml`. docs/studies.md describes the file."
)]
pub struct Run {
    /// A TOML file of models and sweeps
    pub study: PathBuf,
    /// List the cells, the minimum time to run them, and any errors, such as a missing file or device. Run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Continue a study: make only the runs that its results folder lacks. Without -o, use the study's newest folder in wattrig-results
    #[arg(long)]
    pub resume: bool,
    #[command(flatten)]
    pub lab: LabChoice,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Export {
    /// A results folder
    pub dir: PathBuf,
    #[arg(long, ignore_case = true)]
    pub format: ExportFormat,
    /// Where to write [default: standard output for a table, or else export/ in the results folder]
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// With --format perfetto, export only this run, such as 3-0 for repeat 0 of cell 3
    #[arg(long, value_name = "CELL-REPEAT")]
    pub run: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ExportFormat {
    /// A table with a row for each cell, and columns for each metric that some cell has a value for
    Csv,
    /// A Markdown table of the main metrics
    Markdown,
    /// A LaTeX table of the main metrics
    Latex,
    /// The results as a data set for HADA, a tool that chooses hardware for an algorithm
    Hada,
    /// The results as a data set, with a row for each sample of each cell
    Instances,
    /// A timeline of every host's activity and of the power, for the trace viewer Perfetto
    Perfetto,
}

#[derive(Args)]
#[command(after_help = "Example:
  wattrig compare before after --fail-if 'latency_p90_ns>+5%' --fail-if 'tops_per_w<-5%' --junit gate.xml")]
pub struct Compare {
    /// The results folder from before the change
    pub baseline: PathBuf,
    /// The results folder from after the change
    pub candidate: PathBuf,
    /// Fail if the whole 95% interval of a metric's change from the baseline is beyond a limit, as in 'latency_p90_ns>+5%'
    #[arg(long, value_name = "RULE")]
    pub fail_if: Vec<String>,
    /// Compare the folders even if they have these kinds of difference
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = mismatch_parser())]
    pub allow: Vec<Mismatch>,
    /// Also write the outcome as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Print JSON in place of the table
    #[arg(long)]
    pub json: bool,
}

fn parse_count(text: &str) -> Result<NonZeroU64, &'static str> {
    wattrig_types::number::parse(text).ok_or("give a whole number, 1 or more")
}

fn mismatch_parser() -> impl TypedValueParser<Value = Mismatch> {
    PossibleValuesParser::new(Mismatch::VARIANTS).try_map(|name| name.parse::<Mismatch>())
}

#[derive(Args)]
pub struct Doctor {
    /// A file that names the lab's hosts, devices and sensors [default: this machine's devices]
    #[arg(long, value_name = "FILE")]
    pub lab: Option<PathBuf>,
    /// Run inferences on one device at a time, find the sensors that respond, and check them against the lab file
    #[arg(long, requires = "lab")]
    pub wiring: bool,
    /// A model to test the devices with. Give one for each format that the devices need [default: builtin:mobilenet-v1]
    #[arg(long, value_name = "MODEL")]
    pub model: Vec<PathBuf>,
    /// Print JSON in place of the tables
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Calibrate {
    /// A file that names the lab's hosts
    #[arg(long, value_name = "FILE")]
    pub lab: PathBuf,
    /// The sensor, as HOST/NAME from the lab file
    pub sensor: String,
}

#[derive(Args, Default)]
pub struct LabChoice {
    /// A file that names the lab's hosts, devices and sensors [default: agents on this machine]
    #[arg(long = "lab", value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// Wait instead of failing if another controller holds one of the devices, or a device on the same hardware
    #[arg(long)]
    pub wait: bool,
}

#[derive(Args)]
pub struct Output {
    /// The folder for the results [default: a new one in wattrig-results]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Print results.json in place of the summary
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Agent {
    /// The address and port to listen on [default: 127.0.0.1:7447, or port 7448 for a power agent]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<SocketAddr>,
    /// A TOML file of settings (see docs/configuration.md)
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The TLS credentials file that `wattrig init` made for this host. With it, only the lab's controllers can connect
    #[arg(long, value_name = "FILE")]
    pub tls: Option<PathBuf>,
    /// Listen on the network without --tls. Anyone who can reach the address can then use the agent
    #[arg(long)]
    pub insecure: bool,
    /// Run as a controller's child process until standard input closes. The value is the controller's temporary folder
    #[arg(long, hide = true)]
    pub embedded: Option<PathBuf>,
}

impl Bench {
    /// Returns a study of one cell. Each flag sets one study key.
    pub fn study(&self) -> Result<Study, Fault> {
        let devices = (!self.device.is_empty()).then(|| self.device.join(","));
        let flags = [
            ("device", &devices),
            ("scenario", &self.scenario),
            ("duration", &self.duration),
            ("repeats", &self.repeats),
            ("mode", &self.mode),
            ("data", &self.data),
            ("samples", &self.samples),
            ("user_conf", &self.user_conf),
        ];
        let mut params = Params::default();
        // MLPerf's compliance tests are run by putting this file in the working directory.
        if Path::new(AUDIT_CONFIG).exists() {
            params.set("audit_config", AUDIT_CONFIG)?;
        }
        for (key, value) in flags {
            if let Some(value) = value {
                params.set(key, value)?;
            }
        }
        for pair in &self.set {
            let Some((key, value)) = pair.split_once('=') else {
                let message = format!("--set {pair} gives no value");
                return Err(Fault::new(message, format!("write --set {pair}=VALUE")));
            };
            params.set(key, value)?;
        }
        Ok(Study::of([(self.model.clone(), params)]))
    }
}
