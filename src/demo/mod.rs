//! `wattrig demo`: measures the processor and two simulated sticks, or shows simulated faults.

mod injected_faults;

use injected_faults::{FaultyLab, KeyValues};
use wattrig_controller::{Lab, Params, Study};
use wattrig_types::Fault;

use crate::arguments::{Demo, LabChoice};
use crate::exit::Exit;
use crate::measure::StudyCommand;

pub async fn run(Demo { fault: faults_to_inject, output }: Demo) -> Result<Exit, Fault> {
    let mut lab = Lab::default();
    // The demo has no flag --wait. It always waits if another controller has leased `cpu`.
    let command = StudyCommand::new(LabChoice { file: None, wait: true }, output);
    if faults_to_inject.is_empty() {
        let cells = ["cpu", "sim:coral", "sim:ncs2"].map(|device| vec![("device", device)]);
        return command.run_in_lab(lab, make_study(cells)?).await;
    }
    let faulty_lab = FaultyLab::start(&faults_to_inject, &mut lab)?;
    command.run_in_lab(lab, make_study(faulty_lab.cells())?).await
}

fn make_study<'a>(cells: impl IntoIterator<Item = KeyValues<'a>>) -> Result<Study, Fault> {
    let shared_keys = [("duration", "3s"), ("idle", "1s"), ("warmup", "500ms"), ("samples", "8")];
    let mut points = Vec::new();
    for cell_keys in cells {
        let params = Params::of(&[&shared_keys, &cell_keys[..]].concat())?;
        points.push(("builtin:mobilenet-v1".into(), params));
    }
    Ok(Study::of(points))
}
