//! Reads TLS credentials, and performs handshakes with them. Their owner is a controller or a host.
//! They are one PEM file, which the key `tls` of a lab file or an agent's file names. It has the
//! owner's private key and certificate, and then the certificate of the lab's authority (its CA).

use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::version::TLS13;
use rustls::{CipherSuite, ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use wattrig_types::Fault;
use x509_parser::certificate::X509Certificate;

use super::ciphers;

pub(crate) type ClientStream = tokio_rustls::client::TlsStream<BufReader<TcpStream>>;
pub type ServerStream = tokio_rustls::server::TlsStream<BufReader<TcpStream>>;

/// Without a buffer, rustls would make a system call for every 4 kB.
const READ_BUFFER_BYTES: usize = 64 << 10;
/// The id of HTTP/2, which gRPC needs, in TLS's protocol negotiation (ALPN).
const HTTP2_PROTOCOL: &[u8] = b"h2";

/// Advice for a certificate that has expired, or will soon.
pub const RENEWAL_HELP: &str = "run `wattrig init` in the lab's folder, which renews certificates; then \
    copy each host's new file to that host, and restart its agent";

/// Who may use a certificate. No certificate has both roles, so a host cannot control other hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Controller,
    Host,
}

#[derive(Clone, Debug)]
pub struct Credentials {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
    /// The owner's certificate, then the lab authority's. Any further ones are trusted too.
    pub(super) certificates: Arc<[CertificateDer<'static>]>,
    /// The name that an agent's certificate must have. If `None`, `connect` uses its `host`.
    expected_host: Option<Arc<str>>,
    pub expires: Timestamp,
}

impl Credentials {
    pub fn read(path: &Path, role: Role) -> Result<Self, Fault> {
        let pem = wattrig_types::files::read(path).map_err(|error| {
            let help = format!("set `tls` to {}, and let this user read it", role.describe_file());
            let message = format!("cannot read the certificate {}", path.display());
            Fault::with_cause(message, &error, help)
        })?;
        Self::parse(&pem, role).map_err(|fault| fault.prefixed(path.display()))
    }

    pub fn parse(pem: &[u8], role: Role) -> Result<Self, Fault> {
        let key = PrivateKeyDer::from_pem_slice(pem)
            .map_err(|_| role.bad_file("it has no private key"))?;
        let certificates: Arc<[_]> = CertificateDer::pem_slice_iter(pem)
            .collect::<Result<_, _>>()
            .map_err(|_| role.bad_file("it is damaged"))?;
        let [own, _authority, ..] = &certificates[..] else {
            let reason = "it must have its owner's certificate, and then the authority's";
            return Err(role.bad_file(reason));
        };
        let (_, own) =
            x509_parser::parse_x509_certificate(own).map_err(|_| role.bad_file("it is damaged"))?;
        role.check(&own)?;
        let expires = Timestamp::from_second(own.validity().not_after.timestamp());
        let expires = expires.unwrap_or(Timestamp::MAX);
        if expires < Timestamp::now() {
            let today = utc_date(Timestamp::now());
            let message = format!("it expired on {}, and today is {today}", utc_date(expires));
            return Err(Fault::new(message, RENEWAL_HELP));
        }
        let (client, server) = configure(&certificates, key, ciphers::fastest_on_this_host())
            .map_err(|error| role.bad_file(&format!("it cannot be used: {error}")))?;
        Ok(Self { client, server, certificates, expected_host: None, expires })
    }

    /// Returns credentials that expect the certificate of `host`, at any IP address.
    pub fn expecting_host(self, host: &str) -> Self {
        Self { expected_host: Some(host.into()), ..self }
    }

    /// Returns whether the owner's certificate is valid for the name or address `host`.
    pub fn is_valid_for(&self, host: &str) -> bool {
        let Ok(own) = ParsedCertificate::try_from(&self.certificates[0]) else { return false };
        server_name(host)
            .is_some_and(|name| rustls::client::verify_server_name(&own, &name).is_ok())
    }

    /// Performs the agent's side of the handshake.
    pub async fn accept(&self, socket: TcpStream) -> io::Result<ServerStream> {
        let socket = BufReader::with_capacity(READ_BUFFER_BYTES, socket);
        TlsAcceptor::from(Arc::clone(&self.server)).accept(socket).await
    }

