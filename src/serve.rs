//! `wattrig agent` and `wattrig power-agent`: serve this host's devices or sensors until stopped.

use wattrig_agent::{Flags, Listener};
use wattrig_types::Fault;
use wattrig_types::user_cache::cache_dir;

use crate::arguments::Agent;
use crate::embedded::{Agents, LISTENING_PREFIX};
use crate::exit::Exit;
use crate::log::Log;
use crate::signals::StopSignals;
use crate::{install, terminal};

pub async fn device_agent(arguments: Agent) -> Result<Exit, Fault> {
    let cache_dir = cache_dir()?.join("agent");
    let runtimes = install::runtimes_folder_for_agent()?;
    serve(arguments, |flags| wattrig_agent::device::bind(flags, cache_dir, runtimes)).await
}

pub async fn power_agent(arguments: Agent) -> Result<Exit, Fault> {
    serve(arguments, wattrig_agent::power::bind).await
}

async fn serve(
    Agent { listen, config, tls, insecure, embedded: controller_folder }: Agent,
    bind: impl FnOnce(&Flags) -> Result<Listener, Fault>,
) -> Result<Exit, Fault> {
    // An embedded agent is given its controller's temporary folder, and removes it if the
    // controller dies. It needs no log, because the controller reports its faults.
    let log = controller_folder.is_none().then(Log::start).transpose()?;
    let listener = bind(&Flags { config, listen, insecure, tls });
    log.iter().for_each(Log::wait_until_written);
    let listener = listener?;
    let mut signals = StopSignals::listen()?;
    terminal::print(&format!("{LISTENING_PREFIX}{}\n", listener.address())); // wattrig parses this.
    // An embedded agent's standard input is a pipe that closes when its controller exits.
    let controller_gone =
        async { tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await };
    let exit = tokio::select! {
        served = listener.serve() => served.map(|()| Exit::Success),
        _ = controller_gone, if controller_folder.is_some() => {
            controller_folder.as_deref().into_iter().for_each(Agents::remove_folder);
            Ok(Exit::Success)
        }
        // SIGTERM is the normal way to stop a service, so it counts as success.
        exit = signals.next() => Ok(if exit == Exit::Terminated { Exit::Success } else { exit }),
    };
    log.iter().for_each(Log::wait_until_written);
    exit
}
