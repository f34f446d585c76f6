//! Finds the brackets and keys of a JSON text, 64 bytes at a time, without reading its strings.
//!
//! Each block becomes a few bit masks, one bit for each byte. The method is that of Langdale and Lemire, "Parsing
//! Gigabytes of JSON per Second". It does not validate.

use wide::u8x16;

const BLOCK: usize = u64::BITS as usize;

#[derive(Debug, PartialEq)]
pub(super) enum Token {
    Open,
    Close,
    /// A colon. The key's opening quote stands at `from`.
    Key {
        from: usize,
    },
    /// The byte after a backslash, or a space if the text ends there.
    Escape(u8),
}

/// Calls `each` with every token and its place. `None` if `each` gives up, or the text ends inside a string.
#[inline(always)]
pub(super) fn walk(json: &[u8], mut each: impl FnMut(Token, usize) -> Option<()>) -> Option<()> {
    let (blocks, rest) = json.as_chunks::<BLOCK>();
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);

    // What one block leaves to the next.
    let (mut escaping, mut in_string, mut last_opening) = (false, false, 0);
    for index in 0..=blocks.len() {
        let (block, base) = (blocks.get(index).unwrap_or(&last), index * BLOCK);
        let escaped = escaped(mask(block, |bytes| bytes.simd_eq(b'\\')), &mut escaping);
        let quotes = mask(block, |bytes| bytes.simd_eq(b'"')) & !escaped;
        let strings = running_parity(quotes) ^ if in_string { u64::MAX } else { 0 };
        in_string = strings >> (BLOCK - 1) == 1;
        let opening_among = |bits: u64| (quotes & strings & bits).checked_ilog2().map(|bit| base + bit as usize);

        let mut marks = (mask(block, is_punctuation) & !strings) | escaped;
        while marks != 0 {
            let bit = marks.trailing_zeros() as usize;
            marks &= marks - 1;
            let token = match block[bit] {
                byte if escaped >> bit & 1 == 1 => Token::Escape(byte),
                b':' => Token::Key { from: opening_among((1 << bit) - 1).unwrap_or(last_opening) },
                b'{' | b'[' => Token::Open,
                _ => Token::Close,
            };
            each(token, base + bit)?;
        }
        last_opening = opening_among(u64::MAX).unwrap_or(last_opening);
    }
    (!in_string).then_some(())
}

#[inline(always)]
fn is_punctuation(bytes: u8x16) -> u8x16 {
    // Square and curly brackets differ in this bit alone.
    let curly = bytes | u8x16::splat(0x20);
    bytes.simd_eq(b':') | curly.simd_eq(b'{') | curly.simd_eq(b'}')
}

#[inline(always)]
fn mask(block: &[u8; BLOCK], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let (quarters, _) = block.as_chunks();
    let quarter = |index: usize| u64::from(test(u8x16::from_array(quarters[index])).to_bitmask()) << (16 * index);
    quarter(0) | quarter(1) | quarter(2) | quarter(3)
}

/// The bytes that follow a backslash which is not escaped itself.
#[inline(always)]
fn escaped(mut backslashes: u64, carry: &mut bool) -> u64 {
    let mut escaped = u64::from(std::mem::take(carry));
    backslashes &= !escaped;
    while backslashes != 0 {
        let first = backslashes & backslashes.wrapping_neg();
        escaped |= first << 1;
        *carry = first << 1 == 0;
        backslashes &= !(first | escaped);
    }
    escaped
}

/// Sets each bit that has an odd number of set bits at or below it.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    // Spelt out, because a build for size would keep a loop.
    let step = |bits: u64, shift: u32| bits ^ (bits << shift);
    step(step(step(step(step(step(bits, 1), 2), 4), 8), 16), 32)
}

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn byte_by_byte(json: &[u8]) -> (Vec<(Token, usize)>, bool) {
        let (mut tokens, mut escaped, mut in_string, mut from) = (Vec::new(), false, false, 0);
        for (at, byte) in json.iter().chain(b" ").enumerate() {
            match byte {
                _ if escaped => tokens.push((Token::Escape(*byte), at)),
                b'"' if in_string => in_string = false,
                b'"' => (in_string, from) = (true, at),
                b':' if !in_string => tokens.push((Token::Key { from }, at)),
                b'{' | b'[' if !in_string => tokens.push((Token::Open, at)),
                b'}' | b']' if !in_string => tokens.push((Token::Close, at)),
                _ => {}
            }
            escaped = !escaped && *byte == b'\\';
        }
        (tokens, !in_string)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_a_reader_of_single_bytes(json in prop::collection::vec(select(&b"\"\\\\:{}[]u/a \x1a\xfb"[..]), 0..300)) {
            let mut tokens = Vec::new();
            let whole = walk(&json, |token, at| {
                tokens.push((token, at));
                Some(())
            });
            prop_assert_eq!((tokens, whole.is_some()), byte_by_byte(&json));
        }
    }
}
