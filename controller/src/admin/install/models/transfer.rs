//! Downloads a file over HTTP. A download that was interrupted is resumed from where it stopped.

use std::fs::File;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use ureq::http::StatusCode;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Error};

use crate::Progress;

/// The time limit for connecting, and for each wait for more bytes.
const TIMEOUT: Duration = Duration::from_secs(60);
/// A broken download is resumed until this many attempts in a row have added no bytes.
const MAX_STALLED_ATTEMPTS: usize = 2;
/// Stops a wrong response from filling the disk. The catalogue's models are several times smaller.
const MAX_FILE_BYTES: u64 = 1 << 30;
const BUFFER_BYTES: usize = 256 << 10;

/// Downloads the rest of `file`, which must be open for appending. A partial download is kept.
pub(super) fn download(url: &str, file: &mut File, progress: &Progress) -> Result<(), Error> {
    // Trust the system's root certificates, because a lab's proxy or mirror may need a private one.
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(wattrig_proto::tls::provider());
    let client = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("wattrig/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(TIMEOUT))
        .timeout_per_read(Some(TIMEOUT))
        .build()
        .new_agent();
    let mut longest = file.metadata()?.len();
    let mut stalled_attempts = 0;
    loop {
        let Err(error) = fetch_rest(&client, url, file, progress) else { return Ok(()) };
        let length = file.metadata()?.len();
        stalled_attempts = if length > longest { 0 } else { stalled_attempts + 1 };
        longest = longest.max(length);
        if stalled_attempts == MAX_STALLED_ATTEMPTS || matches!(error, Error::StatusCode(_)) {
            return Err(error);
        }
    }
}

fn fetch_rest(http: &Agent, url: &str, file: &mut File, progress: &Progress) -> Result<(), Error> {
    let mut start = file.metadata()?.len();
    let request = http.get(url);
    let request =
        if start > 0 { request.header("range", format!("bytes={start}-")) } else { request };
    let mut response = match request.call() {
        // The server has no further bytes. The caller checks the file's checksum.
        Err(Error::StatusCode(code)) if start > 0 && code == StatusCode::RANGE_NOT_SATISFIABLE => {
            return Ok(());
        }
        response => response?,
    };
    let range = response.headers().get("content-range").and_then(|range| range.to_str().ok());
    if response.status() != StatusCode::PARTIAL_CONTENT {
        // The server sends the whole file.
        file.set_len(0)?;
        start = 0;
    } else if !range.is_some_and(|range| range.starts_with(&format!("bytes {start}-"))) {
        file.set_len(0)?;
        return Err(io::Error::other("the server sent the wrong range of bytes").into());
    }
    let body_length = response.body().content_length();
    let mut body =
        response.body_mut().with_config().limit(MAX_FILE_BYTES.saturating_sub(start)).reader();
    let began_at = Instant::now();
    let mut received = 0;
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        let count = body.read(&mut buffer)?;
        if count == 0 {
            return Ok(file.sync_all()?);
        }
        file.write_all(&buffer[..count])?;
        received += count as u64;
        let length = (start + received) as f64;
        let share_done = body_length.map_or(0.0, |bytes| length / (start + bytes) as f64);
        // The elapsed time is scaled as if this request had also brought the earlier bytes, so the
        // estimate of the time left follows this request's rate.
        let elapsed = began_at.elapsed().mul_f64(length / received as f64);
        progress.step("downloading", share_done, elapsed);
    }
}
