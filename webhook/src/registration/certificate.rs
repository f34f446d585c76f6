//! A certificate that the replicas make themselves, for installs in which Helm cannot keep one.
//!
//! It lies in a Secret, and each replica copies it to its own files. A replica that finds the Secret empty or gone puts
//! back what it has, or else makes a new one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client, Resource, ResourceExt};

use crate::args::Args;
use crate::cluster::briefly;

/// The field manager of what the replicas add to the chart's objects.
pub const MANAGER: &str = "vipam-webhook";

const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

type Data = BTreeMap<String, ByteString>;

pub struct Certificate {
    secrets: Api<Secret>,
    files: [(&'static str, PathBuf); 2],
    /// What is in the files.
    own: Data,
}

impl Certificate {
    pub fn new(client: &Client, args: &Args) -> Self {
        let files = [(KEY, args.key_file.clone()), (CERTIFICATE, args.cert_file.clone())];
        Self { secrets: Api::default_namespaced(client.clone()), files, own: Data::new() }
    }

    /// What a registration must trust, once there is any.
    pub fn bundle(&self) -> Option<&ByteString> {
        self.own.get(CERTIFICATE)
    }

    pub async fn keep(&mut self, registration: &MutatingWebhookConfiguration) -> Result<()> {
        let name = format!("{}-tls", registration.name_any());
        let mut secret = match briefly(self.secrets.get_opt(&name)).await? {
            Some(secret) => secret,
            None => self.create(&name, registration).await?,
        };
        let mut data = secret.data.take().unwrap_or_default();
        if !data.contains_key(CERTIFICATE) || !data.contains_key(KEY) {
            data = if self.own.is_empty() { generate(registration)? } else { self.own.clone() };
            // The write carries the version that was read, so of two replicas one gets a conflict, and takes the other's.
            briefly(self.secrets.replace(
                &name,
                &PostParams::default(),
                &Secret { data: Some(data.clone()), ..secret },
            ))
            .await?;
        }
        if data != self.own {
            for (key, path) in &self.files {
                std::fs::write(path, &data[*key].0).with_context(|| format!("cannot write {}", path.display()))?;
            }
            self.own = data;
        }
        Ok(())
    }

    /// RBAC can limit a create to one name only if it comes as an apply. With its owner, it goes at an uninstall.
    async fn create(&self, name: &str, registration: &MutatingWebhookConfiguration) -> Result<Secret> {
        let owner_references = registration.owner_ref(&()).map(|owner| vec![owner]);
        let secret = Secret {
            metadata: ObjectMeta { name: Some(name.into()), owner_references, ..Default::default() },
            ..Default::default()
        };
        Ok(briefly(self.secrets.patch(name, &PatchParams::apply(MANAGER), &Patch::Apply(secret))).await?)
    }
}

fn generate(registration: &MutatingWebhookConfiguration) -> Result<Data> {
    let services = registration.webhooks.iter().flatten().filter_map(|webhook| webhook.client_config.service.as_ref());
    let hosts: Vec<_> = services.map(|service| format!("{}.{}.svc", service.name, service.namespace)).collect();
    let made = rcgen::generate_simple_self_signed(hosts)?;
    let pair = [(CERTIFICATE, made.cert.pem()), (KEY, made.signing_key.serialize_pem())];
    Ok(pair.into_iter().map(|(key, pem)| (key.to_owned(), ByteString(pem.into()))).collect())
}
