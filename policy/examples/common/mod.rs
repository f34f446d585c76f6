//! The waPC entry point of a yardstick, whose settings are always valid.

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn wapc_init() {
    wapc_guest::register_function("validate", crate::validate);
    wapc_guest::register_function("validate_settings", |_| Ok(br#"{"valid":true}"#.into()));
    wapc_guest::register_function("protocol_version", kubewarden_policy_sdk::protocol_version_guest);
}

/// Fetches the list that vipam fetches.
#[allow(dead_code, reason = "only the floors do")]
pub fn fetch_list(payload: &[u8]) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let payload = String::from_utf8_lossy(payload);
    let exposed = payload.contains(r#""scan":"exposed""#) || payload.contains(r#""recheck":"#);
    let request = serde_json::json!({
        "api_version": "v1",
        "kind": "Service",
        "field_selector": exposed.then_some("spec.type!=ClusterIP"),
        "field_masks": vipam::ServiceQuery::FIELD_MASKS,
    });
    std::hint::black_box(wapc_guest::host_call(
        "kubewarden",
        "kubernetes",
        "list_resources_all",
        &serde_json::to_vec(&request)?,
    )?);
    Ok(())
}
