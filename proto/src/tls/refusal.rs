//! Why a handshake failed, for the user of the controller.

use std::io;

use rustls::{AlertDescription as Alert, CertificateError as Flaw, Error};
use wattrig_types::Fault;

use super::RENEW;

const ONE_LAB: &str = "the controller's file and the host's must come from one `wattrig init`";

/// `None` if TLS is not the cause.
pub fn refusal(error: &io::Error) -> Option<Fault> {
    let error: &Error = error.get_ref()?.downcast_ref()?;
    let (message, help) = match error {
        Error::InvalidMessage(_) => (
            "it does not use TLS",
            "start its agent with --tls and its file from `wattrig init`; one that has no such \
             flag needs an upgrade",
        ),
        Error::InvalidCertificate(Flaw::UnknownIssuer | Flaw::BadSignature) => {
            ("its certificate is another lab's", ONE_LAB)
        }
        Error::InvalidCertificate(Flaw::Expired | Flaw::ExpiredContext { .. }) => {
            ("its certificate has expired", RENEW)
        }
        Error::InvalidCertificate(Flaw::NotValidForName | Flaw::NotValidForNameContext { .. }) => (
            "its certificate is for another address",
            "see that its agent has its own file; after a change of address, run `wattrig init` in \
             the lab's folder, and copy the new one there",
        ),
        Error::AlertReceived(Alert::UnknownCA | Alert::DecryptError) => {
            ("it takes this controller's certificate for another lab's", ONE_LAB)
        }
        Error::AlertReceived(Alert::CertificateExpired) => (
            "by its clock, this controller's certificate has expired",
            "correct that host's date, or renew the certificate with `wattrig init`",
        ),
        other => return Some(Fault::new(format!("TLS failed: {other}"), ONE_LAB)),
    };
    Some(Fault::new(message, help))
}
