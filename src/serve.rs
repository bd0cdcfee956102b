//! `wattrig agent` and `wattrig power-agent`.

use wattrig_agent::{Flags, Listener};
use wattrig_types::Fault;
use wattrig_types::user_cache::cache_dir;

use crate::arguments::Agent;
use crate::embedded::Agents;
use crate::log::Log;
use crate::signals::StopSignals;
use crate::{Exit, install, terminal};

/// The one line that an agent prints on standard output, followed by its address.
pub const LISTENING: &str = "listening on ";

pub async fn device_agent(arguments: Agent) -> Result<Exit, Fault> {
    let (cache_dir, installed) = (cache_dir()?.join("agent"), install::places()?);
    serve(arguments, |flags| wattrig_agent::device::bind(flags, cache_dir, installed)).await
}

pub async fn power_agent(arguments: Agent) -> Result<Exit, Fault> {
    serve(arguments, wattrig_agent::power::bind).await
}

async fn serve(
    Agent { listen, config, tls, insecure, embedded }: Agent,
    bind: impl FnOnce(&Flags) -> Result<Listener, Fault>,
) -> Result<Exit, Fault> {
    // An embedded agent's faults reach the user through its controller.
    let log = embedded.is_none().then(Log::start).transpose()?;
    let listener = bind(&Flags { config, listen, insecure, tls });
    log.iter().for_each(Log::catch_up);
    let listener = listener?;
    let mut signals = StopSignals::listen()?;
    terminal::print(&format!("{LISTENING}{}\n", listener.address()));
    let controller_gone =
        async { tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await };
    let exit = tokio::select! {
        served = listener.serve() => served.map(|()| Exit::Success),
        _ = controller_gone, if embedded.is_some() => {
            embedded.as_deref().into_iter().for_each(Agents::remove_abandoned);
            Ok(Exit::Success)
        }
        // Being told to stop is how a service ends well.
        exit = signals.next() => Ok(if exit == Exit::Terminated { Exit::Success } else { exit }),
    };
    log.iter().for_each(Log::catch_up);
    exit
}
