//! Fetches the list that vipam fetches, and does not parse it: the least that an allocation can cost.

mod common;

fn validate(payload: &[u8]) -> wapc_guest::CallResult {
    let exposed = String::from_utf8_lossy(payload).contains(r#""scan":"exposed""#);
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
    kubewarden_policy_sdk::accept_request()
}
