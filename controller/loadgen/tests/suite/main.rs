mod config;
mod differential;
mod recorded;
mod replay;
mod simulated_time;
