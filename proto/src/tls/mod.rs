//! Mutual TLS: the controller and each agent both prove who they are, with certificates that their
//! lab's own certificate authority has signed.

mod authority;
mod ciphers;
mod credentials;
mod refusal;

pub use authority::{Authority, NEVER};
pub use ciphers::provider;
pub(crate) use credentials::ClientStream;
pub use credentials::{Credentials, RENEW, Role, ServerStream, day};
pub use refusal::refusal;
