//! Writes a row of `queries.csv` quickly. A run may have a million rows per second. To write them,
//! the crate `csv` would need a third of one of the controller's cores.

use super::{QueryRow, SampleStatus};

impl QueryRow {
    pub fn write_line(&self, text: &mut Vec<u8>) {
        // `query` and `sample` are sequence numbers. `sample_index` is the index in the data set.
        for id in [self.query, self.sample, self.sample_index.into()] {
            write_number_and_comma(id, text);
        }
        if self.device.contains([',', '"', '\r', '\n']) {
            text.extend(format!("\"{}\"", self.device.replace('"', "\"\"")).as_bytes());
        } else {
            text.extend(self.device.as_bytes());
        }
        text.extend(match self.status {
            SampleStatus::Ok => b",ok,".as_slice(),
            SampleStatus::Failed => b",failed,",
        });
        // When the query was due, when the controller sent it, and when its answer came.
        for time in [self.scheduled_ns, self.issued_ns, self.completed_ns] {
            write_number_and_comma(time, text);
        }
        // On the agent's clock: it got the sample (arrived), ran it, and answered (departed).
        for time in [self.arrived_ns, self.invoke_start_ns, self.invoke_end_ns, self.departed_ns] {
            write_number_and_comma(time.nanos(), text);
        }
        text.extend(if self.simulated { b"true\n".as_slice() } else { b"false\n" });
    }
}

fn write_number_and_comma(value: impl itoa::Integer, text: &mut Vec<u8>) {
    text.extend(itoa::Buffer::new().format(value).as_bytes());
    text.push(b',');
}

#[test]
fn a_line_is_what_the_crate_csv_writes() {
    use wattrig_types::Stamp;
    let names = ["sim:2.4ms", "", " a b ", "a,b", "\"a\"", "a\nb", "a\rb", "#ü'"];
    for (number, name) in (0..).zip(names) {
        let row = QueryRow {
            query: u64::MAX,
            sample: 1,
            sample_index: number,
            device: name.into(),
            status: if number % 2 == 0 { SampleStatus::Ok } else { SampleStatus::Failed },
            scheduled_ns: 0,
            issued_ns: -2,
            completed_ns: i64::MAX,
            arrived_ns: Stamp::from_nanos(i64::MIN),
            invoke_start_ns: Stamp::from_nanos(3),
            invoke_end_ns: Stamp::from_nanos(4),
            departed_ns: Stamp::from_nanos(5),
            simulated: number % 3 == 0,
        };
        let mut ours = Vec::new();
        let mut theirs = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
        row.write_line(&mut ours);
        theirs.serialize(&row).unwrap();
        assert_eq!(String::from_utf8(ours), String::from_utf8(theirs.into_inner().unwrap()));
    }
}
