//! Explains to the controller's user why a TLS handshake with a host failed. In the messages, "it"
//! is the host, which the caller names.

use std::io;

use rustls::{AlertDescription, CertificateError, Error};
use wattrig_types::Fault;

use super::credentials::RENEWAL_HELP;

const SAME_LAB_HELP: &str =
    "the certificate files of the controller and the host must both come from one `wattrig init`";

/// Returns the fault to show for a failed connection, or `None` if TLS did not cause the error.
pub fn handshake_fault(error: &io::Error) -> Option<Fault> {
    let error: &Error = error.get_ref()?.downcast_ref()?;
    let (message, help) = match error {
        Error::InvalidMessage(_) => (
            "it does not use TLS",
            "start its agent with --tls and its certificate file from `wattrig init`; upgrade the \
             agent if it has no option --tls",
        ),
        Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => ("its certificate belongs to another lab", SAME_LAB_HELP),
        Error::InvalidCertificate(
            CertificateError::Expired | CertificateError::ExpiredContext { .. },
        ) => ("its certificate has expired", RENEWAL_HELP),
        Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        ) => (
            "its certificate is for another address",
            "check that its agent uses this host's certificate file; if the address has changed, \
             run `wattrig init` in the lab's folder, and copy the new certificate file to the host",
        ),
        Error::AlertReceived(AlertDescription::UnknownCA | AlertDescription::DecryptError) => {
            ("it finds that this controller's certificate is from another lab", SAME_LAB_HELP)
        }
        Error::AlertReceived(AlertDescription::CertificateExpired) => (
            "according to its clock, this controller's certificate has expired",
            "correct that host's date, or renew the certificate with `wattrig init`",
        ),
        other => return Some(Fault::new(format!("TLS failed: {other}"), SAME_LAB_HELP)),
    };
    Some(Fault::new(message, help))
}
