//! `wattrig demo`.

mod troubles;

pub use troubles::Trouble;
use wattrig_controller::{Lab, Params, Study};
use wattrig_types::Fault;

use crate::Exit;
use crate::arguments::{Demo, LabChoice};
use crate::measure::Task;

type Keys<'a> = Vec<(&'a str, &'a str)>;

/// Real inference first, then the two simulated sticks with their sensors; or else the faults.
pub async fn run(Demo { fault, output }: Demo) -> Result<Exit, Fault> {
    let mut lab = Lab::default();
    // It has no --wait to offer, if another command has the processor.
    let task = Task::new(LabChoice { file: None, wait: true }, output);
    if fault.is_empty() {
        let cells = ["cpu", "sim:coral", "sim:ncs2"].map(|device| vec![("device", device)]);
        return task.run_in(lab, study(cells)?).await;
    }
    let staged = troubles::stage(&fault, &mut lab)?;
    task.run_in(lab, study(staged.cells())?).await
}

fn study<'a>(cells: impl IntoIterator<Item = Keys<'a>>) -> Result<Study, Fault> {
    let cell = |own: Keys| {
        let usual = [("duration", "3s"), ("idle", "1s"), ("warmup", "500ms"), ("samples", "8")];
        Ok(("builtin:mobilenet-v1".into(), Params::of(&[&usual, &own[..]].concat())?))
    };
    cells.into_iter().map(cell).collect::<Result<Vec<_>, _>>().map(Study::of)
}
