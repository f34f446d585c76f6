use serde_json::{Value, json};
use vipam::Request;

use crate::support::{World, lb};

fn verdict(request: &str) -> Result<vipam::Admission, vipam::Refusal> {
    let world = World::lan("");
    vipam::admit(&Request::parse(request), &world.settings, &world)
}

fn create(object: Value) -> String {
    json!({"operation": "CREATE", "object": object}).to_string()
}

#[test]
fn an_unreadable_request_is_denied_with_the_place() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    for (request, cause) in [
        ("".to_owned(), "the request"),
        (create(Value::Null), "request.object: it is missing"),
        (json!({"operation": "UPDATE", "object": {}}).to_string(), "request.oldObject"),
        (create(json!("text")), "the Service"),
        (create(lb("a/b").spec("ports: 80").0), "spec.ports"),
        (create(lb("a/b").annotate("vipam.io/pool", 5).0), "metadata"),
        (create(lb("a/b").spec("deep: HERE").0).replace("\"HERE\"", &deep), "recursion limit"),
    ] {
        assert!(matches!(verdict(&request), Err(vipam::Refusal { message, .. }) if message.contains(cause)), "{cause}");
    }
}

#[test]
fn what_is_no_load_balancer_passes_however_odd() {
    for request in [
        json!({"operation": "CREATE", "kind": {"group": "serving.example.com", "kind": "Service"}, "object": lb("a/b").0}).to_string(),
        json!({"operation": "DELETE", "oldObject": lb("a/b").0}).to_string(),
        json!({"operation": "UPDATE", "subResource": "status", "object": lb("a/b").0}).to_string(),
        create(lb("a/b").spec("type: ClusterIP, ports: 80").0),
    ] {
        assert!(matches!(verdict(&request), Ok(admission) if admission.object.is_none()), "{request}");
    }
}

#[test]
fn a_services_text_is_quoted_escaped_and_cut_short() {
    let outcome = World::lan("").create(lb("a/b").ips(&format!("\u{1b}[2J\n\"\u{202e}{}", "x".repeat(250_000))));
    let denial = outcome.denied(r#""\u{1b}[2J\n\"\u{202e}xxx"#).denial.clone().unwrap();
    assert!(denial.len() < 300 && denial.is_ascii());
}
