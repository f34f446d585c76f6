//! Which Services a run may touch, and which addresses it may move.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Result;
use kube::api::ObjectMeta;
use vipam::{Service, ServiceKey, Simulator};

use super::args::Repairs;
use crate::common::Common;
use crate::load::documents::{metadata, parse_service};
use crate::load::repository::Repository;

const FLUX_KUSTOMIZATION: &str = "kustomize.toolkit.fluxcd.io/name";

/// The labels, annotations and field managers that show a Service to be Flux's or Argo CD's.
const SIGNS_OF_A_SYNC: [&str; 7] = [
    FLUX_KUSTOMIZATION,
    "helm.toolkit.fluxcd.io/name",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "kustomize-controller",
    "helm-controller",
    "argocd-controller",
];

pub struct Scope<'a> {
    pub repairs: &'a Repairs,
    pub common: &'a Common,
    manifests: Option<(Repository, BTreeMap<ServiceKey, Service>)>,
}

impl<'a> Scope<'a> {
    pub fn new(repairs: &'a Repairs, common: &'a Common) -> Self {
        Self { repairs, common, manifests: None }
    }

    pub fn with_manifests(self, paths: &[PathBuf]) -> Result<Self> {
        if paths.is_empty() {
            return Ok(self);
        }
        let repository = Repository::read(paths, &[], self.common.namespace.as_deref(), self.common)?;
        anyhow::ensure!(repository.empty.is_empty(), "no manifest was read from {}", repository.empty.join(", "));
        let services = repository.services.iter().map(|each| parse_service(&each.unpack().value));
        let services = services.map(|service| service.map(|service| (service.key().clone(), service)));
        let services = services.collect::<Result<_, _>>()?;
        Ok(Self { manifests: Some((repository, services)), ..self })
    }

    /// Why `service` is not to be moved off `address`. A duplicate is worse than a pin that nobody could see, so one that
    /// `is_duplicate` is moved even then.
    pub fn reason_to_stay(
        &self,
        simulator: &Simulator,
        service: &Service,
        address: IpAddr,
        is_duplicate: bool,
    ) -> Option<&'static str> {
        let metadata = &metadata(&simulator.object(service.key()));
        // Flux and Argo CD send nothing when a manifest comes to name the address that its Service already has.
        let is_named = self.is_named(simulator, service, address, metadata);
        if simulator.is_pinned(service, address) || is_named == Some(true) {
            Some("its manifest names it; change it there")
        } else if !service.was_assigned(address) && !self.repairs.include_unmarked {
            Some("vipam did not assign it; pass --include-unmarked")
        } else if is_named.is_none() && !is_duplicate && is_synced(metadata) {
            Some(
                "Flux or Argo CD applies it, and only its manifest can show whether it is pinned; name the folder with that",
            )
        } else {
            None
        }
    }

    /// `None` if the manifests that were given do not tell.
    fn is_named(&self, simulator: &Simulator, service: &Service, address: IpAddr, meta: &ObjectMeta) -> Option<bool> {
        let (repository, manifests) = self.manifests.as_ref()?;
        if let Some(manifest) = manifests.get(service.key()) {
            return Some(simulator.requested(manifest).contains(&address));
        }
        // A chart or a template makes it, and a pin for that can be under any key.
        let is_mentioned = repository.mentions.contains_key(&address) || repository.pins.contains_key(&address);
        let is_missing = meta.labels.iter().any(|labels| labels.contains_key(FLUX_KUSTOMIZATION))
            && !repository.uncertain.iter().any(|uncertain| uncertain.name() == service.key().name);
        (is_mentioned || !is_missing).then_some(is_mentioned)
    }
}

fn is_synced(metadata: &ObjectMeta) -> bool {
    let keys = metadata.labels.iter().chain(&metadata.annotations).flat_map(|map| map.keys());
    let managers = metadata.managed_fields.iter().flatten().flat_map(|entry| &entry.manager);
    keys.chain(managers).any(|sign| SIGNS_OF_A_SYNC.contains(&sign.as_str()))
}
