//! What kube-vip-cloud-provider's keys mean.

use std::collections::{BTreeMap, BTreeSet};

use super::mistakes::{Mistake, Mistakes};
use super::order::Order;

pub(crate) const CIDR_PREFIX: &str = "cidr-";
pub(crate) const RANGE_PREFIX: &str = "range-";
pub(crate) const ALLOW_SHARE_PREFIX: &str = "allow-share-";
pub(crate) const INTERFACE_PREFIX: &str = "interface-";
pub(crate) const SEARCH_ORDER: &str = "search-order";
pub(crate) const SKIP_ENDS: &str = "skip-end-ips-in-cidr";
/// The scope of the keys that count where a namespace has none of its own.
pub const GLOBAL: &str = "global";

/// Splits `cidr-dev` into its prefix and namespace.
pub fn scoped(key: &str) -> Option<(&'static str, &str)> {
    let split = |prefix| Some((prefix, key.strip_prefix(prefix).filter(|namespace| !namespace.is_empty())?));
    [CIDR_PREFIX, RANGE_PREFIX, ALLOW_SHARE_PREFIX, INTERFACE_PREFIX].into_iter().find_map(split)
}

/// Whether `key` is any of kube-vip's.
pub fn is_key(key: &str) -> bool {
    key == SEARCH_ORDER || key == SKIP_ENDS || scoped(key).is_some()
}

/// Whether `key` has addresses.
pub fn is_pool_key(key: &str) -> bool {
    matches!(scoped(key), Some((CIDR_PREFIX | RANGE_PREFIX, _)))
}

/// The keys that can have the pool of `namespace`. The first that exists counts.
pub fn pool_keys(namespace: &str) -> [String; 4] {
    [(CIDR_PREFIX, namespace), (CIDR_PREFIX, GLOBAL), (RANGE_PREFIX, namespace), (RANGE_PREFIX, GLOBAL)]
        .map(|(prefix, scope)| format!("{prefix}{scope}"))
}

/// What kube-vip decides by namespace rather than by pool. Each pool is named for its key.
#[derive(Clone, Debug, Default)]
pub(crate) struct KubeVip {
    pub order: Option<Order>,
    pub pool_keys: BTreeSet<String>,
    pub allow_share: BTreeMap<String, bool>,
    pub interfaces: BTreeMap<String, String>,
    /// Mistakes in a live ConfigMap, which stop only the namespaces that depend on them.
    pub mistakes: Vec<Mistake>,
}

impl KubeVip {
    /// The name of the one pool that `namespace` uses.
    pub fn pool_for(&self, namespace: &str) -> Option<&str> {
        pool_keys(namespace).iter().find_map(|key| self.pool_keys.get(key)).map(String::as_str)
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
            (Some(namespace), Some((CIDR_PREFIX | RANGE_PREFIX, _))) => self.pool_for(namespace) == Some(&mistake.path),
            (Some(namespace), Some((_, scope))) => scope == namespace || scope == GLOBAL,
            _ => true,
        };
        Some(Mistakes(self.mistakes.iter().filter(applies).cloned().collect())).filter(|found| !found.0.is_empty())
    }
}
