//! Translates between the API server's AdmissionReview and the module's verdict.

use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::policy::{Policy, Verdict};

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: &'a RawValue,
}

/// What the webhook itself needs of a request. The module gets all of it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    pub uid: String,
    pub operation: String,
    pub namespace: String,
    pub name: String,
    pub dry_run: bool,
    pub object: Value,
    pub old_object: Stored,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Stored(Option<kube::core::PartialObjectMeta>);

impl Stored {
    pub fn resource_version(&self) -> Option<&str> {
        self.0.as_ref()?.metadata.resource_version.as_deref()
    }
}

pub async fn answer(policy: &Policy, body: &[u8]) -> serde_json::Result<Value> {
    let started = Instant::now();
    let raw = serde_json::from_slice::<Review>(body)?.request.get();
    let request = std::sync::Arc::new(serde_json::from_str::<Request>(raw)?);

    let verdict = policy.validate(raw, &request).await;
    let result = match &verdict {
        Ok(Verdict { accepted: true, mutated_object: Some(_), .. }) => "mutated",
        Ok(Verdict { accepted: true, .. }) => "untouched",
        Ok(_) => "denied",
        Err(_) => "failed",
    };
    // As in Kubewarden, a trap or a timeout is a denial.
    let verdict = verdict.unwrap_or_else(|error| Verdict {
        message: Some(format!("the policy failed: {error:#}")),
        code: Some(500),
        ..Verdict::default()
    });
    policy.metrics.reviewed(result, started.elapsed());
    tracing::info!(
        uid = request.uid,
        operation = request.operation,
        namespace = request.namespace,
        name = request.name,
        dry_run = request.dry_run,
        result,
        denial = verdict.message,
        "reviewed"
    );
    Ok(
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response(&request, verdict)?}),
    )
}

fn response(request: &Request, verdict: Verdict) -> serde_json::Result<Value> {
    let mut response = json!({
        "uid": request.uid,
        "allowed": verdict.accepted,
        "warnings": verdict.warnings,
        "auditAnnotations": verdict.audit_annotations,
    });
    if !verdict.accepted {
        response["status"] = json!({"message": verdict.message, "code": verdict.code});
    } else if let Some(mutated) = &verdict.mutated_object {
        let patch = serde_json::to_vec(&json_patch::diff(&request.object, mutated))?;
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD.encode(patch).into();
    }
    Ok(response)
}
