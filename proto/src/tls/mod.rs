//! Mutual TLS. Each party has one PEM file: its key, its certificate, and then the authority's.

mod authority;
mod ciphers;
mod refusal;

use std::io;
use std::path::Path;
use std::sync::Arc;

pub use authority::Authority;
use jiff::Timestamp;
pub use refusal::refusal;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::version::TLS13;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use wattrig_types::Fault;

pub(crate) type ClientStream = tokio_rustls::client::TlsStream<BufReader<TcpStream>>;
pub type ServerStream = tokio_rustls::server::TlsStream<BufReader<TcpStream>>;

/// By itself, rustls would make a system call for every 4 kB.
const READ_BYTES: usize = 64 << 10;

/// An expiry for certificates that live only as long as their process.
pub const NEVER: Timestamp = Timestamp::constant(64_060_588_800, 0);

pub const RENEW: &str = "`wattrig init`, in the lab's folder, renews certificates; copy a host's \
    new file to it, and restart its agent";

/// What a certificate is good for. None is good for both, so a stolen host is no way into the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Controller,
    Host,
}

#[derive(Clone, Debug)]
pub struct Credentials {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
    /// The party's own, and then those that it trusts.
    certificates: Arc<[CertificateDer<'static>]>,
    /// The name that an agent's certificate must have, if not the one by which it is reached.
    expected: Option<Arc<str>>,
    pub expires: Timestamp,
}

impl Credentials {
    pub fn read(path: &Path, role: Role) -> Result<Self, Fault> {
        let pem = wattrig_types::files::read(path).map_err(|error| {
            let help = format!("give `tls` {}, where this user can read it", role.file());
            Fault::caused(format!("cannot read the certificate {}", path.display()), &error, help)
        })?;
        Self::parse(&pem, role).map_err(|fault| fault.within(path.display()))
    }

    pub fn parse(pem: &[u8], role: Role) -> Result<Self, Fault> {
        let unfit = |why: &str| Fault::new(why, format!("give `tls` {}, whole", role.file()));
        let key = PrivateKeyDer::from_pem_slice(pem).map_err(|_| unfit("it has no private key"))?;
        let certificates: Arc<[_]> = CertificateDer::pem_slice_iter(pem)
            .collect::<Result<_, _>>()
            .map_err(|_| unfit("it is damaged"))?;
        let [own, _, ..] = &certificates[..] else {
            return Err(unfit("it lacks its own certificate, or the authority's after that"));
        };
        let (_, own) =
            x509_parser::parse_x509_certificate(own).map_err(|_| unfit("it is damaged"))?;
        let purposes = own.extended_key_usage().ok().flatten().map(|usage| usage.value);
        match (purposes.map(|usage| (usage.client_auth, usage.server_auth)), role) {
            (Some((true, false)), Role::Controller) | (Some((false, true)), Role::Host) => {}
            (Some((false, true)), _) => return Err(unfit("it is a host's, not a controller's")),
            (Some((true, false)), _) => return Err(unfit("it is a controller's, not a host's")),
            _ => {
                return Err(unfit(
                    "its extended key usage must be one of serverAuth and clientAuth",
                ));
            }
        }
        let expires = Timestamp::from_second(own.validity().not_after.timestamp());
        let expires = expires.unwrap_or(Timestamp::MAX);
        if expires < Timestamp::now() {
            let today = day(Timestamp::now());
            let message = format!("it expired on {}, and today is {today}", day(expires));
            return Err(Fault::new(message, RENEW));
        }
        let (client, server) = configure(&certificates, key, ciphers::has_aes())
            .map_err(|error| unfit(&format!("it cannot be used: {error}")))?;
        Ok(Self {
            client: client.into(),
            server: server.into(),
            certificates,
            expected: None,
            expires,
        })
    }

    /// For reaching `host` at one of its IP addresses.
    pub fn expecting(self, host: &str) -> Self {
        Self { expected: Some(host.into()), ..self }
    }

    /// An agent's half of the handshake.
    pub async fn admit(&self, socket: TcpStream) -> io::Result<ServerStream> {
        let socket = BufReader::with_capacity(READ_BYTES, socket);
        TlsAcceptor::from(Arc::clone(&self.server)).accept(socket).await
    }

    /// Whether a controller would take these for those of the agent at `host`.
    pub fn is_for(&self, host: &str) -> bool {
        let both = ParsedCertificate::try_from(&self.certificates[0]).ok().zip(server_name(host));
        both.is_some_and(|(own, name)| rustls::client::verify_server_name(&own, &name).is_ok())
    }

    pub(crate) async fn greet(&self, host: &str, socket: TcpStream) -> io::Result<ClientStream> {
        let name = server_name(self.expected.as_deref().unwrap_or(host));
        let name = name.ok_or(io::ErrorKind::InvalidInput)?;
        let socket = BufReader::with_capacity(READ_BYTES, socket);
        let mut stream = TlsConnector::from(Arc::clone(&self.client)).connect(name, socket).await?;
        // In TLS 1.3 a client's handshake ends before the server has judged it. What comes next is
        // either HTTP/2's greeting or the reason for a refusal, which gRPC would lose.
        stream.fill_buf().await?;
        Ok(stream)
    }
}

impl Role {
    fn file(self) -> &'static str {
        match self {
            Self::Controller => "the file tls/controller.pem that `wattrig init` made",
            Self::Host => "the file that `wattrig init` made for this host in tls/hosts",
        }
    }
}

/// Such as `2026-12-31`, in UTC.
pub fn day(time: Timestamp) -> String {
    time.strftime("%F").to_string()
}

#[allow(deprecated, reason = "the other provider is a large C library")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// A DNS name or an IP address, which for version 6 may be in brackets.
fn server_name(host: &str) -> Option<ServerName<'static>> {
    host.trim_matches(['[', ']']).to_owned().try_into().ok()
}

fn configure(
    certificates: &[CertificateDer<'static>],
    key: PrivateKeyDer<'static>,
    has_aes: bool,
) -> Result<(ClientConfig, ServerConfig), Box<dyn std::error::Error>> {
    let ((own, trusted), mut roots) = (certificates.split_at(1), RootCertStore::empty());
    trusted.iter().try_for_each(|certificate| roots.add(certificate.clone()))?;
    let mut client = ClientConfig::builder_with_provider(ciphers::fastest_first(has_aes))
        .with_protocol_versions(&[&TLS13])?
        .with_root_certificates(roots.clone())
        .with_client_auth_cert(own.into(), key.clone_key())?;
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?;
    let mut server = ServerConfig::builder_with_provider(ciphers::fastest_first(has_aes))
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(verifier)
        .with_single_cert(own.into(), key)?;
    (client.alpn_protocols, server.alpn_protocols) = (vec![b"h2".into()], vec![b"h2".into()]);
    // AES is chosen only if both ends have instructions for it.
    server.ignore_client_order = !has_aes;
    // A resumed session would skip the check of its certificate's date.
    server.send_tls13_tickets = 0;
    Ok((client, server))
}
