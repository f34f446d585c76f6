//! Makes vipam's host calls for one allocation, and reads none of the answers: the least that both guards can cost.

mod common;

use serde_json::json;

fn validate(payload: &[u8]) -> wapc_guest::CallResult {
    let get = |api_version: &str, kind: &str, namespace: Option<&str>, name: &str, disable_cache: bool| {
        let request = json!({"api_version": api_version, "kind": kind, "namespace": namespace, "name": name, "disable_cache": disable_cache});
        std::hint::black_box(wapc_guest::host_call(
            "kubewarden",
            "kubernetes",
            "get_resource",
            request.to_string().as_bytes(),
        ))
        .ok();
    };
    get("v1", "Service", Some("default"), "kubernetes", false);
    common::fetch_list(payload)?;
    get("networking.k8s.io/v1", "ServiceCIDR", None, "kubernetes", false);
    get("networking.k8s.io/v1", "IPAddress", None, "192.0.2.1", true);
    kubewarden_policy_sdk::accept_request()
}
