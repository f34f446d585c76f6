//! The policy as Kubewarden calls it: it carries bytes between the host and the vipam engine.
//!
//! Built as WebAssembly, it is the waPC guest. Built natively, it lets `vipam fixture` record the same host calls.

#[cfg(target_arch = "wasm32")]
mod guest;
mod host;
mod payload;

use std::collections::HashMap;

use kubewarden_policy_sdk::reject_request;
use kubewarden_policy_sdk::response::ValidationResponse;
use kubewarden_policy_sdk::settings::SettingsValidationResponse;
use vipam::{Admission, Grant, Request, Settings};
use wapc_guest::CallResult;

pub use crate::host::Call;
use crate::host::Host;
use crate::payload::Payload;

const BAD_REQUEST: u16 = 400;

/// Answers `{request, settings}` with a `ValidationResponse`.
pub fn validate(payload: &[u8], call: Call) -> CallResult {
    // The instance ends with this request, so freeing its index would be wasted time.
    let host = &*std::mem::ManuallyDrop::new(Host::new(call));
    match decide(payload, host) {
        Ok(admission) => Ok(serde_json::to_vec(&admit(admission, host))?),
        Err(denial) => deny(denial, host),
    }
}

/// Answers settings with a `SettingsValidationResponse`.
pub fn validate_settings(settings: &[u8]) -> CallResult {
    let message = Settings::parse(&String::from_utf8_lossy(settings)).err().map(|mistakes| mistakes.to_string());
    Ok(serde_json::to_vec(&SettingsValidationResponse { valid: message.is_none(), message })?)
}

struct Denial {
    message: String,
    /// The word for its kind.
    reason: &'static str,
    code: u16,
}

fn decide(payload: &[u8], host: &Host) -> Result<Admission, Denial> {
    let unreadable = |error| Denial {
        message: format!("cannot read the admission request: {error}"),
        reason: "invalid-request",
        code: BAD_REQUEST,
    };
    let payload = Payload::new(payload);
    let request = Request::parse(payload.request().map_err(unreadable)?);
    if request.is_routine() {
        return Ok(Admission::default());
    }
    let settings = Settings::parse_lazily(payload.settings().map_err(unreadable)?).map_err(|mistakes| Denial {
        message: format!("the settings are invalid: {mistakes}"),
        reason: "invalid-settings",
        code: BAD_REQUEST,
    })?;
    let result = vipam::admit(&request, &settings, host);
    result.map_err(|refusal| Denial { message: refusal.message, reason: refusal.reason, code: refusal.code })
}

fn admit(admission: Admission, host: &Host) -> ValidationResponse {
    let list = |grants: &[Grant]| grants.iter().map(|grant| grant.address.to_string()).collect::<Vec<_>>().join(",");
    let grants = &admission.grants;
    let mut audit_annotations = HashMap::new();
    if !grants.is_empty() {
        let addresses = list(grants);
        let pools = grants.iter().map(|grant| grant.pool.as_deref().unwrap_or("")).collect::<Vec<_>>().join(",");
        host.log("info", &format!("gave {addresses} from pool {pools:?}"));
        audit_annotations.extend([("addresses".to_owned(), addresses), ("pool".to_owned(), pools)]);
    }
    if !admission.external_grants.is_empty() {
        audit_annotations.insert("externalIPs".to_owned(), list(&admission.external_grants));
    }
    ValidationResponse {
        accepted: true,
        message: None,
        code: None,
        mutated_object: admission.object,
        audit_annotations: Some(audit_annotations).filter(|all| !all.is_empty()),
        warnings: Some(admission.warnings).filter(|warnings| !warnings.is_empty()),
    }
}

fn deny(Denial { message, reason, code }: Denial, host: &Host) -> CallResult {
    host.log("warning", &format!("denied: {message}"));
    reject_request(Some(message), Some(code), Some([("reason".to_owned(), reason.to_owned())].into()), None)
}
