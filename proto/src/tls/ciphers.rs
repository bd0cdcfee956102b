//! Chooses the fastest cipher for TLS connections. The choice matters, because a query may
//! contain its input tensors, and its latency then includes the time to encrypt them.

use std::sync::Arc;

use rustls::CipherSuite;
use rustls::crypto::CryptoProvider;

/// AES is the faster cipher on a processor that has instructions for it.
pub(super) const AES: CipherSuite = CipherSuite::TLS13_AES_128_GCM_SHA256;
/// ChaCha20 is the faster cipher on other processors, such as a Raspberry Pi's before the Pi 5.
pub(super) const CHACHA: CipherSuite = CipherSuite::TLS13_CHACHA20_POLY1305_SHA256;

pub(super) fn fastest_on_this_host() -> CipherSuite {
    #[cfg(target_arch = "x86_64")]
    let has_aes_instructions = std::arch::is_x86_feature_detected!("aes");
    #[cfg(target_arch = "aarch64")]
    let has_aes_instructions = std::arch::is_aarch64_feature_detected!("aes");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let has_aes_instructions = false;
    if has_aes_instructions { AES } else { CHACHA }
}

/// Returns the provider `ring`. rustls deprecates it because it has no post-quantum algorithms.
#[allow(deprecated, reason = "rustls's other provider, aws-lc-rs, is a large C library")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

pub(super) fn provider_preferring(preferred: CipherSuite) -> Arc<CryptoProvider> {
    let mut provider = Arc::unwrap_or_clone(provider());
    // `false` sorts before `true`, so the preferred cipher comes first.
    provider.cipher_suites.sort_by_key(|suite| suite.suite() != preferred);
    provider.into()
}
