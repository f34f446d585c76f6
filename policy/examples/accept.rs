//! Accepts everything: what it costs to call any module at all.

mod common;

fn validate(_: &[u8]) -> wapc_guest::CallResult {
    kubewarden_policy_sdk::accept_request()
}
