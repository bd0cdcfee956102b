//! A pass's timed samples, and the queries and calls that they make up. However many there are,
//! they take little memory.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use itertools::{Itertools, process_results};
use wattrig_loadgen::Timing;
use wattrig_records::files::{reading, rows};
use wattrig_records::{DeviceRecord, FolderError, QueryRow, Row, Status};
use wattrig_types::Stamp;
use wattrig_types::escape::in_table;

use super::query::{Query, since_start};
use crate::spool::Spool;
use crate::statistics::union_length;

pub struct QueryLog {
    devices: Vec<Device>,
    rows: Spool<13>,
    queries: Spool<7>,
    /// The device's number, and the call's start and end.
    calls: Spool<3>,
}

struct Device {
    name: Arc<str>,
    /// Where its calls lie among all.
    calls: Range<usize>,
    succeeded: usize,
}

impl QueryLog {
    pub(super) fn read(folder: &Path, devices: &[DeviceRecord]) -> Result<Self, FolderError> {
        let names = devices.iter().map(|device| device.name.as_str().into()).collect();
        rows(folder)
            .and_then(|rows| Self::new(rows, names))
            .map_err(reading(&folder.join(QueryRow::FILE)))
    }

    pub fn new(
        rows: impl Iterator<Item = io::Result<QueryRow>>,
        names: Vec<Arc<str>>,
    ) -> io::Result<Self> {
        let mut devices = Vec::from_iter(names.into_iter().map(|name| Device {
            name,
            calls: 0..0,
            succeeded: 0,
        }));
        let numbered = rows.map(|row| {
            let row = row?;
            let exact = devices.iter().position(|device| device.name == row.device);
            let number =
                exact.or_else(|| devices.iter().position(|one| in_table(&one.name) == *row.device));
            let number =
                number.ok_or_else(|| io::Error::other("it names a device that the run lacks"))?;
            devices[number].succeeded += usize::from(row.is_ok());
            io::Result::Ok(pack(&row, number))
        });
        let rows = process_results(numbered, |all| Spool::sorted(all))?;

        // A batch's samples have the same call.
        let calls =
            Spool::sorted(rows.iter().map(|[.., device, start, end]| [device, start, end]).dedup());
        let calls: Spool<3> = calls.iter().dedup().collect();
        let mut start = 0;
        for (count, number) in calls.iter().map(|[device, ..]| device).dedup_with_count() {
            devices[number as usize].calls = start..start + count;
            start += count;
        }
        let mut this = Self { devices, rows, queries: Spool::default(), calls };
        this.queries = this.gather().map(Query::pack).collect();
        Ok(this)
    }

    pub fn sample_count(&self) -> usize {
        self.rows.len()
    }

    /// In the order of their sequence numbers.
    pub fn rows(&self) -> impl Iterator<Item = QueryRow> {
        self.rows.iter().map(|numbers| self.unpack(numbers))
    }

    pub fn row(&self, index: usize) -> Option<QueryRow> {
        self.rows.get(index).map(|numbers| self.unpack(numbers))
    }

    /// In the order of issue.
    pub fn queries(&self) -> impl ExactSizeIterator<Item = Query> {
        self.queries.iter().map(Query::unpack)
    }

    pub fn timings(&self) -> impl ExactSizeIterator<Item = Timing> {
        self.queries().map(|query| query.timing)
    }

    pub(crate) fn last_timing(&self) -> Option<Timing> {
        Some(Query::unpack(self.queries.get(self.queries.len().checked_sub(1)?)?).timing)
    }

    /// The device's invoke calls in order, on its own host's clock.
    pub fn calls(
        &self,
        device: &DeviceRecord,
    ) -> impl ExactSizeIterator<Item = (i64, i64)> + Clone + use<'_> {
        let calls = self.device(device).map_or(0..0, |device| device.calls.clone());
        self.calls.range(calls).map(|[_, start, end]| (start, end))
    }

    pub(crate) fn succeeded_on(&self, device: &DeviceRecord) -> usize {
        self.device(device).map_or(0, |device| device.succeeded)
    }

    pub fn failed_count(&self) -> usize {
        self.sample_count() - self.devices.iter().map(|device| device.succeeded).sum::<usize>()
    }

    fn device(&self, record: &DeviceRecord) -> Option<&Device> {
        self.devices.iter().find(|device| *device.name == record.name)
    }

    /// Offline's one query has all the rows, so each query's are read twice and never held.
    fn gather(&self) -> impl Iterator<Item = Query> {
        let (mut rows, mut again) = (self.rows().peekable(), self.rows.iter());
        std::iter::from_fn(move || {
            let first = rows.next()?;
            let (mut query, mut last) = (Query::of_sample(&first), None::<QueryRow>);
            while let Some(row) = rows.next_if(|row| row.query == first.query) {
                query.timing.samples += 1;
                query.is_ok &= row.is_ok();
                if row.completed_ns >= last.as_ref().unwrap_or(&first).completed_ns {
                    last = Some(row);
                }
            }
            let own = again.by_ref().take(query.timing.samples);
            if query.timing.samples == 1 {
                own.for_each(drop);
                return Some(query);
            }
            let last = last.unwrap_or(first);
            let calls =
                own.filter(|&[.., device, _, _]| self.devices[device as usize].name == last.device);
            let calls = Spool::sorted(calls.map(|[.., start, end]| [start, end]));
            query.timing.completed = since_start(last.completed_ns);
            query.device_ns = union_length(calls.iter().map(Into::into));
            query.in_transit_ns = last.in_transit_ns();
            Some(query)
        })
    }

    fn unpack(&self, numbers: [i64; 13]) -> QueryRow {
        let [
            sample,
            query,
            index,
            is_ok,
            simulated,
            scheduled_ns,
            issued_ns,
            completed_ns,
            arrived,
            departed,
            device,
            start,
            end,
        ] = numbers;
        QueryRow {
            query: query as u64,
            sample: sample as u64,
            sample_index: index as u32,
            device: Arc::clone(&self.devices[device as usize].name),
            status: if is_ok == 1 { Status::Ok } else { Status::Failed },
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

/// What it is sorted by comes first, and its call last.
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
