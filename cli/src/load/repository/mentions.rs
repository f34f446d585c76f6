//! Finds the addresses that stand in a file, whatever its syntax.
//!
//! A pin can be under any key of any chart or operator, in a template or in a variable. No list of keys finds them all, so
//! every address counts that is not part of a pool's definition.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Range;
use std::sync::LazyLock;

use ipnet::IpNet;
use regex::Regex;

use crate::load::documents::{Packed, pools, regex};

static IPV4: LazyLock<Regex> = LazyLock::new(|| regex(r"([0-9]+(?:\.[0-9]+){3,})(/[0-9]+)?"));
static IPV6: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:(?-u:\b)|\\n)([[:xdigit:]]{1,4}(?::[[:xdigit:]]{0,4}){2,7})(/[0-9]+)?"));

/// Each address in `text` with the number of its line. `documents` are what the text is as YAML, if anything.
pub fn find(text: &str, documents: &[Packed]) -> Vec<(IpAddr, usize)> {
    let lines = text.lines().zip(1..);
    let mut found: Vec<_> = lines.flat_map(|(line, number)| in_line(line).map(move |each| (each, number))).collect();
    if found.is_empty() {
        return found;
    }
    // The parser keeps no positions, so each address of a definition cancels one of its occurrences.
    let mut defined = BTreeMap::<_, usize>::new();
    for definition in documents.iter().flat_map(|document| pools::definitions(&document.unpack())) {
        in_line(&definition).for_each(|address| *defined.entry(address).or_default() += 1);
    }
    found.retain(|(address, _)| defined.get_mut(address).filter(|left| **left > 0).map(|left| *left -= 1).is_none());
    found.dedup();
    found
}

/// The addresses in `line`, but for those that only bound a range or a network.
pub fn in_line(line: &str) -> impl Iterator<Item = IpAddr> + use<> {
    let matches = IPV4.captures_iter(line).chain(IPV6.captures_iter(line));
    let tokens: Vec<(IpAddr, Range<usize>)> = matches
        .filter_map(|found| {
            let (whole, text) = (found.get(0)?, found.get(1)?);
            let address = text.as_str().parse().or_else(|_| text.as_str().trim_end_matches(':').parse()).ok()?;
            let network = line[text.start()..whole.end()].parse::<IpNet>().ok();
            let is_network = network.is_some_and(|net| net.network() == address && net.broadcast() != address);
            (!is_network).then_some((address, text.range()))
        })
        .collect();
    let are_a_range = |first: usize| match tokens.get(first..first + 2) {
        Some([(_, start), (_, end)]) => matches!(line.get(start.end..end.start).map(str::trim), Some("-" | "–")),
        _ => false,
    };
    let is_bound = |index: usize| {
        let before = line[..tokens[index].1.start].trim_end_matches([' ', '"', '\'', ':']);
        let key = before.rsplit(|letter: char| !letter.is_alphanumeric()).next();
        matches!(key, Some("start" | "stop")) || are_a_range(index) || index.checked_sub(1).is_some_and(are_a_range)
    };
    let singles: Vec<_> = (0..tokens.len()).filter(|index| !is_bound(*index)).map(|index| tokens[index].0).collect();
    singles.into_iter()
}
