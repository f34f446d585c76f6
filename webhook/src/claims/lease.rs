//! The Lease whose annotation holds the ledger.

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta, OwnerReference};
use kube::api::PostParams;
use kube::{Api, Client};
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use crate::cluster::{Failure, briefly};

const ANNOTATION: &str = "vipam.io/claims";

#[derive(Serialize, Deserialize)]
struct Content {
    /// The uid of the Lease, which tells a ledger from a backup of one.
    uid: Option<String>,
    ledger: Ledger,
}

/// What a read of the Lease shows.
pub enum Reading {
    /// The ledger is as it was last read or written.
    Unchanged,
    Ledger {
        ledger: Ledger,
        /// The ledger is in another Lease than the last, so whatever went into that one since is lost.
        is_elsewhere: bool,
    },
    /// Either nobody has written a ledger yet, or it was deleted.
    Blank,
    /// Somebody wrote a ledger once, and this is not it.
    Garbled,
}

pub struct SharedLease {
    api: Api<Lease>,
    /// As last read or written.
    metadata: ObjectMeta,
}

impl SharedLease {
    /// Replicas find each other through the ServiceAccount that they have in common: the Lease lies beside it, is
    /// named for it and goes away with it. Any other user gets the one of the chart's default release.
    pub async fn locate(client: &Client) -> Result<Self, Failure> {
        let reviews = Api::<SelfSubjectReview>::all(client.clone());
        let review = briefly(reviews.create(&PostParams::default(), &SelfSubjectReview::default())).await?;
        let user = review.status.and_then(|status| status.user_info).unwrap_or_default();
        let username = user.username.unwrap_or_default();
        let account = username.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        let owner = account.zip(user.uid).map(|((_, name), uid)| OwnerReference {
            api_version: "v1".into(),
            kind: "ServiceAccount".into(),
            name: name.into(),
            uid,
            ..OwnerReference::default()
        });
        let (namespace, name) = account.unwrap_or((client.default_namespace(), "vipam-webhook"));
        let metadata = ObjectMeta {
            namespace: Some(namespace.into()),
            name: Some(format!("{name}-claims")),
            owner_references: owner.map(|owner| vec![owner]),
            ..ObjectMeta::default()
        };
        Ok(Self { api: Api::namespaced(client.clone(), namespace), metadata })
    }

    /// Creates the Lease if it is missing.
    pub async fn read(&mut self) -> Result<Reading, Failure> {
        let lease = match briefly(self.api.get_opt(self.name())).await? {
            Some(lease) => lease,
            None => self.create().await?,
        };
        let before = std::mem::replace(&mut self.metadata, lease.metadata);
        let is_elsewhere = before.uid.is_some() && before.uid != self.metadata.uid;
        if !is_elsewhere && before.resource_version == self.metadata.resource_version {
            return Ok(Reading::Unchanged);
        }
        let text = self.metadata.annotations.as_ref().and_then(|annotations| annotations.get(ANNOTATION));
        Ok(match text.map(|text| serde_json::from_str(text)) {
            None => Reading::Blank,
            Some(Ok(Content { uid, ledger })) if uid == self.metadata.uid => Reading::Ledger { ledger, is_elsewhere },
            Some(_) => Reading::Garbled,
        })
    }

    /// Compare-and-swap: returns false if the Lease has changed since it was last read or written.
    pub async fn swap(&mut self, ledger: &Ledger) -> Result<bool, Failure> {
        let content = Content { uid: self.metadata.uid.clone(), ledger: ledger.clone() };
        let text = serde_json::to_string(&content).map_err(Failure::bad_request)?;
        let mut metadata = self.metadata.clone();
        metadata.annotations.get_or_insert_default().insert(ANNOTATION.into(), text);
        // One empty entry turns off the tracking of fields, which only slows each write.
        metadata.managed_fields = metadata.managed_fields.map(|_| vec![ManagedFieldsEntry::default()]);
        match self.put(metadata).await {
            Ok(written) => self.metadata = written.metadata,
            Err(Failure::Refused { code: 409, .. }) => return Ok(false),
            Err(failure) => return Err(failure),
        }
        Ok(true)
    }

    /// By a PUT, since RBAC can limit that to one name, and a POST it cannot.
    async fn create(&self) -> Result<Lease, Failure> {
        // The Lease may have gone with its owner, and would go again if it named the same one.
        let metadata = Self::locate(&self.api.clone().into_client()).await?.metadata;
        // A PUT without a version is refused as invalid if another replica has created the Lease meanwhile.
        let resource_version = Some("1".into());
        match self.put(ObjectMeta { resource_version, ..metadata }).await {
            Err(Failure::Refused { code: 409, .. }) => briefly(self.api.get(self.name())).await,
            result => result,
        }
    }

    async fn put(&self, metadata: ObjectMeta) -> Result<Lease, Failure> {
        briefly(self.api.replace(self.name(), &PostParams::default(), &Lease { metadata, spec: None })).await
    }

    fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}
