//! Fetches the list that vipam fetches, and does not parse it: the least that an allocation can cost.

mod common;

fn validate(payload: &[u8]) -> wapc_guest::CallResult {
    common::fetch_list(payload)?;
    kubewarden_policy_sdk::accept_request()
}
