//! Runs work in parallel, so that one slow job or host does not block the others.

/// Runs slow work on another thread, so that this thread can answer gRPC's keep-alive pings.
pub(crate) async fn on_other_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Runs the futures at the same time, and returns their outputs in the order of the futures.
pub(crate) async fn run_concurrently<T: Send + 'static>(
    tasks: impl IntoIterator<Item = impl Future<Output = T> + Send + 'static>,
) -> Vec<T> {
    let numbered = (0..).zip(tasks).map(|(number, task)| async move { (number, task.await) });
    let mut outputs: Vec<(usize, T)> = tokio::task::JoinSet::from_iter(numbered).join_all().await;
    outputs.sort_by_key(|(number, _)| *number);
    outputs.into_iter().map(|(_, output)| output).collect()
}
