//! Brings a file over HTTP, going on from whatever of it is there.

use std::fs::File;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Error};

use crate::Progress;

const PATIENCE: Duration = Duration::from_secs(60);
/// A broken transfer is taken up again until so many in a row have brought nothing new.
const MAX_FRUITLESS: usize = 2;
/// Several times the largest model, so that a wrong answer cannot fill the disk.
const MAX_BYTES: u64 = 1 << 30;

/// `file` is open for appending. It keeps what has come, whatever the outcome.
pub(super) fn complete(address: &str, file: &mut File, progress: &Progress) -> Result<(), Error> {
    // The system's certificates, since a lab's proxy or mirror may have its own.
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(wattrig_proto::tls::provider());
    let agent = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("wattrig/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(PATIENCE))
        .timeout_per_read(Some(PATIENCE))
        .build()
        .new_agent();
    let (mut farthest, mut fruitless) = (file.metadata()?.len(), 0);
    loop {
        let Err(error) = go_on(&agent, address, file, progress) else { return Ok(()) };
        let reached = file.metadata()?.len();
        fruitless = if reached > farthest { 0 } else { fruitless + 1 };
        farthest = farthest.max(reached);
        if fruitless == MAX_FRUITLESS || matches!(error, Error::StatusCode(_)) {
            return Err(error);
        }
    }
}

fn go_on(agent: &Agent, address: &str, file: &mut File, progress: &Progress) -> Result<(), Error> {
    let mut had = file.metadata()?.len();
    let request = agent.get(address);
    let request = if had > 0 { request.header("range", format!("bytes={had}-")) } else { request };
    let mut response = match request.call() {
        // There is nothing beyond what we have. The checksum will tell if that is the file.
        Err(Error::StatusCode(416)) if had > 0 => return Ok(()),
        response => response?,
    };
    let range = response.headers().get("content-range").and_then(|range| range.to_str().ok());
    if response.status() != 206 {
        file.set_len(0)?;
        had = 0;
    } else if !range.is_some_and(|range| range.starts_with(&format!("bytes {had}-"))) {
        file.set_len(0)?;
        return Err(io::Error::other("the server sent another part than was asked for").into());
    }
    let due = response.body().content_length();
    let mut body = response.body_mut().with_config().limit(MAX_BYTES.saturating_sub(had)).reader();
    let (start, mut came, mut buffer) = (Instant::now(), 0, vec![0; 1 << 18]);
    loop {
        let count = body.read(&mut buffer)?;
        if count == 0 {
            return Ok(file.sync_all()?);
        }
        file.write_all(&buffer[..count])?;
        came += count as u64;
        let done = due.map_or(0.0, |due| (had + came) as f64 / (had + due) as f64);
        // So that the time left goes by this transfer's own rate.
        progress.step(
            "downloading",
            done,
            start.elapsed().mul_f64((had + came) as f64 / came as f64),
        );
    }
}
