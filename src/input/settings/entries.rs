//! Lists of CIDRs, ranges and single addresses.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Subnets};
use serde_json::{Value, json};

use super::read::{Reader, Setting};
use super::values::split;
use crate::model::text::quoted;
use crate::model::{AddressSet, Family, Pool, Span};

const MAX_ENTRIES: usize = 65_536;

/// `::ffff:0:0/96`, where IPv6 addresses are IPv4 addresses in disguise.
const MAPPED: Span = Span { family: Family::IPv6, first: 0xffff_0000_0000, last: 0xffff_ffff_ffff };

#[derive(Clone, Copy, Debug)]
struct AddressEntry {
    span: Span,
    /// As it was written, if it is one.
    cidr: Option<IpNet>,
}

impl AddressEntry {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let address = |text: &str| text.trim().parse::<IpAddr>().map_err(|_| "is not an address, a range or a CIDR");
        let entry = if let Some((first, last)) = text.split_once('-') {
            let first = address(first)?;
            let last = address(last)?;
            let problem =
                if first.is_ipv4() == last.is_ipv4() { "ends before it starts" } else { "mixes IPv4 and IPv6" };
            Self { span: Span::between(first, last).ok_or(problem)?, cidr: None }
        } else if let Some((network, length)) = text.split_once('/') {
            let network = address(network)?;
            let net = length.trim().parse().ok().and_then(|length| IpNet::new(network, length).ok());
            Self { span: net.ok_or("has an impossible prefix length")?.into(), cidr: net }
        } else {
            Self { span: address(text)?.into(), cidr: None }
        };
        let Span { family, first, last } = entry.span;
        if family == MAPPED.family && first >= MAPPED.first && last <= MAPPED.last {
            return Err("is IPv4-mapped; write it as IPv4");
        }
        Ok(entry)
    }
}

/// An address list as written, before merging.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entries(Vec<AddressEntry>);

impl Entries {
    pub fn set(&self) -> AddressSet {
        let set: AddressSet = self.0.iter().map(|entry| entry.span).collect();
        if set.overlaps(MAPPED) { set.without(&[MAPPED].into_iter().collect()) } else { set }
    }

    /// A pool of these addresses, with every other key at its default.
    pub fn pool(&self, name: String, skip_ends: bool) -> Pool {
        let skipped = if skip_ends { self.cidr_ends() } else { AddressSet::default() };
        let addresses = self.set();
        let dhcp = self.dhcp();
        let cidrs_with_host_bits = self.with_host_bits().collect();
        Pool { name, addresses, dhcp, skipped, cidrs_with_host_bits, auto_assign: true, ..Pool::default() }
    }

    /// The CIDRs that do not start at the address which they name.
    pub fn with_host_bits(&self) -> impl Iterator<Item = IpNet> {
        self.0.iter().filter_map(|entry| entry.cidr).filter(|cidr| cidr.addr() != cidr.network())
    }

    /// The families for which a DHCP placeholder is listed.
    pub fn dhcp(&self) -> Vec<Family> {
        Family::BOTH
            .into_iter()
            .filter(|family| self.0.iter().any(|entry| entry.span == family.dhcp().into()))
            .collect()
    }

    /// The first and last address of each IPv4 CIDR wider than /31, once the CIDRs are merged.
    pub fn cidr_ends(&self) -> AddressSet {
        let cidrs = self.0.iter().filter(|entry| entry.cidr.is_some() && entry.span.family == Family::IPv4);
        let merged: AddressSet = cidrs.map(|entry| entry.span).collect();
        let v4 = |number: u128| Ipv4Addr::from_bits(number as u32);
        // A set has no 0.0.0.0, which a CIDR that reaches 0.0.0.1 does have.
        let start = |span: Span| v4(if span.first == 1 { 0 } else { span.first });
        merged
            .spans()
            .flat_map(|span| Ipv4Subnets::new(start(span), v4(span.last), 0))
            .filter(|net| net.prefix_len() < 31)
            .flat_map(|net| [net.network(), net.broadcast()].map(IpAddr::from))
            .collect()
    }

    /// The entries as single concrete addresses, or `None` if one is anything else.
    pub fn singles(&self) -> Option<Vec<IpAddr>> {
        let single = |span: Span| (span.first == span.last && span.first != 0).then(|| span.family.address(span.first));
        self.0.iter().map(|entry| single(entry.span)).collect()
    }

    fn extend(&mut self, value: &Value, reader: &mut Reader) -> Option<()> {
        let text = value.as_str().or_else(|| reader.expected("an address, a range or a CIDR", value))?;
        for part in split(text) {
            reader.entries += 1;
            if reader.entries == MAX_ENTRIES + 1 {
                reader.report(format_args!("more than {MAX_ENTRIES} address entries in all; use ranges or CIDRs"));
            }
            if reader.entries > MAX_ENTRIES {
                return None;
            }
            match AddressEntry::parse(part) {
                Ok(entry) => self.0.push(entry),
                Err(problem) => reader.report(format_args!("{} {problem}", quoted(part))),
            }
        }
        Some(())
    }
}

impl Setting for Entries {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        let mut entries = Self::default();
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    reader.at_index(index, |reader| entries.extend(item, reader));
                }
            }
            _ => entries.extend(value, reader)?,
        }
        Some(entries)
    }

    fn schema() -> Value {
        json!({"type": ["array", "string"], "pattern": pattern(), "items": {"type": "string", "pattern": pattern()}})
    }
}

/// What a list of entries looks like as text. Helm checks it, so that a typo never reaches a policy-server.
fn pattern() -> String {
    // Whatever is not printable ASCII, since the regular expressions of Go and JavaScript disagree on `\s`.
    let space = "[^!-~]*";
    let octet = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])";
    let v4 = format!(r"({octet}\.){{3}}{octet}");
    let v6 = "[0-9a-fA-F]*:[0-9a-fA-F:.]*";
    let entry = |address: &str, length| format!(r"{address}({space}(-{space}{address}|/{space}\+?0*({length})))?");
    let v4 = entry(&v4, "3[0-2]|[12]?[0-9]");
    let v6 = entry(v6, "12[0-8]|1[01][0-9]|[1-9]?[0-9]");
    format!(r"^(,|[^!-~])*(({v4}|{v6})((,|[^!-~])+|$))*$")
}

/// An address list with at least one entry.
#[derive(Clone, Debug, Default)]
pub(crate) struct Addresses(pub Entries);

impl Setting for Addresses {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        let before = (reader.entries, reader.mistakes.len());
        let entries = Entries::read(value, reader)?;
        if before == (reader.entries, reader.mistakes.len()) {
            return reader.expected("at least one address", value);
        }
        Some(Self(entries))
    }

    fn schema() -> Value {
        let mut schema = Entries::schema();
        (schema["minItems"], schema["minLength"]) = (1.into(), 1.into());
        schema
    }
}
