//! A lab's certificate authority, which signs the TLS certificates of the controller and the hosts.
//! Keys and certificates go in and out as text, in the PEM format.

use std::time::Duration;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, date_time_ymd,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use wattrig_types::{Fault, Sha256};

use super::credentials::{Credentials, server_name};

/// An expiry in the year 4000, for the temporary certificates of the embedded lab.
pub const NEVER_EXPIRES: Timestamp = Timestamp::constant(64_060_588_800, 0);

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub certificate: String, // The authority's own certificate, which is not secret.
}

impl Authority {
    pub fn new() -> Result<Self, Fault> {
        let key = KeyPair::generate().map_err(generation_fault)?;
        // Each authority gets a unique name. TLS then reports another lab's certificate as having
        // an unknown issuer, and not as having a bad signature.
        let mut params =
            params_for(&format!("wattrig lab {:.8}", Sha256::of(key.der_bytes()).to_string()));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)); // No sub-authorities.
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let certificate = params.self_signed(&key).map_err(generation_fault)?.pem();
        Ok(Self { issuer: Issuer::new(params, key), certificate })
    }

    /// Restores an authority from its saved key and certificate. Returns `None` if either one is
    /// damaged, or if they do not belong together.
    pub fn parse(key: &str, certificate: String) -> Option<Self> {
        let key = KeyPair::try_from(&PrivateKeyDer::from_pem_slice(key.as_bytes()).ok()?).ok()?;
        let der = CertificateDer::from_pem_slice(certificate.as_bytes()).ok()?;
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).ok()?;
        if *parsed.public_key().subject_public_key.data != *key.der_bytes() {
            return None;
        }
        let issuer = Issuer::from_ca_cert_der(&der, key).ok()?;
        Some(Self { issuer, certificate })
    }

    /// Returns the authority's private key.
    pub fn key(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    /// Whether `credentials` includes this authority's certificate. No signature is checked. In
    /// `credentials`, the owner's certificate is first, and those of authorities follow.
    pub fn is_listed_in(&self, credentials: &Credentials) -> bool {
        let authority = CertificateDer::from_pem_slice(self.certificate.as_bytes());
        authority.is_ok_and(|authority| credentials.certificates[1..].contains(&authority))
    }

    /// Returns the text of a new credentials file for a controller.
    pub fn for_controller(&self, expires: Timestamp) -> Result<String, Fault> {
        self.new_credentials(params_for("controller"), ExtendedKeyUsagePurpose::ClientAuth, expires)
    }

    /// Returns the text of a new credentials file for `host`, which is a DNS name or an IP address.
    pub fn for_host(&self, host: &str, expires: Timestamp) -> Result<String, Fault> {
        let name = server_name(host).ok_or_else(|| {
            let help = "give a DNS name or an IP address";
            Fault::new(format!("`{host}` is not a valid host name"), help)
        })?;
        let alt_names = CertificateParams::new([name.to_str().into()]).map_err(generation_fault)?;
        let mut params = params_for(&name.to_str());
        params.subject_alt_names = alt_names.subject_alt_names;
        self.new_credentials(params, ExtendedKeyUsagePurpose::ServerAuth, expires)
    }

    fn new_credentials(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
        expires: Timestamp,
    ) -> Result<String, Fault> {
        // `not_before` is the start of 1970, from which `expires` also counts.
        params.not_after =
            params.not_before + Duration::from_secs(expires.as_second().max(0) as u64);
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().map_err(generation_fault)?;
        let certificate = params.signed_by(&key, &self.issuer).map_err(generation_fault)?;
        Ok(key.serialize_pem() + &certificate.pem() + &self.certificate)
    }
}

/// Returns the parameters of a certificate for `name`. It is valid from 1970, because the clock of
/// a Raspberry Pi may show that year after it boots.
fn params_for(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = date_time_ymd(1970, 1, 1);
    params
}

fn generation_fault(error: rcgen::Error) -> Fault {
    let help = "check that the operating system's random number generator works";
    Fault::with_cause("cannot make a certificate", &error, help)
}
