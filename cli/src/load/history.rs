//! When a stored Service can have got its address. Kubernetes does not record that, so only bounds are known.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry, ObjectMeta, Time};
use serde_json::{Map, Value, json};
use vipam::names;

use super::documents::metadata;

/// A change of any of these can give a Service an address.
const ANNOTATIONS: [&str; 4] = [names::ADDRESSES, names::IGNORE, names::POOL, names::REASSIGN];
const SPEC_FIELDS: [&str; 4] = ["type", "loadBalancerIP", "externalIPs", "ipFamilyPolicy"];

/// Cuts `managedFields`, which are most of an object's size, down to what shows who asked for an address, and when.
pub fn keep_only_history(entries: &mut Vec<ManagedFieldsEntry>) {
    let annotations = [&ANNOTATIONS[..], names::PEER_ADDRESSES, names::PEER_POOL].concat();
    entries.retain_mut(|entry| {
        let Some(FieldsV1(fields)) = &mut entry.fields_v1 else { return false };
        let own_annotations = owned(&fields["f:metadata"]["f:annotations"], names::bears_on_addresses);
        let own_spec = owned(&fields["f:spec"], |name| SPEC_FIELDS.contains(&name));
        let asks =
            !own_spec.is_empty() || annotations.iter().any(|name| own_annotations.contains_key(&format!("f:{name}")));
        *fields = json!({"f:metadata": {"f:annotations": own_annotations}, "f:spec": own_spec});
        asks
    });
}

/// The children of a node of `fieldsV1` whose names are `wanted`.
fn owned(parent: &Value, wanted: impl Fn(&str) -> bool) -> Map<String, Value> {
    let children = parent.as_object().into_iter().flatten();
    children
        .filter(|(key, _)| key.strip_prefix("f:").is_some_and(&wanted))
        .map(|(key, _)| (key.clone(), json!({})))
        .collect()
}

/// The times count whole seconds.
#[derive(Clone)]
pub struct History {
    pub created: Option<Time>,
    /// The last write by any client that has set a field which bears on the address.
    pub last_asked: Option<Time>,
}

impl History {
    pub fn of(service: &Value) -> Self {
        let ObjectMeta { creation_timestamp: created, managed_fields, .. } = metadata(service);
        Self { created, last_asked: managed_fields.into_iter().flatten().filter_map(|entry| entry.time).max() }
    }

    /// Whether it had its address before `other` existed. Age alone proves nothing: an old Service can ask late.
    pub fn precedes(&self, other: &Self) -> bool {
        match (&self.created, &self.last_asked, &other.created) {
            (Some(created), Some(last_asked), Some(other)) => created.max(last_asked) < other,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_writes_that_can_change_the_address_count() {
        let entry =
            |second: u8, fields: Value| json!({"time": format!("2026-01-01T00:00:0{second}Z"), "fieldsV1": fields});
        let mut entries = serde_json::from_value(json!([
            entry(1, json!({"f:spec": {"f:type": {}}})),
            entry(2, json!({"f:metadata": {"f:annotations": {"f:kube-vip.io/loadbalancerIPs": {}}}})),
            entry(3, json!({"f:metadata": {"f:annotations": {"f:kube-vip.io/vipHost": {}}}})),
            entry(4, json!({"f:status": {"f:loadBalancer": {}}})),
        ]))
        .unwrap();
        keep_only_history(&mut entries);
        keep_only_history(&mut entries);
        let service = json!({"metadata": {"managedFields": entries}});
        assert_eq!(History::of(&service).last_asked.unwrap().0.to_string(), "2026-01-01T00:00:02Z");
    }
}
