//! Preprocesses samples, and uploads them and model files to the agents. Each agent has a cache of
//! files, named by their SHA-256 hashes, and is sent only the files that its cache lacks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use prost::Message;
use tonic::transport::Channel;
use wattrig_proto::{WireError, hash_from_wire, hash_to_wire, v1};
use wattrig_records::SampleRow;
use wattrig_types::{Fault, Sha256};
use wattrig_workload::{DataSet, PreparedSample};

use crate::lab::{Host, device_client, on_other_thread};
use crate::progress::Progress;

const CHUNK_BYTES: usize = 1 << 20;
/// An upload may take this long, plus the time for its bytes at `MIN_UPLOAD_BYTES_PER_SECOND`.
const UPLOAD_BASE_TIMEOUT: Duration = Duration::from_secs(60);
const MIN_UPLOAD_BYTES_PER_SECOND: usize = 100_000;
/// To say which files it lacks, an agent may have to hash its cache, such as 2 GiB on an SD card.
const HASHING_TIMEOUT: Duration = Duration::from_secs(180);

/// The controller's connection to one agent's cache.
#[derive(Clone)]
pub(crate) struct AgentCache {
    pub host: Host,
    pub channel: Channel,
}

/// The samples that have been preprocessed and uploaded so far, by their index in the data set. The
/// controller keeps a sample's row of `samples.csv`, with the hash. The agents keep the tensors.
#[derive(Default)]
pub(crate) struct UploadedSamples(HashMap<u32, SampleRow>);

/// Preprocessed samples that stay on the controller, and are sent with each task ("inline").
#[derive(Default)]
pub(crate) struct InlineSamples {
    pub rows: Vec<SampleRow>,
    pub tensors: HashMap<u32, v1::Sample>, // By the sample's index in the data set.
}

impl UploadedSamples {
    /// Makes sure that every agent has the samples at `indices`, and returns their rows in order.
    pub async fn ensure_uploaded(
        &mut self,
        indices: &[u32],
        data: &Arc<DataSet>,
        agent_caches: &[AgentCache],
        progress: &Progress,
    ) -> Result<Vec<SampleRow>, Fault> {
        let start = Instant::now();
        let group_size = data.samples_prepared_at_once();
        for (done, group) in (0..).step_by(group_size).zip(indices.chunks(group_size)) {
            progress.step("loading samples", done as f64 / indices.len() as f64, start.elapsed());
            // An agent may have deleted a sample since it was uploaded.
            let mut gone = HashSet::new();
            for agent_cache in agent_caches {
                let hashes = group.iter().filter_map(|index| Some(self.0.get(index)?.sha256));
                gone.extend(agent_cache.find_missing(hashes.collect()).await?);
            }
            let mut needed = group.to_vec();
            needed.retain(|index| self.0.get(index).is_none_or(|row| gone.contains(&row.sha256)));
            let data = Arc::clone(data);
            let prepared = on_other_thread(move || data.prepare(&needed)).await?; // Preprocesses.

            let files: Vec<_> =
                prepared.iter().map(|sample| (sample.row.sha256, sample.content.clone())).collect();
            for agent_cache in agent_caches {
                agent_cache.upload_missing(&files).await?;
            }
            self.0.extend(prepared.into_iter().map(|sample| (sample.row.sample_index, sample.row)));
        }
        Ok(indices.iter().map(|index| self.0[index].clone()).collect())
    }
}

pub(crate) async fn prepare_inline_samples(
    indices: &[u32],
    data: &Arc<DataSet>,
    progress: &Progress,
) -> Result<InlineSamples, Fault> {
    let start = Instant::now();
    let mut samples = InlineSamples::default();
    for group in indices.chunks(data.samples_prepared_at_once()) {
        let done = samples.rows.len() as f64 / indices.len() as f64;
        progress.step("loading samples", done, start.elapsed());
        let data = Arc::clone(data);
        let group = group.to_vec();
        let prepared = on_other_thread(move || data.prepare(&group)).await?;
        for PreparedSample { row, content } in prepared {
            let tensors = v1::Sample::decode(content).map_err(WireError::from)?;
            samples.tensors.insert(row.sample_index, tensors);
            samples.rows.push(row);
        }
    }
    Ok(samples)
}

impl AgentCache {
    /// Uploads the files that the cache lacks. Each file is given as its hash and its content.
    pub async fn upload_missing(&self, files: &[(Sha256, Bytes)]) -> Result<(), Fault> {
        let mut missing = self.find_missing(files.iter().map(|(hash, _)| *hash).collect()).await?;
        let mut chunks = Vec::new();
        for (hash, content) in files.iter().filter(|(hash, _)| missing.remove(hash)) {
            for data in content.chunks(CHUNK_BYTES) {
                chunks.push(v1::Chunk { data: content.slice_ref(data), sha256: Bytes::new() });
            }
            // A chunk with a hash ends a file.
            chunks.push(v1::Chunk { data: Bytes::new(), sha256: hash_to_wire(*hash) });
        }
        if chunks.is_empty() {
            return Ok(());
        }
        let bytes: usize = chunks.iter().map(|chunk| chunk.data.len()).sum();
        let timeout =
            UPLOAD_BASE_TIMEOUT + Duration::from_secs((bytes / MIN_UPLOAD_BYTES_PER_SECOND) as u64);
        let mut client = device_client(self.channel.clone());
        self.host.call_within(timeout, client.upload(tokio_stream::iter(chunks))).await.map(drop)
    }

    async fn find_missing(&self, hashes: Vec<Sha256>) -> Result<HashSet<Sha256>, Fault> {
        if hashes.is_empty() {
            return Ok(HashSet::new());
        }
        let request = v1::Hashes { sha256: hashes.into_iter().map(hash_to_wire).collect() };
        let mut client = device_client(self.channel.clone());
        let reply = self.host.call_within(HASHING_TIMEOUT, client.find_missing(request)).await?;
        Ok(reply.sha256.iter().map(|hash| hash_from_wire(hash)).collect::<Result<_, _>>()?)
    }
}
