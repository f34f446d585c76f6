//! Annotations that list names.

use std::cmp::Ordering;
use std::collections::BTreeSet;

/// Comma-separated names. They stay text, since a list of one-letter names would take ten times the memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NameList<'a>(pub &'a str);

impl<'a> NameList<'a> {
    pub fn iter(self) -> impl Iterator<Item = &'a str> {
        self.0.split(',').map(str::trim).filter(|name| !name.is_empty())
    }

    pub fn is_empty(self) -> bool {
        self.iter().next().is_none()
    }
}

/// Names that are looked up once for each Service of a namespace. They stay text too, sorted, each followed by a comma.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NameSet(String);

impl NameSet {
    pub fn parse(list: &str) -> Self {
        let names: BTreeSet<_> = NameList(list).iter().collect();
        Self(names.into_iter().flat_map(|name| [name, ","]).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        NameList(&self.0).iter()
    }

    pub fn contains(&self, name: &str) -> bool {
        let mut rest = self.0.as_bytes();
        while !rest.is_empty() {
            let start = memchr::memrchr(b',', &rest[..rest.len() / 2]).map_or(0, |comma| comma + 1);
            let end = memchr::memchr(b',', &rest[start..]).map_or(rest.len(), |length| start + length);
            rest = match name.as_bytes().cmp(&rest[start..end]) {
                Ordering::Equal => return true,
                Ordering::Less => &rest[..start],
                Ordering::Greater => rest.get(end + 1..).unwrap_or_default(),
            };
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_has_its_names_and_no_part_of_one() {
        let names = ["a", "ab", "b", "web-10", "web-2", "z", "é"];
        for chosen in 0..1 << names.len() {
            let is_chosen = |index: &usize| chosen >> index & 1 == 1;
            let list: Vec<_> = (0..names.len()).rev().filter(is_chosen).map(|index| names[index]).collect();
            let set = NameSet::parse(&list.join(" ,, "));
            assert!((0..names.len()).all(|index| set.contains(names[index]) == is_chosen(&index)), "{set:?}");
            assert!(["", "web", "web-1", "a,ab"].iter().all(|part| !set.contains(part)), "{set:?}");
        }
    }
}
