//! Which cipher a connection uses. An inline sample's latency includes encrypting it.

use std::sync::Arc;

use rustls::CipherSuite::{TLS13_AES_128_GCM_SHA256, TLS13_CHACHA20_POLY1305_SHA256};
use rustls::crypto::CryptoProvider;

/// Whether this processor has instructions for it. A Raspberry Pi before the 5 has none.
pub(super) fn has_aes() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("aes");
    #[cfg(target_arch = "aarch64")]
    return std::arch::is_aarch64_feature_detected!("aes");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    false
}

pub(super) fn fastest_first(has_aes: bool) -> Arc<CryptoProvider> {
    let fastest = if has_aes { TLS13_AES_128_GCM_SHA256 } else { TLS13_CHACHA20_POLY1305_SHA256 };
    let mut provider = Arc::unwrap_or_clone(super::provider());
    provider.cipher_suites.sort_by_key(|suite| suite.suite() != fastest);
    provider.into()
}

#[test]
fn aes_is_chosen_only_if_both_ends_have_instructions_for_it() {
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};

    let pem = super::Authority::new().unwrap().for_host("pi", super::NEVER).unwrap();
    let certificates = Vec::from_iter(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    let configs = |has_aes| {
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap();
        super::configure(&certificates, key, has_aes).unwrap()
    };
    for (on_controller, on_agent) in [(true, true), (true, false), (false, true), (false, false)] {
        let (client, server) = (configs(on_controller).0.into(), configs(on_agent).1.into());
        let mut controller =
            rustls::ClientConnection::new(client, "pi".try_into().unwrap()).unwrap();
        let (mut agent, mut hello) = (rustls::ServerConnection::new(server).unwrap(), Vec::new());
        controller.write_tls(&mut hello).and_then(|_| agent.read_tls(&mut &hello[..])).unwrap();
        agent.process_new_packets().unwrap();
        let want = if on_controller && on_agent {
            TLS13_AES_128_GCM_SHA256
        } else {
            TLS13_CHACHA20_POLY1305_SHA256
        };
        assert_eq!(agent.negotiated_cipher_suite().unwrap().suite(), want);
    }
}
