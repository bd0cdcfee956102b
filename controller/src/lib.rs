//! The controller: it prepares cells, drives their runs on a lab's agents, and records them.
//!
//! Internal to wattrig: this API may change in any release.

mod admin;
mod attempt;
mod capacity;
mod cell;
mod drive;
mod fit;
mod forecast;
mod host;
mod lab;
mod leases;
mod link;
mod lookout;
mod model;
mod observer;
mod params;
mod peak;
mod progress;
mod recipe;
mod recorder;
mod run;
mod sensor_watch;
mod session;
mod shelf;
mod stock;
mod study;
mod target;
mod variant;

pub use admin::{Calibrator, SteadyReading, doctor, init, install};
pub use cell::Cell;
pub use drive::{Extent, Job, Load, Step};
pub use fit::ThisHost;
pub use forecast::TimeLeft;
pub use lab::{Address, Lab, Placement, cache_dir};
pub use model::ModelSource;
pub use params::Params;
pub use progress::{Progress, Update};
pub use shelf::Shelf;
pub use study::published_models::PublishedModel;
pub use study::{Agenda, Checked, Listed, Study};

/// Runs work that would hold up the connections' keep-alives on another thread.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// Waits for all at once, and gives their outputs in order.
async fn together<T: Send + 'static>(
    tasks: impl IntoIterator<Item = impl Future<Output = T> + Send + 'static>,
) -> Vec<T> {
    let numbered = (0..).zip(tasks).map(|(number, task)| async move { (number, task.await) });
    let mut outputs: Vec<(usize, T)> = tokio::task::JoinSet::from_iter(numbered).join_all().await;
    outputs.sort_by_key(|(number, _)| *number);
    outputs.into_iter().map(|(_, output)| output).collect()
}
