//! The obvious allocator, as a baseline: typed Services and the first free address. It is not safe under races.

mod common;

use std::collections::HashSet;

use k8s_openapi::api::core::v1::Service;
use kubewarden_policy_sdk::host_capabilities::kubernetes::{ListAllResourcesRequest, list_all_resources};
use kubewarden_policy_sdk::request::ValidationRequest;
use serde_json::Value;

fn validate(payload: &[u8]) -> wapc_guest::CallResult {
    let ValidationRequest { request, settings } = ValidationRequest::<Value>::new(payload)?;
    let pool: ipnet::IpNet = settings["pools"][0]["addresses"].as_str().ok_or("no pool")?.parse()?;
    let mut service: Service = serde_json::from_value(request.object)?;

    let services = list_all_resources::<Service>(&ListAllResourcesRequest {
        api_version: "v1".into(),
        kind: "Service".into(),
        label_selector: None,
        field_selector: None,
        field_masks: None,
    })?;
    let taken: HashSet<_> =
        services.items.iter().filter_map(|each| each.spec.as_ref()?.load_balancer_ip.as_ref()).collect();
    let address =
        pool.hosts().map(|host| host.to_string()).find(|host| !taken.contains(host)).ok_or("the pool is full")?;

    service.metadata.annotations.get_or_insert_default().insert(vipam::names::ADDRESSES.into(), address.clone());
    service.spec.get_or_insert_default().load_balancer_ip = Some(address);
    kubewarden_policy_sdk::mutate_request(serde_json::to_value(service)?)
}
