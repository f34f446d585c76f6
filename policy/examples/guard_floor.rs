//! Makes vipam's host calls for one create, as either policy, and reads none of the answers: the least that they can cost.

mod common;

use serde_json::{Value, json};

const NETWORKING: &str = "networking.k8s.io/v1";

fn call(operation: &str, request: &Value) {
    std::hint::black_box(wapc_guest::host_call("kubewarden", "kubernetes", operation, request.to_string().as_bytes()))
        .ok();
}

fn get(kind: &str, name: &str, disable_cache: bool) {
    call(
        "get_resource",
        &json!({"api_version": NETWORKING, "kind": kind, "name": name, "disable_cache": disable_cache}),
    );
}

fn validate(payload: &[u8]) -> wapc_guest::CallResult {
    if String::from_utf8_lossy(payload).contains(r#""recheck":"#) {
        // That of `default/kubernetes` stands in for the Service's own.
        get("IPAddress", "10.96.0.1", true);
        for verb in ["list", "watch"] {
            let attributes = json!({"group": "networking.k8s.io", "resource": "ipaddresses", "verb": verb});
            call(
                "can_i",
                &json!({"subject_access_review": {"user": "floor", "resource_attributes": attributes}, "disable_cache": false}),
            );
        }
        call(
            "list_resources_all",
            &json!({"api_version": NETWORKING, "kind": "IPAddress", "field_masks": vipam::IpAddresses::FIELD_MASKS}),
        );
    } else {
        get("ServiceCIDR", "kubernetes", false);
        call(
            "get_resource",
            &json!({"api_version": "v1", "kind": "ConfigMap", "namespace": "default", "name": "memory", "disable_cache": false}),
        );
        get("IPAddress", "192.0.2.1", true);
    }
    common::fetch_lists(payload)?;
    kubewarden_policy_sdk::accept_request()
}
