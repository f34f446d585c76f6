//! Fetches the lists that vipam fetches, and parses none: the least that an allocation can cost.

mod common;

fn validate(payload: &[u8]) -> wapc_guest::CallResult {
    common::fetch_lists(payload)?;
    kubewarden_policy_sdk::accept_request()
}
