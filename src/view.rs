//! The cluster as one request sees it: each lookup is made at most once, and only when it is needed.

use std::cell::OnceCell;
use std::net::IpAddr;

use crate::denial::{Denial, Lookup};
use crate::pools::{Pool, Pools};
use crate::settings::{Options, Scan, Source, read_config_map};
use crate::{Cluster, Inventory, IpAddresses, Labels, Service, ServiceQuery, Settings};

type Lazy<T> = OnceCell<Result<T, Denial>>;

fn force<T>(cell: &Lazy<T>, make: impl FnOnce() -> Result<T, Denial>) -> Result<&T, Denial> {
    cell.get_or_init(make).as_ref().map_err(Denial::clone)
}

pub(crate) struct View<'a> {
    pub settings: &'a Settings,
    cluster: &'a dyn Cluster,
    /// The namespace of the request; `None` for a look at the whole cluster.
    requester: Option<&'a str>,
    live_pools: Lazy<Pools>,
    services: Lazy<&'a Inventory>,
    ip_addresses: Lazy<&'a IpAddresses>,
    namespace_labels: Lazy<Labels>,
}

impl<'a> View<'a> {
    pub fn new(settings: &'a Settings, cluster: &'a dyn Cluster, requester: Option<&'a str>) -> Self {
        Self {
            settings,
            cluster,
            requester,
            live_pools: OnceCell::new(),
            services: OnceCell::new(),
            ip_addresses: OnceCell::new(),
            namespace_labels: OnceCell::new(),
        }
    }

    pub fn options(&self) -> &'a Options {
        &self.settings.options
    }

    pub fn pools(&self) -> Result<&Pools, Denial> {
        let Source::ConfigMap { namespace, name } = &self.settings.source else {
            return self.settings.pools().map_err(|mistakes| Denial::InvalidSettings(mistakes.clone()));
        };
        force(&self.live_pools, || {
            let config_map = format!("{namespace}/{name}");
            let data = self.cluster.config_map(namespace, name).map_err(Lookup::ConfigMap.failed())?;
            let pools = read_config_map(data.ok_or_else(|| Denial::NoConfigMap(config_map.clone()))?);
            match pools.kube_vip.as_ref().and_then(|rules| rules.mistakes_for(self.requester)) {
                Some(mistakes) => Err(Denial::InvalidConfigMap { config_map, mistakes }),
                None => Ok(pools),
            }
        })
    }

    pub fn services(&self) -> Result<&'a Inventory, Denial> {
        let query = ServiceQuery { exposed_only: self.requester.is_some() && self.options().scan == Scan::Exposed };
        let list = || self.cluster.services(&query).map_err(Lookup::Services.failed());
        force(&self.services, list).copied()
    }

    /// `None` unless `checkIPAddresses` is set.
    pub fn ip_addresses(&self) -> Result<Option<&'a IpAddresses>, Denial> {
        let list = || self.cluster.ip_addresses().map_err(Lookup::IpAddresses.failed());
        self.options().check_ip_addresses.then(|| force(&self.ip_addresses, list).copied()).transpose()
    }

    /// The ClusterIP of `default/kubernetes`.
    pub fn api_address(&self) -> Result<Option<IpAddr>, Denial> {
        let service = self.cluster.api_service().map_err(Lookup::Services.failed())?;
        Ok(service.and_then(|service| service.cluster_ips.first().copied()))
    }

    /// Whether `service`, the subject of this request, is in the scope of `pool`.
    pub fn may_use(&self, service: &Service, pool: &Pool) -> Result<bool, Denial> {
        let (namespace, scope) = (&service.key.namespace, &pool.scope);
        if let Some(rules) = &self.pools()?.kube_vip {
            return Ok(rules.pool_for(namespace) == Some(&pool.name));
        }
        if scope.service_selector.as_ref().is_some_and(|selector| !selector.matches(&service.labels)) {
            return Ok(false);
        }
        if !scope.limits_namespaces() || scope.namespaces.contains(namespace) {
            return Ok(true);
        }
        let Some(selector) = &scope.namespace_selector else { return Ok(false) };
        let labels = force(&self.namespace_labels, || {
            let found = self.cluster.namespace_labels(namespace).map_err(Lookup::Namespace.failed())?;
            // A Namespace that is yet to be created will have this label at least.
            Ok(found.unwrap_or_else(|| Labels::from([("kubernetes.io/metadata.name".into(), namespace.clone())])))
        })?;
        Ok(selector.matches(labels))
    }
}
