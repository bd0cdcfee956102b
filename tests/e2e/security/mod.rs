//! Tests who can connect to an agent, and what a connected controller can do.

mod escapes;
mod init;
mod limits;
mod tls;
