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
