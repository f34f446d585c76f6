//! What the API server asks, and what the module answers.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;
use serde_json::Value;

/// What the webhook itself needs of a request. The module gets all of it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    pub uid: String,
    pub operation: String,
    pub sub_resource: Option<String>,
    pub namespace: String,
    pub name: String,
    pub dry_run: bool,
    pub user_info: User,
    pub object: Value,
    pub old_object: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: String,
}

impl Request {
    pub fn is_create(&self) -> bool {
        self.old_object.is_null()
    }

    pub fn creates_load_balancer(&self) -> bool {
        self.is_create() && self.object["spec"]["type"] == "LoadBalancer"
    }

    /// Whether it fails if its name is taken. The API server would send a server-side apply again, as an update.
    pub fn needs_free_name(&self) -> bool {
        let mut managers = self.object["metadata"]["managedFields"].as_array().into_iter().flatten();
        self.is_create() && self.may_be_stored() && !managers.any(|entry| entry["operation"] == "Apply")
    }

    /// Admission comes before validation, so a name may be of any length here.
    pub fn may_be_stored(&self) -> bool {
        const LONGEST_NAME: usize = 253;
        !self.dry_run && self.namespace.len().max(self.name.len()) <= LONGEST_NAME
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Verdict {
    pub accepted: bool,
    pub message: Option<String>,
    pub code: Option<u16>,
    pub mutated_object: Option<Value>,
    pub warnings: Option<Vec<String>>,
    pub audit_annotations: Option<BTreeMap<String, String>>,
}

impl Verdict {
    /// The module's word for the kind of denial.
    pub fn reason(&self) -> &str {
        self.audit_annotations.as_ref().and_then(|all| all.get("reason")).map_or("unknown", String::as_str)
    }

    /// The addresses that are new to the Service, `externalIPs` included.
    pub fn grants(&self) -> Vec<IpAddr> {
        let lists =
            ["addresses", "externalIPs"].into_iter().filter_map(|key| self.audit_annotations.as_ref()?.get(key));
        lists.flat_map(|list| list.split(',')).filter_map(|address| address.parse().ok()).collect()
    }

    /// Names a Service that has only `generateName`, as the API server would. A claim needs the name to learn its outcome.
    pub fn generate_name(&mut self, request: &Request) {
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        let Some(prefix) = request.object["metadata"]["generateName"].as_str().filter(|_| request.name.is_empty())
        else {
            return;
        };
        let suffix = std::iter::repeat_with(|| char::from(LETTERS[fastrand::usize(..LETTERS.len())])).take(5);
        let name: String = prefix.chars().take(58).chain(suffix).collect();
        self.mutated_object.get_or_insert_with(|| request.object.clone())["metadata"]["name"] = name.into();
    }

    /// How far it falls short of a plain admission: by its warnings, and most of all by being a denial.
    pub fn shortfall(&self) -> usize {
        if self.accepted { self.warnings.as_ref().map_or(0, Vec::len) } else { usize::MAX }
    }
}
