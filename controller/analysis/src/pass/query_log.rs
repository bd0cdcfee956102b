//! Reads the timings in a pass's `queries.csv`, and groups its samples into queries and runtime
//! calls. Each list is a `Spool`, which moves to a temporary file when it is too long for memory.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use itertools::{Itertools, process_results};
use wattrig_loadgen::Timing;
use wattrig_records::files::{read_error, rows};
use wattrig_records::{CsvRow, DeviceRecord, FolderError, QueryRow, SampleStatus};
use wattrig_types::Stamp;
use wattrig_types::escape::for_csv;

use super::Query;
use crate::spool::Spool;
use crate::statistics::union_length;
use crate::trace::duration;

/// The timings of every sample, query and runtime call of one pass.
pub struct QueryLog {
    devices: Vec<DeviceSummary>,
    /// One row for each sample, as [`pack`] encodes it. A `Spool<N>` has N integers in each row.
    rows: Spool<13>,
    queries: Spool<7>, // One row for each query, as `Query::pack` encodes it.
    /// One sorted row for each call: its device's index, its start and its end.
    calls: Spool<3>,
}

struct DeviceSummary {
    name: Arc<str>,
    /// The indices of the device's calls in `QueryLog::calls`.
    calls: Range<usize>,
    succeeded_samples: usize,
}

impl QueryLog {
    pub(super) fn read(folder: &Path, devices: &[DeviceRecord]) -> Result<Self, FolderError> {
        let names = devices.iter().map(|device| device.name.as_str().into()).collect();
        rows(folder)
            .and_then(|rows| Self::new(rows, names))
            .map_err(read_error(&folder.join(QueryRow::FILE)))
    }

    pub fn new(
        rows: impl Iterator<Item = io::Result<QueryRow>>,
        device_names: Vec<Arc<str>>,
    ) -> io::Result<Self> {
        let mut devices = Vec::new();
        for name in device_names {
            devices.push(DeviceSummary { name, calls: 0..0, succeeded_samples: 0 });
        }
        let packed = rows.map(|row| {
            let row = row?;
            // In `queries.csv`, a device's name may be plain, or escaped for CSV.
            let index = (devices.iter().position(|device| device.name == row.device))
                .or_else(|| devices.iter().position(|known| for_csv(&known.name) == *row.device))
                .ok_or_else(|| io::Error::other("it names a device that is not in the run"))?;
            devices[index].succeeded_samples += usize::from(row.is_ok());
            io::Result::Ok(pack(&row, index))
        });
        let rows = process_results(packed, |all| Spool::sorted(all))?;

        // The samples of a batch share one call. The first `dedup` only makes the sort smaller.
        let calls =
            Spool::sorted(rows.iter().map(|[.., device, start, end]| [device, start, end]).dedup());
        let calls: Spool<3> = calls.iter().dedup().collect();
        let mut start = 0;
        for (count, index) in calls.iter().map(|[device, ..]| device).dedup_with_count() {
            devices[index as usize].calls = start..start + count;
            start += count;
        }
        let mut log = Self { devices, rows, queries: Spool::default(), calls };
        log.queries = log.group_into_queries().map(Query::pack).collect();
        Ok(log)
    }

    pub fn sample_count(&self) -> usize {
        self.rows.len()
    }

    /// Returns the row of each sample, in the order in which the samples were issued.
    pub fn rows(&self) -> impl Iterator<Item = QueryRow> {
        self.rows.iter().map(|packed| self.unpack(packed))
    }

    pub fn row(&self, index: usize) -> Option<QueryRow> {
        self.rows.get(index).map(|packed| self.unpack(packed))
    }

    /// Returns the queries in the order in which they were issued.
    pub fn queries(&self) -> impl ExactSizeIterator<Item = Query> {
        self.queries.iter().map(Query::unpack)
    }

    pub fn timings(&self) -> impl ExactSizeIterator<Item = Timing> {
        self.queries().map(|query| query.timing)
    }

