//! One quick pass over a ServiceList, to learn which of its Services are worth parsing.
//!
//! Parsing every Service cost the module nearly as much as the host spends on the whole list, and a decision needs only
//! a few. So this notes what each one mentions under certain keys, at any depth. It may note too much, since whatever is
//! looked up is then parsed properly. It must never note too little: every test of the rules checks that, and so
//! does the `list` fuzz target.

use std::ops::Range;

use super::tokens;
use super::tokens::Token;
use crate::model::names;

/// Something that a Service may have. Its values are read only on demand.
#[derive(Clone, Copy)]
pub(super) struct Mention<'a> {
    pub field: Field,
    /// From the colon to the next key or closing bracket.
    values: &'a [u8],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Addresses,
    NodePort,
    Namespace,
    SharingKey,
    Type,
}

impl Field {
    #[inline(always)]
    fn of(key: &[u8]) -> Option<Self> {
        const ADDRESSES: &[u8] = names::ADDRESSES.as_bytes();
        const DHCP_ADDRESS: &[u8] = names::DHCP_ADDRESS.as_bytes();
        const SHARING_KEY: &[u8] = names::SHARING_KEY.as_bytes();
        match key {
            b"ip" | b"clusterIP" | b"clusterIPs" | b"externalIPs" | b"loadBalancerIP" | ADDRESSES | DHCP_ADDRESS => {
                Some(Self::Addresses)
            }
            b"nodePort" | b"healthCheckNodePort" => Some(Self::NodePort),
            b"namespace" => Some(Self::Namespace),
            SHARING_KEY => Some(Self::SharingKey),
            b"type" => Some(Self::Type),
            _ if names::PEER_SHARING_KEY.iter().any(|name| name.as_bytes() == key) => Some(Self::SharingKey),
            _ => None,
        }
    }
}

impl<'a> Mention<'a> {
    pub fn strings(self) -> impl Iterator<Item = &'a str> {
        self.values.split(|byte| *byte == b'"').skip(1).step_by(2).filter_map(|text| str::from_utf8(text).ok())
    }

    /// At least as many as the addresses that it names.
    pub fn addresses(&self) -> usize {
        if self.field == Field::Addresses { self.values.split(|byte| *byte == b',').count() } else { 0 }
    }

    pub fn number(self) -> Option<i32> {
        str::from_utf8(self.values.split(|byte| *byte == b',').next()?.trim_ascii()).ok()?.parse().ok()
    }

    pub fn is_load_balancer(&self) -> bool {
        self.field == Field::Type && self.values.trim_ascii_start().starts_with(br#""LoadBalancer""#)
    }
}

/// Calls `each` with the place of every item, and its mentions unless escapes may hide one.
///
/// `None` if `json` is cut short or has no `items` list.
pub(super) fn items<'a>(json: &'a [u8], mut each: impl FnMut(Range<usize>, Option<&[Mention<'a>]>)) -> Option<()> {
    // The list is at depth 1, its `items` at 2 and each Service at 3.
    let mut depth = 0_usize;
    let mut in_items = false;
    let mut found = false;
    let mut start = 0;
    let mut open_field = None::<(Field, usize)>;
    let mut mentions = Vec::new();
    let mut clear = true;
    tokens::walk(json, |token, at| {
        match token {
            Token::Key { from } => {
                if let Some((field, values)) = open_field {
                    mentions.push(Mention { field, values: json.get(values..from)? });
                }
                let key = json.get(from + 1..at)?.trim_ascii_end().strip_suffix(b"\"")?;
                open_field = Field::of(key).map(|field| (field, at + 1));
                if depth == 1 {
                    in_items = key == b"items";
                }
            }
            Token::Open => {
                depth += 1;
                found |= in_items && depth == 2 && json[at] == b'[';
                if depth == 3 {
                    (start, clear) = (at, true);
                    mentions.clear();
                }
            }
            Token::Close => {
                if let Some((field, values)) = open_field.take() {
                    mentions.push(Mention { field, values: json.get(values..at)? });
                }
                if in_items && depth == 3 {
                    each(start..at + 1, clear.then_some(&mentions));
                }
                depth = depth.checked_sub(1)?;
            }
            // Only these two can stand for a letter of a key that matters.
            Token::Escape(byte) => clear &= open_field.is_none() && !matches!(byte, b'u' | b'/'),
        }
        Some(())
    })?;
    (found && depth == 0).then_some(())
}
