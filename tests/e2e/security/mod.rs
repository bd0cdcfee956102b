//! Who gets into an agent, and what they can do there.

mod escapes;
mod init;
mod limits;
mod tls;
