//! One quick pass over a ServiceList, to learn which of its Services are worth parsing.
//!
//! Parsing every Service cost the module nearly as much as the host spends on the whole list, and a decision needs only
//! a few. So this notes what each one mentions under certain keys, at any depth. It may note too much, since whatever is
//! looked up is then parsed properly. It must never note too little; the `list` fuzz target checks that.

use std::ops::Range;

use crate::names;

/// Something that a Service may have.
#[derive(Clone, Copy)]
pub(super) enum Mention<'a> {
    Addresses(&'a str),
    NodePort(i32),
    Namespace(&'a str),
    SharingKey(&'a str),
    LoadBalancer,
    /// Escapes hide a key or a value that may matter, so only parsing can tell.
    Unclear,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Addresses,
    NodePort,
    Namespace,
    SharingKey,
    Type,
    Other,
}

impl Field {
    fn of(key: &str) -> Self {
        match key {
            "ip"
            | "clusterIP"
            | "clusterIPs"
            | "externalIPs"
            | "loadBalancerIP"
            | names::ADDRESSES
            | names::DHCP_LEASE => Self::Addresses,
            "nodePort" | "healthCheckNodePort" => Self::NodePort,
            "namespace" => Self::Namespace,
            names::SHARING_KEY => Self::SharingKey,
            "type" => Self::Type,
            _ => Self::Other,
        }
    }

    fn mention(self, value: &str, escaped: bool) -> Option<Mention<'_>> {
        match self {
            Self::Other | Self::NodePort => None,
            _ if escaped => Some(Mention::Unclear),
            Self::Addresses => Some(Mention::Addresses(value)),
            Self::Namespace => Some(Mention::Namespace(value)),
            Self::SharingKey => Some(Mention::SharingKey(value.trim())),
            Self::Type => (value == "LoadBalancer").then_some(Mention::LoadBalancer),
        }
    }
}

/// Calls `each` with the place and the mentions of every item. `None` if `json` is cut short or has no `items` list.
pub(super) fn items<'a>(json: &'a str, mut each: impl FnMut(Range<usize>, &[Mention<'a>])) -> Option<()> {
    // The list is at depth 1, its `items` at 2 and each Service at 3.
    let (bytes, mut at, mut depth) = (json.as_bytes(), 0, 0_usize);
    let (mut in_items, mut found, mut start) = (false, false, 0);
    let (mut field, mut mentions) = (Field::Other, Vec::new());
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => {
                let (end, escaped) = string_end(bytes, at)?;
                let text = json.get(at..end)?;
                at = end + 1;
                while bytes.get(at)?.is_ascii_whitespace() {
                    at += 1;
                }
                if bytes.get(at) != Some(&b':') {
                    if field != Field::Other {
                        mentions.extend(field.mention(text, escaped));
                    }
                    at += usize::from(bytes.get(at) == Some(&b','));
                    continue;
                }
                at += 1;
                field = Field::of(text);
                if depth == 1 {
                    in_items = text == "items";
                } else if escaped {
                    mentions.push(Mention::Unclear);
                } else if field == Field::NodePort {
                    mentions.extend(number(json.get(at..)?).map(Mention::NodePort));
                }
            }
            b'{' | b'[' => {
                depth += 1;
                found |= in_items && depth == 2 && byte == b'[';
                if depth == 3 {
                    start = at - 1;
                    mentions.clear();
                }
            }
            b'}' | b']' => {
                if in_items && depth == 3 {
                    each(start..at, &mentions);
                }
                depth = depth.checked_sub(1)?;
            }
            _ => {}
        }
    }
    (found && depth == 0).then_some(())
}

fn number(text: &str) -> Option<i32> {
    let text = text.trim_ascii_start();
    text[..text.bytes().position(|byte| !byte.is_ascii_digit() && byte != b'-')?].parse().ok()
}

/// The closing quote of the string that begins at `at`, and whether it has escapes. It reads eight bytes at a time.
#[inline(always)]
fn string_end(bytes: &[u8], mut at: usize) -> Option<(usize, bool)> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let mut escaped = false;
    loop {
        if let Some(chunk) = bytes.get(at..)?.first_chunk() {
            // The lowest flagged byte is the first that equals `byte`.
            let flag = |byte: u8| {
                let difference = u64::from_le_bytes(*chunk) ^ (ONES * u64::from(byte));
                difference.wrapping_sub(ONES) & !difference & (ONES << 7)
            };
            let flags = flag(b'"') | flag(b'\\');
            at += flags.trailing_zeros() as usize / 8;
            if flags == 0 {
                continue;
            }
        }
        match bytes.get(at)? {
            b'"' => return Some((at, escaped)),
            b'\\' => (at, escaped) = (at + 2, true),
            _ => at += 1,
        }
    }
}
