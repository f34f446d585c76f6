//! Addresses as they are written on a Service.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;
use std::sync::OnceLock;

use super::family::Family;
use crate::model::text::joined;

/// The most addresses that one Service may ask for or have reserved.
pub(crate) const MAX_PER_SERVICE: usize = 32;

/// One entry of the address annotation, or `spec.loadBalancerIP`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Item {
    /// An address or a DHCP placeholder.
    Address(IpAddr),
    /// A name that kube-vip resolves.
    Hostname(String),
    Malformed(String),
}

impl Item {
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        match text.parse::<IpAddr>() {
            // An IPv4-mapped address would be a second spelling of somebody else's IPv4 address.
            Ok(address) if address == address.to_canonical() => Self::Address(address),
            Err(_) if is_hostname(text) => Self::Hostname(text.to_owned()),
            _ => Self::Malformed(text.to_owned()),
        }
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self {
            Self::Address(address) => Some(*address),
            _ => None,
        }
    }

    /// The address, unless it is a DHCP placeholder.
    pub fn concrete(&self) -> Option<IpAddr> {
        self.address().filter(|address| !address.is_unspecified())
    }

    pub fn family(&self) -> Option<Family> {
        self.address().map(Family::of)
    }

    /// A hostname may resolve to either family.
    pub fn may_be_of(&self, family: Family) -> bool {
        self.family().is_none_or(|own| own == family)
    }

    /// The address that some reader might take this for, so that it counts as taken.
    pub fn holding(&self) -> Option<IpAddr> {
        match self {
            Self::Malformed(text) => lenient(text),
            _ => self.concrete(),
        }
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Hostname(text) | Self::Malformed(text) => f.write_str(text),
        }
    }
}

/// The last label must start with a letter, or a mistyped address would pass for a name.
fn is_hostname(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && label.trim_matches('-') == label
    };
    let name = text.strip_suffix('.').unwrap_or(text);
    let last = name.rsplit('.').next().unwrap_or(name);
    name.len() <= 253 && name.split('.').all(is_label) && last.starts_with(|first: char| first.is_ascii_alphabetic())
}

/// The address annotation: its items, and its text so that it can be left as typed.
#[derive(Clone, Debug)]
pub(crate) struct AddressList {
    pub text: String,
    pub items: Vec<Item>,
    /// A list that was stored past the policy can be of any length, and each of its items is looked up.
    sorted: OnceLock<BTreeSet<Item>>,
}

impl PartialEq for AddressList {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl AddressList {
    /// Blank text counts as absent.
    pub fn parse(text: &str) -> Option<Self> {
        if text.trim().is_empty() {
            return None;
        }
        Some(Self { text: text.to_owned(), items: text.split(',').map(Item::parse).collect(), sorted: OnceLock::new() })
    }

    /// `None` if there are no items.
    pub fn of(items: Vec<Item>) -> Option<Self> {
        if items.is_empty() {
            return None;
        }
        Some(Self { text: joined(&items, ","), items, sorted: OnceLock::new() })
    }

    pub fn has(&self, item: &Item) -> bool {
        self.sorted.get_or_init(|| self.items.iter().cloned().collect()).contains(item)
    }
}

/// Reads a concrete address as older Kubernetes does, which allows leading zeros and the IPv4-mapped form.
pub(crate) fn lenient(text: &str) -> Option<IpAddr> {
    let text = text.trim();
    let padded = || {
        let dotted = text.rsplit(':').next()?;
        let octets: Vec<u8> = dotted.splitn(5, '.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
        <[u8; 4]>::try_from(octets).ok().map(IpAddr::from)
    };
    let address = text.parse::<IpAddr>().ok().or_else(padded)?.to_canonical();
    (!address.is_unspecified()).then_some(address)
}

pub(crate) fn lenient_list(text: &str) -> impl Iterator<Item = IpAddr> {
    text.split(',').filter_map(lenient)
}
