//! A certificate that the replicas make themselves, for installs in which Helm cannot keep one.
//!
//! It lies in a Secret, which the first replica to find it empty fills. Each copies it to its own files, and sees to it
//! that the registration trusts it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::json;

use crate::args::Args;
use crate::failure::briefly;

/// A sync that replaces the two objects empties them, and requests fail until this has noticed.
const INTERVAL: Duration = Duration::from_secs(3);
const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

pub struct SelfSigned {
    secrets: Api<Secret>,
    registrations: Api<MutatingWebhookConfiguration>,
    name: String,
    files: [(&'static str, PathBuf); 2],
}

impl SelfSigned {
    /// Returns once the files are there, and keeps them current from then on.
    pub async fn start(client: &Client, name: &str, args: &Args) {
        let this = Self {
            secrets: Api::default_namespaced(client.clone()),
            registrations: Api::all(client.clone()),
            name: name.to_owned(),
            files: [(KEY, args.key_file.clone()), (CERTIFICATE, args.cert_file.clone())],
        };
        this.succeed_once().await;
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                this.succeed_once().await;
            }
        });
    }

    async fn succeed_once(&self) {
        while let Err(error) = self.keep().await {
            tracing::warn!(error = format!("{error:#}"), "cannot keep the certificate");
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn keep(&self) -> Result<()> {
        let mut webhooks = briefly(self.registrations.get(&self.name)).await?.webhooks.unwrap_or_default();
        // Whoever is called by a URL has a certificate of their own.
        webhooks.retain(|webhook| webhook.client_config.service.is_some());
        let data = self.filled_secret(&webhooks).await?.data.unwrap_or_default();
        for (key, path) in &self.files {
            write_if_changed(path, &data.get(*key).with_context(|| format!("the Secret has no {key}"))?.0)?;
        }

        let certificate = data.get(CERTIFICATE);
        for webhook in webhooks.iter().filter(|webhook| webhook.client_config.ca_bundle.as_ref() != certificate) {
            let patch = json!({"webhooks": [{"name": webhook.name, "clientConfig": {"caBundle": certificate}}]});
            briefly(self.registrations.patch(&self.name, &PatchParams::default(), &Patch::Strategic(patch))).await?;
        }
        Ok(())
    }

    /// The write carries the version that was read, so of two replicas one gets a conflict, and takes the other's.
    async fn filled_secret(&self, webhooks: &[MutatingWebhook]) -> Result<Secret> {
        let name = format!("{}-tls", self.name);
        let mut secret = briefly(self.secrets.get(&name)).await?;
        let data = secret.data.get_or_insert_default();
        if data.contains_key(CERTIFICATE) && data.contains_key(KEY) {
            return Ok(secret);
        }
        let services = webhooks.iter().filter_map(|webhook| webhook.client_config.service.as_ref());
        let hosts: Vec<_> = services.map(|service| format!("{}.{}.svc", service.name, service.namespace)).collect();
        let made = rcgen::generate_simple_self_signed(hosts)?;
        data.insert(CERTIFICATE.into(), ByteString(made.cert.pem().into()));
        data.insert(KEY.into(), ByteString(made.signing_key.serialize_pem().into()));
        Ok(briefly(self.secrets.replace(&name, &PostParams::default(), &secret)).await?)
    }
}

fn write_if_changed(path: &Path, content: &[u8]) -> Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    std::fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
}