    /// Performs the controller's side of the handshake.
    pub(crate) async fn connect(&self, host: &str, socket: TcpStream) -> io::Result<ClientStream> {
        let name = server_name(self.expected_host.as_deref().unwrap_or(host));
        let name = name.ok_or(io::ErrorKind::InvalidInput)?;
        let socket = BufReader::with_capacity(READ_BUFFER_BYTES, socket);
        let mut stream = TlsConnector::from(Arc::clone(&self.client)).connect(name, socket).await?;
        // In TLS 1.3, the server checks the client's certificate after the client's handshake ends.
        // So wait here for the server's answer. Otherwise gRPC would hide the reason for a refusal.
        stream.fill_buf().await?;
        Ok(stream)
    }
}

impl Role {
    /// Checks the certificate's role. A controller is a TLS client, and a host is a TLS server.
    fn check(self, certificate: &X509Certificate) -> Result<(), Fault> {
        let usage = certificate.extended_key_usage().ok().flatten().map(|usage| usage.value);
        let Some(usage) = usage.filter(|usage| usage.client_auth != usage.server_auth) else {
            let reason = "its extended key usage must have serverAuth or clientAuth, but not both";
            return Err(self.bad_file(reason));
        };
        match (self, usage.server_auth) {
            (Self::Controller, true) => {
                Err(self.bad_file("it is a host's certificate, not a controller's"))
            }
            (Self::Host, false) => Err(self.bad_file("it is for a controller, not for a host")),
            _ => Ok(()),
        }
    }

    fn bad_file(self, reason: &str) -> Fault {
        Fault::new(reason, format!("set `tls` to a complete copy of {}", self.describe_file()))
    }

    fn describe_file(self) -> &'static str {
        match self {
            Self::Controller => "the file tls/controller.pem that `wattrig init` made",
            Self::Host => "the file that `wattrig init` made for this host in tls/hosts",
        }
    }
}

/// Returns the date in UTC, such as `2026-12-31`.
pub fn utc_date(time: Timestamp) -> String {
    time.strftime("%F").to_string()
}

/// Parses a DNS name or an IP address. An IPv6 address may be in brackets.
pub(super) fn server_name(host: &str) -> Option<ServerName<'static>> {
    host.trim_matches(['[', ']']).to_owned().try_into().ok()
}

fn configure(
    certificates: &[CertificateDer<'static>],
    key: PrivateKeyDer<'static>,
    fastest: CipherSuite,
) -> Result<(Arc<ClientConfig>, Arc<ServerConfig>), Box<dyn std::error::Error>> {
    let (own, authorities) = certificates.split_at(1);
    let mut roots = RootCertStore::empty();
    for authority in authorities {
        roots.add(authority.clone())?;
    }
    let mut client = ClientConfig::builder_with_provider(ciphers::provider_preferring(fastest))
        .with_protocol_versions(&[&TLS13])?
        .with_root_certificates(roots.clone())
        .with_client_auth_cert(own.into(), key.clone_key())?;
    client.alpn_protocols = vec![HTTP2_PROTOCOL.into()];

    let verifier =
        WebPkiClientVerifier::builder_with_provider(roots.into(), ciphers::provider()).build()?;
    let mut server = ServerConfig::builder_with_provider(ciphers::provider_preferring(fastest))
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(verifier)
        .with_single_cert(own.into(), key)?;
    server.alpn_protocols = vec![HTTP2_PROTOCOL.into()];
    // Use AES only if it is fastest at both ends: a server that is slow at AES chooses the cipher.
    server.ignore_client_order = fastest != ciphers::AES;
    // Tickets let a client resume a TLS session, which would skip checking the certificate's date.
    server.send_tls13_tickets = 0;
    Ok((client.into(), server.into()))
}

#[cfg(test)]
mod tests {
    use rustls::{ClientConnection, ServerConnection};

    use super::ciphers::{AES, CHACHA};
    use super::*;
    use crate::tls::{Authority, NEVER_EXPIRES};

    #[test]
    fn aes_is_chosen_only_if_it_is_fastest_at_both_ends() {
        let pem = Authority::new().unwrap().for_host("pi", NEVER_EXPIRES).unwrap();
        let certificates = Vec::from_iter(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap();
        let cases = [
            (AES, AES, AES),
            (AES, CHACHA, CHACHA),
            (CHACHA, AES, CHACHA),
            (CHACHA, CHACHA, CHACHA),
        ];
        for (on_controller, on_agent, expected) in cases {
            let (client, _) = configure(&certificates, key.clone_key(), on_controller).unwrap();
            let (_, server) = configure(&certificates, key.clone_key(), on_agent).unwrap();
            let mut controller = ClientConnection::new(client, "pi".try_into().unwrap()).unwrap();
            let mut agent = ServerConnection::new(server).unwrap();
            let mut hello = Vec::new();
            controller.write_tls(&mut hello).unwrap();
            agent.read_tls(&mut &hello[..]).unwrap();
            agent.process_new_packets().unwrap();
            assert_eq!(agent.negotiated_cipher_suite().unwrap().suite(), expected);
        }
    }
}
