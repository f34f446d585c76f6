//! The waPC entry point of a yardstick, whose settings are always valid.

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn wapc_init() {
    wapc_guest::register_function("validate", crate::validate);
    wapc_guest::register_function("validate_settings", |_| Ok(br#"{"valid":true}"#.into()));
    wapc_guest::register_function("protocol_version", kubewarden_policy_sdk::protocol_version_guest);
}
