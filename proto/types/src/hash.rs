//! SHA-256 hashes, which identify models and samples by their content. Their text is hexadecimal.

use std::fmt;
use std::str::FromStr;

use sha2::Digest;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Sha256(pub [u8; 32]);

impl Sha256 {
    pub fn of(content: &[u8]) -> Self {
        Self(sha2::Sha256::digest(content).into())
    }

    /// Returns the hash of all the `hashes` in order. If there is only one, returns it unchanged.
    pub fn of_all(hashes: impl IntoIterator<Item = Self>) -> Self {
        let bytes: Vec<u8> = hashes.into_iter().flat_map(|hash| hash.0).collect();
        let only_hash = <[u8; 32]>::try_from(bytes.as_slice());
        only_hash.map_or_else(|_| Self::of(&bytes), Self)
    }
}

impl fmt::Display for Sha256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Sha256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Sha256 {
    type Err = hex::FromHexError;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

crate::text::serde_as_text!(Sha256); // Implements serde's traits with `Display` and `FromStr`.

#[test]
fn matches_the_example_in_the_standard_fips_180() {
    let want = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(Sha256::of(b"abc").to_string(), want);
    assert_eq!(want.parse(), Ok(Sha256::of(b"abc")));
}
