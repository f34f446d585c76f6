//! The cluster as one request sees it: each lookup is made at most once, and only when it is needed.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::rc::Rc;

use super::lookups::Cluster;
use super::query::{AtStake, Needs, ServiceQuery};
use crate::input::inventory::{Inventory, Services};
use crate::input::ip_address::IpAddresses;
use crate::input::settings::{Options, Scan, Settings, Source, read_config_map};
use crate::model::address::{Item, MAX_PER_SERVICE};
use crate::model::reply::{Denial, Lookup, is_lasting};
use crate::model::settings::{Quota, Tenant};
use crate::model::{Conventions, Labels, Memory, Pool, Pools, Service, ServiceCidr, ServiceKey};

type Lazy<T, E = Denial> = OnceCell<Result<T, E>>;

fn force<T, E: Clone>(cell: &Lazy<T, E>, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
    cell.get_or_init(make).as_ref().map_err(E::clone)
}

/// Whom a ClusterIP is allocated to.
#[derive(Clone)]
pub(crate) enum Occupant {
    Stored(Rc<Service>),
    /// A Service that does not exist, or not yet.
    Unstored(ServiceKey),
    NotAService,
}

/// A place for each answer. A decision makes at most one query for all Services, and one for fewer.
#[derive(Default)]
struct PerQuery<T> {
    all: T,
    fewer: T,
}

impl<T> PerQuery<T> {
    fn of(&self, query: &ServiceQuery) -> &T {
        if matches!(query.0, Needs::All) { &self.all } else { &self.fewer }
    }
}

/// The lists that the cluster lends. They are kept behind a trait, since a cell of references in [`View`] would stop it
/// from being lent for less than its whole life.
trait Lists {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, Denial>;
    fn ip_addresses(&self) -> Result<&IpAddresses, Denial>;
}

struct Borrowed<'a> {
    cluster: &'a dyn Cluster,
    services: PerQuery<Lazy<&'a Inventory>>,
    ip_addresses: Lazy<&'a IpAddresses>,
}

impl Lists for Borrowed<'_> {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, Denial> {
        force(self.services.of(query), || self.cluster.services(query).map_err(Lookup::Services.failed())).copied()
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, Denial> {
        force(&self.ip_addresses, || self.cluster.ip_addresses().map_err(Lookup::IpAddresses.failed())).copied()
    }
}

pub(crate) struct View<'a> {
    pub settings: &'a Settings,
    /// For reads that must be made anew each time.
    pub cluster: &'a dyn Cluster,
    /// The subject of the request; `None` for a look at the whole cluster.
    requester: Option<&'a Service>,
    /// `None` if it depends on the cluster.
    needs: Option<Needs<'static>>,
    /// Pools that the caller has read already.
    known_pools: Option<&'a Pools>,
    live_pools: Lazy<Pools>,
    memory: OnceCell<Memory>,
    lists: Box<dyn Lists + 'a>,
    /// What the crowded Services hold of the addresses at stake.
    thinned: PerQuery<Lazy<Inventory>>,
    api_address: Lazy<Option<IpAddr>>,
    namespace_labels: RefCell<BTreeMap<String, Result<Labels, Denial>>>,
    service_cidr: Lazy<Option<ServiceCidr>, String>,
    occupants: RefCell<BTreeMap<IpAddr, Result<Option<Occupant>, String>>>,
}

impl<'a> View<'a> {
    pub fn new(settings: &'a Settings, cluster: &'a dyn Cluster, requester: Option<&'a Service>) -> Self {
        Self {
            settings,
            cluster,
            requester,
            needs: match settings.options.scan {
                Scan::Auto => None,
                Scan::All => Some(Needs::All),
                Scan::Exposed => Some(Needs::Exposed),
            },
            known_pools: None,
            live_pools: OnceCell::new(),
            memory: OnceCell::new(),
            lists: Box::new(Borrowed { cluster, services: PerQuery::default(), ip_addresses: OnceCell::new() }),
            thinned: PerQuery::default(),
            api_address: OnceCell::new(),
            namespace_labels: RefCell::default(),
            service_cidr: OnceCell::new(),
            occupants: RefCell::default(),
        }
    }

    pub fn with_pools(self, pools: &'a Pools) -> Self {
        Self { known_pools: Some(pools), ..self }
    }

    /// The same cluster, by another list of Services than the settings ask for.
    pub fn listing(&self, needs: Needs<'static>) -> View<'_> {
        View {
            needs: Some(needs),
            known_pools: self.pools().ok(),
            ..View::new(self.settings, self.cluster, self.requester)
        }
    }

    pub fn options(&self) -> &'a Options {
        &self.settings.options
    }

    pub fn pools(&self) -> Result<&Pools, Denial> {
        if let Some(pools) = self.known_pools {
            return Ok(pools);
        }
        let Source::ConfigMap { namespace, name } = &self.settings.source else {
            return self.settings.pools().map_err(|mistakes| Denial::InvalidSettings(mistakes.clone()));
        };
        force(&self.live_pools, || {
            let config_map = format!("{namespace}/{name}");
            let data = self.cluster.config_map(namespace, name).map_err(Lookup::ConfigMap.failed())?;
            let pools = read_config_map(data.ok_or_else(|| Denial::NoConfigMap(config_map.clone()))?);
            let namespace = self.requester.map(|service| service.key.namespace.as_str());
            match pools.kube_vip.as_ref().and_then(|rules| rules.mistakes_for(namespace)) {
                Some(mistakes) => Err(Denial::InvalidConfigMap { config_map, mistakes }),
                None => Ok(pools.with(self.settings.top_level().map_err(Denial::InvalidSettings)?)),
            }
        })
    }

