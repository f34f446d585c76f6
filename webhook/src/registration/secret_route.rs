//! Lets only the API server get an answer.
//!
//! Any Pod can connect to the webhook, and the API server shows no certificate unless the cluster is set up for that. All
//! that it can be told to send is a path. But it quotes that path to the client when a call fails, so a plain secret path
//! would not stay secret. So there are two webhooks:
//!
//! | Webhook | Path | If the call fails | Is called |
//! |---|---|---|---|
//! | The one that the replicas register | Secret | The API server goes on, and tells the client nothing. | First |
//! | The chart's | `/mutate`, which only says "try again" | The request fails. | Only if the first has left no mark |
//!
//! The mark is a second secret, which the first puts into a part of the Service that the API server discards.

use k8s_openapi::api::admissionregistration::v1::{MatchCondition, MutatingWebhook};
use ring::hmac;
use serde_json::{Value, json};

use crate::admission::Request;

/// The name of the condition by which the chart's webhook is skipped.
pub const CONDITION: &str = "not-yet-answered";

#[derive(Clone, PartialEq)]
pub struct SecretRoute {
    token: String,
    mark: String,
}

impl SecretRoute {
    /// All replicas have one private key, and so agree on the secrets without a word.
    pub fn new(private_key: &[u8]) -> Self {
        let derive = |purpose: &[u8]| {
            let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, private_key), purpose);
            tag.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
        };
        Self { token: derive(b"path"), mark: derive(b"mark") }
    }

    /// The comparison takes the same time however much of `token` is right.
    pub fn admits(&self, token: &str) -> bool {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.mark.as_bytes());
        hmac::verify(&key, token.as_bytes(), hmac::sign(&key, self.token.as_bytes()).as_ref()).is_ok()
    }

    /// The first webhook, made from the chart's.
    pub fn webhook(&self, charts: &MutatingWebhook) -> MutatingWebhook {
        let mut webhook = MutatingWebhook { failure_policy: Some("Ignore".into()), ..charts.clone() };
        webhook.match_conditions.iter_mut().for_each(|all| all.retain(|each| each.name != CONDITION));
        let config = &mut webhook.client_config;
        let path = config.service.as_mut().map_or(config.url.as_mut(), |service| service.path.as_mut());
        path.into_iter().for_each(|path| *path = format!("{path}/{}", self.token));
        webhook
    }

    pub fn condition(&self) -> MatchCondition {
        let mark = json!(self.mark);
        let expression = format!(
            "!object.?status.?conditions.orValue([]).exists(c, c.?reason.orValue('') == {mark}) && \
             object.?spec.?externalName.orValue('') != {mark}"
        );
        MatchCondition { name: CONDITION.into(), expression }
    }

    /// The API server keeps the stored spec through a write to the status, and the stored status through any other.
    pub fn mark(&self, request: &Request, service: &mut Value) {
        let part = if request.sub_resource.as_deref() == Some("status") {
            json!({"spec": {"externalName": self.mark}})
        } else {
            json!({"status": {"conditions": [{"type": "vipam.io/Answered", "reason": self.mark}]}})
        };
        json_patch::merge(service, &part);
    }
}
