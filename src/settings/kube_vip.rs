//! kube-vip-cloud-provider's ConfigMap keys.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::Order;
use super::entries::Addresses;
use super::pool::MAX_POOLS;
use super::read::{Mistake, Mistakes, Reader, Setting, choice, property};
use super::values::{choice_schema, read_choice};
use crate::Labels;
use crate::pools::{Pool, Pools};

const CIDR: &str = "cidr-";
const RANGE: &str = "range-";
const ALLOW_SHARE: &str = "allow-share-";
const INTERFACE: &str = "interface-";
const SEARCH_ORDER: &str = "search-order";
const SKIP_ENDS: &str = "skip-end-ips-in-cidr";
const GLOBAL: &str = "global";

/// One key of each form, to suggest for a misspelt one.
pub(super) const SAMPLE_KEYS: &[&str] =
    &["cidr-global", "range-global", "allow-share-global", "interface-global", SEARCH_ORDER, SKIP_ENDS];

choice! {
    enum SearchOrder {
        Ascending = "asc",
        Descending = "desc",
    }
}

/// A boolean as Go's `strconv.ParseBool` reads it.
struct GoBool(bool);

impl GoBool {
    const TRUE: &[&str] = &["true", "t", "1"];
    const FALSE: &[&str] = &["false", "f", "0"];
}

impl Setting for GoBool {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        read_choice(value, reader, &[(Self::TRUE, true), (Self::FALSE, false)]).map(Self)
    }

    fn schema() -> Value {
        choice_schema(&[Self::TRUE, Self::FALSE])
    }
}

/// Splits `cidr-dev` into its prefix and namespace.
fn scoped(key: &str) -> Option<(&'static str, &str)> {
    let split = |prefix| Some((prefix, key.strip_prefix(prefix).filter(|namespace| !namespace.is_empty())?));
    [CIDR, RANGE, ALLOW_SHARE, INTERFACE].into_iter().find_map(split)
}

pub(super) fn is_key(key: &str) -> bool {
    key == SEARCH_ORDER || key == SKIP_ENDS || scoped(key).is_some()
}

pub(super) fn is_pool_key(key: &str) -> bool {
    matches!(scoped(key), Some((CIDR | RANGE, _)))
}

/// What kube-vip decides by namespace rather than by pool. Each pool is named for its key.
#[derive(Clone, Debug, Default)]
pub(crate) struct KubeVip {
    pub order: Option<Order>,
    pool_keys: BTreeSet<String>,
    allow_share: BTreeMap<String, bool>,
    interfaces: BTreeMap<String, String>,
    /// Mistakes in a live ConfigMap, which stop only the namespaces that depend on them.
    mistakes: Vec<Mistake>,
}

impl KubeVip {
    /// The name of the one pool that `namespace` uses.
    pub fn pool_for(&self, namespace: &str) -> Option<&str> {
        let keys = [(CIDR, namespace), (CIDR, GLOBAL), (RANGE, namespace), (RANGE, GLOBAL)];
        keys.into_iter().find_map(|(prefix, scope)| self.pool_keys.get(&format!("{prefix}{scope}"))).map(String::as_str)
    }

    /// The key that keeps `pool` from ever being used.
    pub fn hidden_by(&self, pool: &str) -> Option<&str> {
        self.pool_for(scoped(pool)?.1).filter(|used| *used != pool)
    }

    pub fn allows_share(&self, namespace: &str) -> bool {
        self.allow_share.get(namespace).or(self.allow_share.get(GLOBAL)) == Some(&true)
    }

    pub fn interface(&self, namespace: &str) -> Option<&str> {
        let interface = self.interfaces.get(namespace).or(self.interfaces.get(GLOBAL));
        interface.map(String::as_str).filter(|interface| !interface.is_empty())
    }

    /// The mistakes that `namespace` depends on, or with `None` all of them.
    pub fn mistakes_for(&self, namespace: Option<&str>) -> Option<Mistakes> {
        let applies = |mistake: &&Mistake| match (namespace, scoped(&mistake.path)) {
            (Some(namespace), Some((CIDR | RANGE, _))) => self.pool_for(namespace) == Some(&mistake.path),
            (Some(namespace), Some((_, scope))) => scope == namespace || scope == GLOBAL,
            _ => true,
        };
        Some(Mistakes(self.mistakes.iter().filter(applies).cloned().collect())).filter(|found| !found.0.is_empty())
    }
}

/// Reads kube-vip's keys from `map` and ignores the others.
pub(super) fn read(map: &Map<String, Value>, reader: &mut Reader) -> Pools {
    let mut rules = KubeVip {
        order: reader.field(map, SEARCH_ORDER).map(|order| match order {
            SearchOrder::Ascending => Order::Ascending,
            SearchOrder::Descending => Order::Descending,
        }),
        ..KubeVip::default()
    };
    let skip_ends = reader.field(map, SKIP_ENDS).is_some_and(|GoBool(skip)| skip);
    let mut pools = Vec::new();
    for key in map.keys() {
        match scoped(key) {
            Some((ALLOW_SHARE, scope)) => {
                rules.allow_share.extend(reader.field(map, key).map(|GoBool(allow)| (scope.to_owned(), allow)));
            }
            Some((INTERFACE, scope)) => {
                rules.interfaces.extend(reader.field(map, key).map(|name| (scope.to_owned(), name)))
            }
            Some(_) if pools.len() == MAX_POOLS => {
                reader.report(format_args!("more than {MAX_POOLS} pools"));
                break;
            }
            Some(_) => {
                let Addresses(entries) = reader.field(map, key).unwrap_or_default();
                rules.pool_keys.insert(key.clone());
                pools.push(Pool::new(key.clone(), &entries, skip_ends));
            }
            None => {}
        }
    }
    rules.mistakes.clone_from(&reader.mistakes);
    Pools::new(pools, Some(rules))
}

/// Reads a live ConfigMap. Nobody validated it, so its mistakes are kept for the requests that they affect.
pub(crate) fn read_config_map(data: Labels) -> Pools {
    read(&data.into_iter().map(|(key, value)| (key, Value::String(value))).collect(), &mut Reader::default())
}

pub(super) fn extend_schema(schema: &mut Value) {
    schema["properties"][SEARCH_ORDER] = property::<SearchOrder>("kube-vip's key for the order.");
    schema["properties"][SKIP_ENDS] = property::<GoBool>("kube-vip's key for skipEnds.");
    schema["patternProperties"] = json!({
        format!("^({CIDR}|{RANGE}).+$"): property::<Addresses>("kube-vip's key for a namespace's pool, or the global one."),
        format!("^{ALLOW_SHARE}.+$"): property::<GoBool>("kube-vip's key for sharing: ports."),
        format!("^{INTERFACE}.+$"): property::<String>("kube-vip's key for the interface."),
    });
}
