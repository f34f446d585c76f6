//! Translates between the API server's AdmissionReview and the module's verdict.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusDetails};
use kube::core::response::reason;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::admission::{Request, Undecided, Verdict};
use crate::metrics::Metrics;
use crate::policy::{Policy, Run};
use crate::registration::SecretRoute;
use crate::turns::Coordinator;

#[derive(Deserialize)]
struct AdmissionReview<'a> {
    #[serde(borrow)]
    request: &'a RawValue,
}

pub enum Caller {
    /// There is no secret route, so whoever can connect is trusted.
    Anybody,
    ApiServer(SecretRoute),
    /// It may be the API server, whose call of the secret route has failed.
    Unproven,
}

pub struct Answer {
    pub review: Value,
    /// The client is asked to send the request again.
    pub is_deferred: bool,
}

pub async fn answer(
    coordinator: &Coordinator<Policy>,
    metrics: &Metrics,
    caller: Caller,
    body: &[u8],
) -> serde_json::Result<Answer> {
    let started = Instant::now();
    let review =
        coordinator.evaluator.review(serde_json::from_slice::<AdmissionReview>(body)?.request.get().to_owned())?;
    let Request { uid, operation, namespace, name, dry_run, user_info, .. } = &review.request;

    let outcome = match caller {
        Caller::Unproven => Err(Undecided::Later("the request did not come by the webhook's secret route".into())),
        Caller::Anybody | Caller::ApiServer(_) => coordinator.decide(&review).await,
    };
    let is_deferred = matches!(outcome, Err(Undecided::Later(_)));
    let (result, mut response) = match outcome {
        Ok(Run { verdict, trace }) => {
            for line in trace.log {
                tracing::info!(target: "policy", uid, namespace, name, severity = line.level, "{}", line.message);
            }
            if !verdict.accepted {
                metrics.denied(verdict.reason());
            }
            response(&review.request, verdict, &caller)?
        }
        Err(undecided) => refusal(&undecided, coordinator.retry_after()),
    };
    metrics.reviewed(result, started.elapsed());
    let denial = response["status"]["message"].as_str();
    tracing::info!(uid, operation, namespace, name, user = user_info.username, dry_run, result, denial, "reviewed");
    response["uid"] = uid.as_str().into();
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok(Answer { review, is_deferred })
}

/// The word for the result, and the response.
fn response(request: &Request, verdict: Verdict, caller: &Caller) -> serde_json::Result<(&'static str, Value)> {
    let mut response = json!({
        "allowed": verdict.accepted,
        "warnings": verdict.warnings,
        "auditAnnotations": verdict.audit_annotations,
    });
    if !verdict.accepted {
        response["status"] = json!({"message": verdict.message, "code": verdict.code});
        return Ok(("denied", response));
    }
    let result = if verdict.mutated_object.is_some() { "mutated" } else { "untouched" };
    let mut mutated = verdict.mutated_object;
    if let Caller::ApiServer(route) = caller {
        route.mark(request, mutated.get_or_insert_with(|| request.object.clone()));
    }
    if let Some(mutated) = mutated {
        response["patchType"] = "JSONPatch".into();
        response["patch"] =
            BASE64_STANDARD.encode(serde_json::to_vec(&json_patch::diff(&request.object, &mutated))?).into();
    }
    Ok((result, response))
}

/// The word for the result, and the response. Clients go by the reason, which the API server passes on.
fn refusal(undecided: &Undecided, retry_after: Duration) -> (&'static str, Value) {
    let (result, code, reason) = match undecided {
        Undecided::Later(_) => ("deferred", 429, reason::TOO_MANY_REQUESTS),
        Undecided::Exists(_) => ("denied", 409, reason::ALREADY_EXISTS),
        Undecided::Failed(_) => ("failed", 500, reason::INTERNAL_ERROR),
    };
    let details = StatusDetails { retry_after_seconds: retry_after.as_secs().try_into().ok(), ..Default::default() };
    let status = Status {
        code: Some(code),
        reason: Some(reason.into()),
        message: Some(undecided.to_string()),
        details: matches!(undecided, Undecided::Later(_)).then_some(details),
        ..Status::default()
    };
    (result, json!({"allowed": false, "status": status}))
}
