//! The waPC guest that Kubewarden runs: it carries bytes between the host and the vipam engine.

mod host;
mod payload;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use vipam::{Admission, Grant, Request, Settings};
use wapc_guest::{CallResult, register_function};

use crate::host::Host;
use crate::payload::Payload;

#[derive(Serialize)]
struct ValidationResponse {
    accepted: bool,
    message: Option<String>,
    code: Option<u16>,
    mutated_object: Option<Value>,
    audit_annotations: Option<BTreeMap<String, String>>,
    warnings: Option<Vec<String>>,
}

/// Called by the host once for each instance.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "C" fn wapc_init() {
    register_function("validate", validate);
    register_function("validate_settings", validate_settings);
    register_function("protocol_version", |_| Ok(br#""v1""#.into()));
}

fn validate(payload: &[u8]) -> CallResult {
    let response = decide(payload).map_or_else(deny, admit);
    Ok(serde_json::to_vec(&response)?)
}

fn validate_settings(settings: &[u8]) -> CallResult {
    let message = Settings::parse(&String::from_utf8_lossy(settings)).err().map(|mistakes| mistakes.to_string());
    Ok(serde_json::to_vec(&json!({"valid": message.is_none(), "message": message}))?)
}

/// A message, and the word for its kind.
type Denial = (String, &'static str);

fn decide(payload: &[u8]) -> Result<Admission, Denial> {
    let unreadable = |error| (format!("cannot read the admission request: {error}"), "invalid-request");
    let payload = Payload::new(payload);
    let request = Request::parse(payload.request().map_err(unreadable)?);
    if request.is_routine() {
        return Ok(Admission::default());
    }
    let settings = Settings::parse_lazily(payload.settings().map_err(unreadable)?)
        .map_err(|mistakes| (format!("the settings are invalid: {mistakes}"), "invalid-settings"))?;
    let host = Host::default();
    let result = vipam::try_admit(&request, &settings, &host);
    // The instance ends with this request, so freeing its index would be wasted time.
    std::mem::forget(host);
    result.map_err(|refusal| (refusal.message, refusal.reason))
}

fn admit(admission: Admission) -> ValidationResponse {
    let list = |grants: &[Grant]| grants.iter().map(|grant| grant.address.to_string()).collect::<Vec<_>>().join(",");
    let grants = &admission.grants;
    let mut audit_annotations = BTreeMap::new();
    if !grants.is_empty() {
        let addresses = list(grants);
        let pools = grants.iter().map(|grant| grant.pool.as_deref().unwrap_or("")).collect::<Vec<_>>().join(",");
        host::log("info", &format!("gave {addresses} from pool {pools:?}"));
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

fn deny((message, reason): Denial) -> ValidationResponse {
    host::log("warning", &format!("denied: {message}"));
    let mut response = admit(Admission::default());
    response.audit_annotations.get_or_insert_default().insert("reason".to_owned(), reason.to_owned());
    ValidationResponse { accepted: false, message: Some(message), code: Some(400), ..response }
}
