//! When a stored Service can have got its address. Kubernetes does not record that, so only bounds are known.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use serde_json::Value;
use vipam::names;

use crate::documents::{items, text};

/// A change of any of these can give a Service an address.
const ANNOTATIONS: [&str; 4] = [names::ADDRESSES, names::IGNORE, names::POOL, names::REASSIGN];
const SPEC_FIELDS: [&str; 4] = ["type", "loadBalancerIP", "externalIPs", "ipFamilyPolicy"];

/// Cuts `managedFields`, which are most of an object's size, down to the entries that [`History`] reads.
pub fn keep_only_history(entries: &mut Vec<ManagedFieldsEntry>) {
    entries.retain_mut(|entry| {
        // An entry without fields has been through here before.
        let Some(fields) = entry.fields_v1.take() else { return true };
        let owns = |parent: &Value, names: &[&str]| names.iter().any(|name| !parent[format!("f:{name}")].is_null());
        let annotations = [&ANNOTATIONS[..], &names::PEER_ADDRESSES, &names::PEER_POOL].concat();
        owns(&fields.0["f:metadata"]["f:annotations"], &annotations) || owns(&fields.0["f:spec"], &SPEC_FIELDS)
    });
}

/// RFC 3339 times in UTC, which sort as text. They count whole seconds.
#[derive(Clone)]
pub struct History {
    pub created: Option<String>,
    /// The last write by any client that has set a field which bears on the address.
    pub last_asked: Option<String>,
}

impl History {
    pub fn of(service: &Value) -> Self {
        let metadata = &service["metadata"];
        Self {
            created: text(&metadata["creationTimestamp"]),
            last_asked: items(&metadata["managedFields"]).iter().filter_map(|entry| text(&entry["time"])).max(),
        }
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
    use serde_json::json;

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
        assert_eq!(History::of(&service).last_asked.as_deref(), Some("2026-01-01T00:00:02Z"));
    }
}
