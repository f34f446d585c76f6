//! Runs a fixture through vipam's own host, replaying its session as strictly as kwctl does.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use vipam_e2e::yaml;
use vipam_webhook::Module;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, required = true)]
    allow_context_aware: bool,
    #[arg(short, long)]
    request_path: PathBuf,
    #[arg(short, long)]
    settings_path: PathBuf,
    #[arg(long = "replay-host-capabilities-interactions")]
    session: PathBuf,
    module: PathBuf,
}

/// Returns the fields of kwctl's answer that the suite looks at.
pub fn run(args: &Args) -> Result<Value> {
    let read = |path| fs::read_to_string(path).map(|text| yaml(&text));
    let request = read(&args.request_path)?;
    let settings = read(&args.settings_path)?;
    let session: VecDeque<Value> = serde_json::from_value(read(&args.session)?)?;
    let session = Arc::new(Mutex::new(session));

    let module = Module::new(&fs::read(&args.module)?, Duration::from_secs(10), 64 << 20)?;
    let validity: Value =
        serde_json::from_slice(
            &module.call("validate_settings", settings.to_string().as_bytes(), |_, _, _| Ok(Vec::new()))?,
        )?;
    ensure!(validity["valid"] == true, "Provided settings are not valid: {}", validity["message"]);

    let host = move |namespace: &str, operation: &str, payload: &[u8]| match namespace {
        "tracing" => Ok(Vec::new()),
        _ => answer(session.lock().unwrap().pop_front(), operation, payload),
    };
    let payload = json!({"request": request, "settings": settings}).to_string();
    let verdict: Value = serde_json::from_slice(&module.call("validate", payload.as_bytes(), host)?)?;

    let mut response = json!({"allowed": verdict["accepted"], "status": {"message": verdict["message"], "code": verdict["code"]}, "warnings": verdict["warnings"]});
    response["auditAnnotations"] = verdict["audit_annotations"].clone();
    if verdict["mutated_object"].is_object() {
        let patch = json_patch::diff(&request["object"], &verdict["mutated_object"]);
        response["patch"] = BASE64_STANDARD.encode(serde_json::to_vec(&patch)?).into();
    }
    Ok(response)
}

fn answer(exchange: Option<Value>, operation: &str, payload: &[u8]) -> Result<Vec<u8>, String> {
    let exchange = exchange.ok_or("the list of recorded responses is empty")?;
    let (tag, recorded) =
        exchange["request"].as_str().and_then(|text| text.split_once(' ')).ok_or("a malformed session")?;
    let tags = [
        ("list_resources_all", "!KubernetesListResourceAll"),
        ("get_resource", "!KubernetesGetResource"),
        ("can_i", "!KubernetesCanI"),
    ];
    let mut sent: Value = serde_json::from_slice(payload).map_err(|error| error.to_string())?;
    // kwctl records this field under another name.
    sent["request"] = sent["subject_access_review"].take();
    let same = |(key, value): (&String, &Value)| sent[key] == *value;
    if !tags.contains(&(operation, tag)) || !yaml(recorded).as_object().is_some_and(|fields| fields.iter().all(same)) {
        return Err(format!("Replay error: unexpected request {operation} {sent}"));
    }
    let response = &exchange["response"];
    response["payload"]
        .as_str()
        .map(Vec::from)
        .ok_or_else(|| response["message"].as_str().unwrap_or_default().to_owned())
}
