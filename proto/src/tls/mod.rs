//! Mutual TLS: the controller and each agent both prove who they are, with certificates that their
//! lab's own certificate authority has signed.

mod authority;
mod ciphers;
mod credentials;
mod refusal; // Explains why a TLS handshake failed.

pub use authority::{Authority, NEVER_EXPIRES}; // Only the embedded lab's certificates never expire.
pub use ciphers::provider; // The cryptographic algorithms that the TLS library uses.
pub(crate) use credentials::ClientStream;
pub use credentials::{Credentials, RENEWAL_HELP, Role, ServerStream, utc_date};
pub use refusal::handshake_fault;
