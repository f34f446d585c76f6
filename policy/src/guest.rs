//! The waPC entry point.

use kubewarden_policy_sdk::protocol_version_guest;
use wapc_guest::register_function;

/// Called by the host once for each instance.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn wapc_init() {
    register_function("validate", |payload| crate::validate(payload, &call));
    register_function("validate_settings", crate::validate_settings);
    register_function("protocol_version", protocol_version_guest);
}

fn call(namespace: &str, operation: &str, payload: &[u8]) -> Result<Vec<u8>, String> {
    wapc_guest::host_call("kubewarden", namespace, operation, payload).map_err(|error| error.to_string())
}
