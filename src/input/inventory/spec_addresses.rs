//! Reads a ServiceList for the addresses that a Service of any type can hold, and for nothing else.

use std::net::IpAddr;

use memchr::{memchr, memmem};
use serde::Deserialize;

use super::list::CROWD;
use crate::model::address::lenient;

pub(crate) struct SpecAddresses {
    pub cluster_ips: Vec<IpAddr>,
    pub external_ips: Vec<IpAddr>,
}

#[derive(Deserialize)]
struct Spec<'a> {
    #[serde(borrow, default, rename = "clusterIPs")]
    cluster_ips: Vec<&'a str>,
    #[serde(borrow, default, rename = "externalIPs")]
    external_ips: Vec<&'a str>,
}

impl SpecAddresses {
    pub const FIELD_MASKS: &'static [&'static str] = &["spec.clusterIPs", "spec.externalIPs"];

    /// Those that `keep` accepts. `None` if a spec cannot be read, or has too many addresses to be kept.
    ///
    /// No mask prunes the metadata, which is most of the list, so this jumps from one spec to the next.
    pub fn find(list: &[u8], keep: impl Fn(&Self) -> bool) -> Option<Vec<Self>> {
        const KEY: &[u8] = br#""spec""#;
        let value = |at: usize| Some(list[at + KEY.len()..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start());
        // A label or an annotation may have that name too, but never an object as its value.
        let specs = memmem::find_iter(list, KEY).filter_map(value).filter(|value| value.starts_with(b"{"));
        specs.map(Self::read).filter(|read| read.as_ref().is_none_or(&keep)).collect()
    }

    /// The masks leave no object inside a spec, so it ends at the first closing brace.
    fn read(from_spec: &[u8]) -> Option<Self> {
        let spec: Spec = serde_json::from_str(str::from_utf8(&from_spec[..=memchr(b'}', from_spec)?]).ok()?).ok()?;
        let parse =
            |texts: &[&str]| (texts.len() <= CROWD).then(|| texts.iter().filter_map(|it| lenient(it)).collect());
        Some(Self { cluster_ips: parse(&spec.cluster_ips)?, external_ips: parse(&spec.external_ips)? })
    }
}
