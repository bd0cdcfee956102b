//! Starts a power agent for tests, and calls it directly through `wattrig.v1`.

use std::time::Duration;

use wattrig_proto::v1;
use wattrig_proto::v1::power_agent_client::PowerAgentClient;

use super::agents::{Agent, Clocks};
use super::{Bench, MAX_WAIT};

pub struct Meter {
    pub address: String,
    pub agent: Option<Agent>,
}

impl Meter {
    pub fn start(bench: &Bench, config: &str) -> Self {
        let agent = Agent::start(bench, "power-agent", config, Clocks::Injected, 0);
        Self { address: agent.address.clone(), agent: Some(agent) }
    }

    /// Lists the agent's sensors. Returns `None` if the agent does not answer.
    pub fn sensors(&self) -> Option<Vec<v1::Sensor>> {
        let list = async {
            let mut client =
                PowerAgentClient::new(wattrig_proto::connect(&self.address, None).await.ok()?);
            Some(client.list_sensors(v1::ListSensorsRequest {}).await.ok()?.into_inner().sensors)
        };
        block_on(list)
    }

    pub fn sensor(&self, name: &str) -> v1::Sensor {
        self.sensors().unwrap().into_iter().find(|sensor| sensor.name == name).unwrap()
    }

    /// Returns at least `count` of the sensor's next readings, and ignores any faults between them.
    pub fn readings(&self, name: &str, count: usize) -> Vec<v1::Reading> {
        let mut readings = Vec::new();
        self.watch(name, |batch| {
            readings.extend(batch.readings);
            (readings.len() >= count).then_some(())
        });
        readings
    }

    /// Waits for the sensor's next reading that `is_wanted` accepts.
    pub fn reading(&self, name: &str, is_wanted: impl Fn(&v1::Reading) -> bool) -> v1::Reading {
        self.watch(name, |batch| batch.readings.into_iter().find(&is_wanted))
    }

    /// Waits for the sensor's next fault whose message contains `words`.
    pub fn fault(&self, name: &str, words: &str) -> v1::Fault {
        self.watch(name, |batch| batch.fault.filter(|fault| fault.message.contains(words)))
    }

    /// Passes each batch of the sensor's readings to `take`, until `take` returns a value.
    pub fn watch<T>(&self, name: &str, mut take: impl FnMut(v1::Readings) -> Option<T>) -> T {
        let mut last_fault = None;
        let watch = async {
            let mut client =
                PowerAgentClient::new(wattrig_proto::connect(&self.address, None).await.unwrap());
            let request = v1::WatchRequest { sensors: vec![name.into()], ..Default::default() };
            let mut stream = client.watch(request).await.unwrap().into_inner();
            loop {
                let batch = stream.message().await.unwrap().unwrap();
                last_fault = batch.fault.clone().or(last_fault.take());
                if let Some(found) = take(batch) {
                    return found;
                }
            }
        };
        let found = block_on(async { tokio::time::timeout(MAX_WAIT / 4, watch).await });
        found.unwrap_or_else(|_| panic!("`{name}` never gave that; its last fault: {last_fault:?}"))
    }

    /// Waits until a power agent that was started elsewhere answers at `address`.
    pub fn reach(address: &str) -> Self {
        let meter = Self { address: address.into(), agent: None };
        let started = std::time::Instant::now();
        while meter.sensors().is_none() {
            assert!(started.elapsed() < MAX_WAIT, "no power agent came up at {address}");
            std::thread::sleep(Duration::from_millis(200));
        }
        meter
    }
}

#[track_caller]
pub fn assert_reads(reading: &v1::Reading, volts: f64, amps: f64) {
    let near = (reading.volts - volts).abs() < 1e-9 && (reading.amps - amps).abs() < 1e-9;
    assert!(near, "{reading:?} is not {volts} V and {amps} A");
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
