//! The waPC entry point of a yardstick, whose settings are always valid.

use serde_json::json;
use vipam::ServiceQuery;

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn wapc_init() {
    wapc_guest::register_function("validate", crate::validate);
    wapc_guest::register_function("validate_settings", |_| Ok(br#"{"valid":true}"#.into()));
    wapc_guest::register_function("protocol_version", kubewarden_policy_sdk::protocol_version_guest);
}

/// Fetches the lists of Services that vipam fetches.
#[allow(dead_code, reason = "only the floors do")]
pub fn fetch_lists(payload: &[u8]) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let list = |selector: Option<&str>, masks: &[&str]| {
        let request = json!({"api_version": "v1", "kind": "Service", "field_selector": selector, "field_masks": masks});
        let reply =
            wapc_guest::host_call("kubewarden", "kubernetes", "list_resources_all", request.to_string().as_bytes());
        reply.map(|list| drop(std::hint::black_box(list)))
    };
    let payload = String::from_utf8_lossy(payload);
    let is_recheck = payload.contains(r#""recheck":"#);
    if !is_recheck && !payload.contains(r#""scan":"#) {
        list(None, ServiceQuery::ADDRESS_MASKS)?;
    }
    let lists_all = !is_recheck && payload.contains(r#""scan":"all""#);
    list((!lists_all).then_some("spec.type!=ClusterIP"), ServiceQuery::FIELD_MASKS)
}
