//! Puts models and samples where a run needs them. An agent is sent only what its cache lacks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use prost::Message;
use tonic::transport::Channel;
use wattrig_proto::{WireError, hash_from_wire, hash_to_wire, v1};
use wattrig_records::SampleRow;
use wattrig_types::{Fault, Sha256};
use wattrig_workload::{DataSet, Prepared};

use crate::lab::{Host, device_client, off_thread};
use crate::progress::Progress;

const CHUNK_BYTES: usize = 1 << 20;
/// An upload gets this long, and a second more for each of these many bytes.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);
const SLOWEST_BYTES_PER_SECOND: usize = 100_000;
/// An agent may have to hash the files that it is asked about, such as 2 GiB on an SD card.
const CHECK_TIMEOUT: Duration = Duration::from_secs(180);

/// One device agent's cache.
#[derive(Clone)]
pub(crate) struct AgentCache {
    pub host: Host,
    pub channel: Channel,
}

/// The samples that a cell has preprocessed so far. Their tensors are kept only on the agents.
#[derive(Default)]
pub(crate) struct UploadedSamples(HashMap<u32, SampleRow>);

impl UploadedSamples {
    /// Uploads the samples at `indices` to each agent that lacks them, after preprocessing them.
    pub async fn ensure(
        &mut self,
        indices: &[u32],
        data: &Arc<DataSet>,
        agent_caches: &[AgentCache],
        progress: &Progress,
    ) -> Result<Vec<SampleRow>, Fault> {
        let (start, size) = (Instant::now(), data.batch());
        for (done, batch) in (0..).step_by(size).zip(indices.chunks(size)) {
            progress.step("loading samples", done as f64 / indices.len() as f64, start.elapsed());
            let mut lacking = HashSet::new();
            for agent_cache in agent_caches {
                let known = batch.iter().filter_map(|index| self.0.get(index));
                lacking.extend(agent_cache.missing(known.map(|row| row.sha256)).await?);
            }
            let is_needed =
                |index: &u32| self.0.get(index).is_none_or(|row| lacking.contains(&row.sha256));
            let needed: Vec<u32> = batch.iter().copied().filter(is_needed).collect();
            let data = Arc::clone(data);
            let prepared = off_thread(move || data.prepare(&needed)).await?;

            let files: Vec<_> =
                prepared.iter().map(|p| (p.row.sha256, p.content.clone())).collect();
            for agent_cache in agent_caches {
                agent_cache.supply(&files).await?;
            }
            self.0.extend(prepared.into_iter().map(|sample| (sample.row.sample_index, sample.row)));
        }
        Ok(indices.iter().map(|index| self.0[index].clone()).collect())
    }
}

/// Preprocesses samples for inline delivery, which keeps their tensors on the controller.
pub(crate) async fn prepare_inline_samples(
    indices: &[u32],
    data: &Arc<DataSet>,
    progress: &Progress,
) -> Result<(Vec<SampleRow>, HashMap<u32, v1::Sample>), Fault> {
    let (start, mut rows, mut samples) = (Instant::now(), Vec::new(), HashMap::new());
    for batch in indices.chunks(data.batch()) {
        progress.step("loading samples", rows.len() as f64 / indices.len() as f64, start.elapsed());
        let (data, batch) = (Arc::clone(data), batch.to_vec());
        for Prepared { row, content } in off_thread(move || data.prepare(&batch)).await? {
            samples.insert(row.sample_index, v1::Sample::decode(content).map_err(WireError::from)?);
            rows.push(row);
        }
    }
    Ok((rows, samples))
}

impl AgentCache {
    pub async fn supply(&self, files: &[(Sha256, Bytes)]) -> Result<(), Fault> {
        let mut missing = self.missing(files.iter().map(|(hash, _)| *hash)).await?;
        let mut chunks = Vec::new();
        for (hash, content) in files.iter().filter(|(hash, _)| missing.remove(hash)) {
            let chunk = |data| v1::Chunk { data: content.slice_ref(data), sha256: Bytes::new() };
            chunks.extend(content.chunks(CHUNK_BYTES).map(chunk));
            chunks.push(v1::Chunk { data: Bytes::new(), sha256: hash_to_wire(*hash) });
        }
        if chunks.is_empty() {
            return Ok(());
        }
        let bytes: usize = chunks.iter().map(|chunk| chunk.data.len()).sum();
        let limit = UPLOAD_TIMEOUT + Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        let mut client = device_client(self.channel.clone());
        self.host.call_within(limit, client.upload(tokio_stream::iter(chunks))).await.map(drop)
    }

    async fn missing(
        &self,
        hashes: impl Iterator<Item = Sha256>,
    ) -> Result<HashSet<Sha256>, Fault> {
        let asked = v1::Hashes { sha256: hashes.map(hash_to_wire).collect() };
        if asked.sha256.is_empty() {
            return Ok(HashSet::new());
        }
        let mut client = device_client(self.channel.clone());
        let missing = self.host.call_within(CHECK_TIMEOUT, client.find_missing(asked)).await?;
        Ok(missing.sha256.iter().map(|hash| hash_from_wire(hash)).collect::<Result<_, _>>()?)
    }
}
