//! Translates between the API server's AdmissionReview and the module's verdict.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::core::admission::AdmissionResponse;
use kube::core::response::{Status, reason};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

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
    /// The caller may be the API server, whose call of the secret route has failed.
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
    let (result, mut response, patch) = match outcome {
        Ok(Run { verdict, trace }) => {
            for line in trace.log {
                tracing::info!(target: "policy", uid, namespace, name, severity = line.level, "{}", line.message);
            }
            if !verdict.accepted {
                metrics.denied(verdict.reason());
            }
            response(&review.request, verdict, &caller)
        }
        Err(undecided) => refusal(&undecided, coordinator.retry_after()),
    };
    metrics.reviewed(result, started.elapsed());
    let denial = (!response.allowed).then_some(response.result.message.as_str());
    tracing::info!(uid, operation, namespace, name, user = user_info.username, dry_run, result, denial, "reviewed");
    response.uid.clone_from(uid);
    let mut review = serde_json::to_value(response.into_review())?;
    if let Some(patch) = patch {
        // kube would write the patch as a list of numbers, where Kubernetes' schema has base64.
        review["response"]["patchType"] = "JSONPatch".into();
        review["response"]["patch"] = BASE64_STANDARD.encode(serde_json::to_vec(&patch)?).into();
    }
    Ok(Answer { review, is_deferred })
}

/// The word for the result, the response and its patch.
type Reply = (&'static str, AdmissionResponse, Option<json_patch::Patch>);

fn with_status(allowed: bool, status: Status) -> AdmissionResponse {
    let mut response = AdmissionResponse::invalid("");
    (response.allowed, response.result) = (allowed, status);
    response
}

fn response(request: &Request, verdict: Verdict, caller: &Caller) -> Reply {
    let Verdict { accepted, message, code, mutated_object: mut mutated, warnings, audit_annotations } = verdict;
    let status = Status { message: message.unwrap_or_default(), code: code.unwrap_or_default(), ..Status::default() };
    let mut response = with_status(accepted, status);
    (response.warnings, response.audit_annotations) = (warnings, audit_annotations.into_iter().flatten().collect());
    if !accepted {
        return ("denied", response, None);
    }
    let result = if mutated.is_some() { "mutated" } else { "untouched" };
    if let Caller::ApiServer(route) = caller {
        route.mark(request, mutated.get_or_insert_with(|| request.object.clone()));
    }
    (result, response, mutated.map(|mutated| json_patch::diff(&request.object, &mutated)))
}

/// Clients go by the reason, which the API server passes on.
fn refusal(undecided: &Undecided, retry_after: Duration) -> Reply {
    let (result, code, reason) = match undecided {
        Undecided::Later(_) => ("deferred", 429, reason::TOO_MANY_REQUESTS),
        Undecided::Exists(_) => ("denied", 409, reason::ALREADY_EXISTS),
        Undecided::Failed(_) => ("failed", 500, reason::INTERNAL_ERROR),
    };
    let mut status = Status::failure(&undecided.to_string(), reason).with_code(code);
    let details = serde_json::json!({"retryAfterSeconds": retry_after.as_secs()});
    status.details = serde_json::from_value(details).ok().filter(|_| code == 429);
    (result, with_status(false, status), None)
}
