//! Reads the registration every second, and mends what a sync or a person has taken out of it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;
use tokio::sync::watch;

use super::certificate::{Certificate, MANAGER};
use super::secret_route::SecretRoute;
use crate::args::Args;
use crate::cluster::{Failure, LASTING, briefly};

const INTERVAL: Duration = Duration::from_secs(1);

/// How the API server reaches this replica.
#[derive(Clone, Default)]
pub struct Reachability {
    /// `None` if `/mutate` answers anybody who can connect.
    pub secret_route: Option<SecretRoute>,
    /// Why it does not.
    pub problem: Option<String>,
}

pub struct Repairer {
    api: Api<MutatingWebhookConfiguration>,
    name: String,
    certificate: Option<Certificate>,
    /// The private key that the secret route follows from, if there is to be one.
    key_file: Option<PathBuf>,
    state: watch::Sender<Reachability>,
    unreadable_since: Option<Instant>,
}

impl Repairer {
    /// Returns once the API server can reach this replica, and keeps it so from then on.
    pub async fn start(client: &Client, args: &Args) -> watch::Receiver<Reachability> {
        let (state, reachability) = watch::channel(Reachability::default());
        let Some(name) = args.self_signed.as_ref().or(args.secret_route.as_ref()).cloned() else { return reachability };
        let mut repairer = Self {
            api: Api::all(client.clone()),
            name,
            certificate: args.self_signed.as_ref().map(|_| Certificate::new(client, args)),
            key_file: args.secret_route.as_ref().map(|_| args.key_file.clone()),
            state,
            unreadable_since: None,
        };
        while !repairer.round().await {
            tokio::time::sleep(INTERVAL).await;
        }
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                repairer.round().await;
            }
        });
        reachability
    }

    /// Returns whether all is well.
    async fn round(&mut self) -> bool {
        let read = briefly(self.api.get(&self.name)).await;
        self.unreadable_since = read.is_err().then(|| self.unreadable_since.unwrap_or_else(Instant::now));
        let result = match read {
            Ok(registration) => self.mend(registration).await,
            Err(failure) => Err(failure.into()),
        };
        let Err(error) = result else {
            self.state.send_modify(|state| state.problem = None);
            return true;
        };
        let problem = format!("cannot keep the registration: {error:#}");
        tracing::warn!(problem);
        // An API server that is away, or has just started, shows nothing of the registration. A conflict is another replica.
        let passes = matches!(error.downcast_ref(), Some(Failure::Transient(_) | Failure::Refused { code: 409, .. }))
            || self.unreadable_since.is_some_and(|since| since.elapsed() < LASTING);
        if !passes {
            self.state.send_modify(|state| state.problem = Some(problem));
        }
        false
    }

    async fn mend(&mut self, mut registration: MutatingWebhookConfiguration) -> Result<()> {
        if let Some(certificate) = &mut self.certificate {
            // The certificate in its files is still good without the Secret.
            match certificate.keep(&registration).await {
                Err(error) if certificate.bundle().is_none() => return Err(error),
                Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot keep the Secret"),
                Ok(()) => {}
            }
        }
        let key = self.key_file.as_ref().map(std::fs::read).transpose().context("cannot read the private key")?;
        let route = key.as_deref().map(SecretRoute::new);
        self.state.send_modify(|state| state.secret_route.clone_from(&route));

        let bundle = self.certificate.as_ref().and_then(Certificate::bundle);
        let (mut webhooks, mut patches) = (registration.webhooks.take().unwrap_or_default(), Vec::new());
        for MutatingWebhook { name, client_config, match_conditions, .. } in &mut webhooks {
            // Whoever is called by a URL has a certificate of their own.
            if bundle.is_some() && client_config.service.is_some() && client_config.ca_bundle.as_ref() != bundle {
                client_config.ca_bundle = bundle.cloned();
                patches.push(json!({"name": name, "clientConfig": {"caBundle": bundle}}));
            }
            let condition = route.as_ref().map(SecretRoute::condition);
            if let Some(missing) =
                condition.filter(|wanted| !match_conditions.iter().flatten().any(|each| each == wanted))
            {
                patches.push(json!({"name": name, "matchConditions": [missing]}));
            }
        }
        // The condition comes first: until the secret route is there too, it skips nothing.
        let params = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
        for patch in patches {
            briefly(self.api.patch(&self.name, &params, &Patch::Strategic(json!({"webhooks": [patch]})))).await?;
        }
        let Some(route) = route else { return Ok(()) };
        self.register_first(&registration, webhooks.iter().map(|webhook| route.webhook(webhook)).collect()).await
    }

    /// The API server calls registrations in the order of their names. With its owner, this one goes at an uninstall.
    async fn register_first(&self, owner: &MutatingWebhookConfiguration, webhooks: Vec<MutatingWebhook>) -> Result<()> {
        let name = format!("{}-secret-route", self.name.strip_suffix("-webhook").unwrap_or(&self.name));
        let (webhooks, owners) = (Some(webhooks), Vec::from_iter(owner.owner_ref(&())));
        let stored = briefly(self.api.get_opt(&name)).await?;
        if stored.is_none_or(|stored| stored.webhooks != webhooks || stored.owner_references() != owners) {
            let metadata =
                ObjectMeta { name: Some(name.clone()), owner_references: Some(owners), ..Default::default() };
            let patch = Patch::Apply(MutatingWebhookConfiguration { metadata, webhooks });
            briefly(self.api.patch(&name, &PatchParams::apply(MANAGER).force(), &patch)).await?;
        }
        Ok(())
    }
}
