//! The hash behind spread order and the guard.
//!
//! Its results are a stored format: Services get their old addresses back by them, and replicas of two releases must
//! agree on them. `tests/golden.rs` pins them.

use std::hash::Hasher;

use siphasher::sip128::{Hasher128, SipHasher24};

/// SipHash-2-4 with a zero key. Each part follows its length in eight little-endian bytes, whatever the word size.
pub(crate) fn stable(parts: &[&[u8]]) -> u128 {
    let mut hasher = SipHasher24::new();
    for part in parts {
        hasher.write(&(part.len() as u64).to_le_bytes());
        hasher.write(part);
    }
    hasher.finish128().as_u128()
}

/// The `index`th of a family of hashes of `seed`.
pub(crate) fn derive(seed: u128, index: u128) -> u128 {
    stable(&[&seed.to_le_bytes(), &index.to_le_bytes()])
}
