//! kube-vip-cloud-provider's ConfigMap keys.

use serde_json::{Map, Value, json};

use super::entries::Entries;
use super::pool::MAX_POOLS;
use super::read::{Reader, Setting, property};
use super::values::{choice, choice_schema, read_choice};
use crate::model::Labels;
use crate::model::settings::{
    ALLOW_SHARE_PREFIX, CIDR_PREFIX, INTERFACE_PREFIX, KubeVip, Order, Pools, RANGE_PREFIX, Reservations, SEARCH_ORDER,
    SKIP_ENDS, scoped,
};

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
            Some((ALLOW_SHARE_PREFIX, scope)) => {
                rules.allow_share.extend(reader.field(map, key).map(|GoBool(allow)| (scope.to_owned(), allow)));
            }
            Some((INTERFACE_PREFIX, scope)) => {
                rules.interfaces.extend(reader.field(map, key).map(|name| (scope.to_owned(), name)))
            }
            Some(_) if pools.len() == MAX_POOLS => {
                reader.report(format_args!("more than {MAX_POOLS} pools"));
                break;
            }
            Some(_) => {
                // An empty one closes its namespace, as it does in kube-vip-cloud-provider.
                let entries: Entries = reader.field(map, key).unwrap_or_default();
                rules.pool_keys.insert(key.clone());
                pools.push(entries.pool(key.clone(), skip_ends));
            }
            None => {}
        }
    }
    rules.mistakes.clone_from(&reader.mistakes);
    Pools::new(pools, Reservations::default(), Some(rules))
}

/// Reads a live ConfigMap. Nobody validated it, so its mistakes are kept for the requests that they affect.
pub(crate) fn read_config_map(data: Labels) -> Pools {
    read(&data.into_iter().map(|(key, value)| (key, Value::String(value))).collect(), &mut Reader::default())
}

pub(super) fn extend_schema(schema: &mut Value) {
    schema["properties"][SEARCH_ORDER] = property::<SearchOrder>("kube-vip's key for the order.");
    schema["properties"][SKIP_ENDS] = property::<GoBool>("kube-vip's key for skipEnds.");
    schema["patternProperties"] = json!({
        format!("^({CIDR_PREFIX}|{RANGE_PREFIX}).+$"): property::<Entries>("kube-vip's key for a namespace's pool, or the global one."),
        format!("^{ALLOW_SHARE_PREFIX}.+$"): property::<GoBool>("kube-vip's key for sharing: ports."),
        format!("^{INTERFACE_PREFIX}.+$"): property::<String>("kube-vip's key for the interface."),
    });
}