    /// One that cannot be read is empty: it only steers the choice among free addresses.
    pub fn memory(&self) -> &Memory {
        self.memory.get_or_init(|| {
            let data =
                self.settings.memory().and_then(|(namespace, name)| self.cluster.config_map(namespace, name).ok()?);
            Memory::from_data(&data.unwrap_or_default())
        })
    }

    fn at_stake(&self) -> Result<AtStake<'_>, Denial> {
        Ok(AtStake { pools: &self.pools()?.union, requester: self.requester })
    }

    /// The Services that can hold an address that the request touches.
    pub fn services(&self) -> Result<Services<'_>, Denial> {
        // The guard reads the ServiceCIDR anyway, and a cluster that has one can select Services by their type.
        let can_select = || self.settings.guards_cluster_ips() && matches!(self.service_cidr(), Ok(Some(_)));
        if self.needs.is_none()
            && can_select()
            && let Ok(at_stake) = self.at_stake()
        {
            return self.list(Needs::Holders(at_stake));
        }
        self.every_service()
    }

    /// With the other Services of type ClusterIP too, unless `scan` is `exposed`.
    pub fn every_service(&self) -> Result<Services<'_>, Denial> {
        self.list(self.needs.unwrap_or(Needs::All))
    }

    fn list(&self, needs: Needs) -> Result<Services<'_>, Denial> {
        let query = &ServiceQuery(needs);
        let listed = self.lists.services(query)?;
        let thin_out = || {
            if !listed.has_crowded() {
                return Ok(Inventory::default());
            }
            let thinned = listed.thin_out(self.requester.map(Service::key), self.at_stake()?.test());
            thinned.map_err(Lookup::Services.failed())
        };
        Ok(Services(vec![listed, force(self.thinned.of(query), thin_out)?]))
    }

    /// `None` unless `checkIPAddresses` is set.
    pub fn ip_addresses(&self) -> Result<Option<&IpAddresses>, Denial> {
        if self.options().check_ip_addresses { self.lists.ip_addresses().map(Some) } else { Ok(None) }
    }

    /// The ClusterIP of `default/kubernetes`.
    pub fn api_address(&self) -> Result<Option<IpAddr>, Denial> {
        let get = || {
            let service = self.cluster.api_service().map_err(Lookup::Services.failed())?;
            Ok(service.and_then(|service| service.cluster_ips.first().copied()))
        };
        force(&self.api_address, get).copied()
    }

    pub fn service_cidr(&self) -> Result<Option<&ServiceCidr>, String> {
        force(&self.service_cidr, || self.cluster.service_cidr()).map(Option::as_ref)
    }

    /// Why the ServiceCIDR, or an IPAddress that has been asked for, can never be read by this policy.
    pub fn why_cluster_ips_are_unreadable(&self) -> Option<String> {
        let of_ip_addresses = || self.occupants.borrow().values().find_map(|read| read.clone().err());
        self.service_cidr().err().or_else(of_ip_addresses).filter(|cause| is_lasting(cause))
    }

    /// Who has `cluster_ip` now, read past every cache. `None` if it is free.
    pub fn occupant(&self, cluster_ip: IpAddr) -> Result<Option<Occupant>, String> {
        let read = || {
            let Some(object) = self.cluster.current_ip_address(cluster_ip)? else { return Ok(None) };
            let Some(key) = object.service else { return Ok(Some(Occupant::NotAService)) };
            Ok(Some(match self.cluster.current_service(&key)? {
                Some(service) => Occupant::Stored(service.into()),
                None => Occupant::Unstored(key),
            }))
        };
        self.occupants.borrow_mut().entry(cluster_ip).or_insert_with(read).clone()
    }

    /// The Service of that name, read past every cache. `None` also if it cannot be read.
    pub fn current_service(&self, key: &ServiceKey) -> Option<Service> {
        self.cluster.current_service(key).ok()?
    }

    /// Whether `service`, the subject of this request, is in the scope of `pool`.
    pub fn may_use(&self, service: &Service, pool: &Pool) -> Result<bool, Denial> {
        let namespace = &service.key.namespace;
        let scope = &pool.scope;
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
        self.with_labels_of(namespace, |labels| selector.matches(labels))
    }

    pub fn tenant_of<'s>(&self, service: &'s Service, quota: &Quota) -> Result<Tenant<'s>, Denial> {
        let team_by = |key: &String| self.with_labels_of(&service.key.namespace, |labels| labels.get(key).cloned());
        Ok(quota.tenant_of(service, quota.per_namespace_label.as_ref().map_or(Ok(None), team_by)?))
    }

    fn with_labels_of<T>(&self, namespace: &str, read: impl FnOnce(&Labels) -> T) -> Result<T, Denial> {
        let get = || {
            let found = self.cluster.namespace_labels(namespace).map_err(Lookup::Namespace.failed())?;
            // A Namespace that is yet to be created will have this label at least.
            Ok(found.unwrap_or_else(|| [("kubernetes.io/metadata.name".into(), namespace.into())].into()))
        };
        let mut known = self.namespace_labels.borrow_mut();
        known.entry(namespace.into()).or_insert_with(get).as_ref().map(read).map_err(Denial::clone)
    }
}

impl Conventions for View<'_> {
    fn writes_external_ips(&self) -> bool {
        self.options().write_external_ips
    }

    /// Pools that cannot be read give none, so the interface is left to the user.
    fn gives_interface(&self, service: &Service, interface: &str) -> bool {
        let Ok(pools) = self.pools() else { return false };
        let mut addresses = service.items().iter().filter_map(Item::address).take(MAX_PER_SERVICE);
        addresses.any(|address| pools.interfaces_at(address, &service.key.namespace).any(|given| given == interface))
    }
}
