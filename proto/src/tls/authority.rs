//! A lab's certificate authority.

use std::time::Duration;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, date_time_ymd,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use wattrig_types::{Fault, Sha256};

use super::{Credentials, server_name};

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    /// As PEM. It is no secret.
    pub certificate: String,
}

impl Authority {
    pub fn new() -> Result<Self, Fault> {
        let key = KeyPair::generate().map_err(failed)?;
        // With a name of its own, another lab's certificate is told from a forged one.
        let mut params =
            named(&format!("wattrig lab {:.8}", Sha256::of(key.der_bytes()).to_string()));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let certificate = params.self_signed(&key).map_err(failed)?.pem();
        Ok(Self { issuer: Issuer::new(params, key), certificate })
    }

    /// From what [`Self::key`] and [`Self::certificate`] gave. `None` if they are damaged, or no pair.
    pub fn parse(key: &str, certificate: String) -> Option<Self> {
        let key = KeyPair::try_from(&PrivateKeyDer::from_pem_slice(key.as_bytes()).ok()?).ok()?;
        let der = CertificateDer::from_pem_slice(certificate.as_bytes()).ok()?;
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).ok()?;
        let is_pair = *parsed.public_key().subject_public_key.data == *key.der_bytes();
        let issuer = Issuer::from_ca_cert_der(&der, key).ok().filter(|_| is_pair)?;
        Some(Self { issuer, certificate })
    }

    /// As PEM.
    pub fn key(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    pub fn has_issued(&self, credentials: &Credentials) -> bool {
        let own = CertificateDer::from_pem_slice(self.certificate.as_bytes());
        own.is_ok_and(|own| credentials.certificates[1..].contains(&own))
    }

    /// The text of a controller's file.
    pub fn for_controller(&self, expires: Timestamp) -> Result<String, Fault> {
        self.issue(named("controller"), ExtendedKeyUsagePurpose::ClientAuth, expires)
    }

    /// The text of the file for the agent at `host`, a DNS name or an IP address.
    pub fn for_host(&self, host: &str, expires: Timestamp) -> Result<String, Fault> {
        let name = server_name(host).ok_or_else(|| {
            Fault::new(format!("`{host}` is no host"), "give a DNS name or an IP address")
        })?;
        let alternative = CertificateParams::new([name.to_str().into()]).map_err(failed)?;
        let mut params = named(&name.to_str());
        params.subject_alt_names = alternative.subject_alt_names;
        self.issue(params, ExtendedKeyUsagePurpose::ServerAuth, expires)
    }

    fn issue(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
        expires: Timestamp,
    ) -> Result<String, Fault> {
        params.not_after =
            params.not_before + Duration::from_secs(expires.as_second().max(0) as u64);
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().map_err(failed)?;
        let certificate = params.signed_by(&key, &self.issuer).map_err(failed)?;
        Ok(key.serialize_pem() + &certificate.pem() + &self.certificate)
    }
}

/// Valid from 1970, which is where a Raspberry Pi's clock may stand when it boots.
fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = date_time_ymd(1970, 1, 1);
    params
}

fn failed(error: rcgen::Error) -> Fault {
    Fault::caused("cannot make a certificate", &error, "check that the system gives random numbers")
}