    pub(crate) fn last_timing(&self) -> Option<Timing> {
        Some(Query::unpack(self.queries.get(self.queries.len().checked_sub(1)?)?).timing)
    }

    /// Returns the start and end of each call of the device, in nanoseconds on its host's clock.
    pub fn calls(
        &self,
        device: &DeviceRecord,
    ) -> impl ExactSizeIterator<Item = (i64, i64)> + Clone + use<'_> {
        let calls = self.device(device).map_or(0..0, |device| device.calls.clone());
        self.calls.range(calls).map(|[_, start, end]| (start, end))
    }

    pub(crate) fn succeeded_count(&self, device: &DeviceRecord) -> usize {
        self.device(device).map_or(0, |device| device.succeeded_samples)
    }

    pub fn failed_count(&self) -> usize {
        self.sample_count()
            - self.devices.iter().map(|device| device.succeeded_samples).sum::<usize>()
    }

    fn device(&self, record: &DeviceRecord) -> Option<&DeviceSummary> {
        self.devices.iter().find(|device| *device.name == record.name)
    }

    /// Reads a query's rows twice instead of storing them: an Offline query may not fit in memory.
    fn group_into_queries(&self) -> impl Iterator<Item = Query> {
        let mut rows = self.rows().peekable();
        let mut second_reader = self.rows.iter();
        std::iter::from_fn(move || {
            let mut last_completed = rows.next()?;
            let mut query = Query::with_one_sample(&last_completed);
            while let Some(row) = rows.next_if(|row| row.query == last_completed.query) {
                query.timing.samples += 1;
                query.is_ok &= row.is_ok();
                if row.completed_ns >= last_completed.completed_ns {
                    last_completed = row;
                }
            }
            let query_rows = second_reader.by_ref().take(query.timing.samples);
            if query.timing.samples == 1 {
                query_rows.for_each(drop); // Keeps both readers at the same row.
                return Some(query);
            }
            // A query's device time counts only the calls of the device that answered last.
            let of_last_to_answer = query_rows.filter(|&[.., device, _, _]| {
                self.devices[device as usize].name == last_completed.device
            });
            let calls = Spool::sorted(of_last_to_answer.map(|[.., start, end]| [start, end]));
            query.timing.completed = duration(last_completed.completed_ns);
            query.device_ns = union_length(calls.iter().map(Into::into)); // Overlaps count once.
            query.in_transit_ns = last_completed.in_transit_ns(); // Round trip minus agent's time.
            Some(query)
        })
    }

    fn unpack(&self, packed: [i64; 13]) -> QueryRow {
        let [sequence_number, query, index_in_data, is_ok, simulated, rest @ ..] = packed;
        let [scheduled_ns, issued_ns, completed_ns, arrived, departed, device, start, end] = rest;
        QueryRow {
            query: query as u64,
            sample: sequence_number as u64,
            sample_index: index_in_data as u32,
            device: Arc::clone(&self.devices[device as usize].name),
            status: if is_ok == 1 { SampleStatus::Ok } else { SampleStatus::Failed },
            scheduled_ns,
            issued_ns,
            completed_ns,
            arrived_ns: Stamp::from_nanos(arrived),
            invoke_start_ns: Stamp::from_nanos(start),
            invoke_end_ns: Stamp::from_nanos(end),
            departed_ns: Stamp::from_nanos(departed),
            simulated: simulated == 1,
        }
    }
}

/// Encodes a row as integers. Rows sort by the first. The last three identify the row's call.
fn pack(row: &QueryRow, device: usize) -> [i64; 13] {
    [
        row.sample as i64,
        row.query as i64,
        row.sample_index.into(),
        row.is_ok().into(),
        row.simulated.into(),
        row.scheduled_ns,
        row.issued_ns,
        row.completed_ns,
        row.arrived_ns.nanos(),
        row.departed_ns.nanos(),
        device as i64,
        row.invoke_start_ns.nanos(),
        row.invoke_end_ns.nanos(),
    ]
}
