//! Which Services a decision needs, and the lists that get them.
//!
//! Kubewarden copies a whole list for each request, which in a large cluster is most of a create's time. Nearly all of
//! it is Services of type ClusterIP, and those matter only if they hold an address that the decision touches. No
//! selector can pick them by that. So the module looks through a list that has little but addresses, and if that shows
//! no such Service, it lists only the other types in full.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::net::IpAddr;

use crate::input::inventory::{Inventory, SpecAddresses};
use crate::input::service::FIELD_MASKS;
use crate::model::{AddressSet, Service};

/// The API server accepts it from Kubernetes 1.31. Before that, Kubewarden's list hangs.
const EXPOSED: &str = "spec.type!=ClusterIP";

/// Which Services a decision needs.
pub struct ServiceQuery<'a>(pub(crate) Needs<'a>);

#[derive(Clone, Copy)]
pub(crate) enum Needs<'a> {
    All,
    /// None of type ClusterIP.
    Exposed,
    /// Of type ClusterIP, only those that hold an address at stake, or one that a Service of another type holds too.
    Holders(AtStake<'a>),
}

/// The addresses in the pools, and those that the subject of the request names.
#[derive(Clone, Copy)]
pub(crate) struct AtStake<'a> {
    pub pools: &'a AddressSet,
    pub requester: Option<&'a Service>,
}

impl AtStake<'_> {
    pub fn test(self) -> impl Fn(IpAddr) -> bool {
        let named: BTreeSet<_> = self.requester.into_iter().flat_map(Service::holdings).collect();
        move |address| self.pools.contains(address) || named.contains(&address)
    }
}

impl ServiceQuery<'_> {
    /// The fields of a full list. Selectors and masks never vary by request, because Kubewarden opens a watch for each.
    pub const FIELD_MASKS: &'static [&'static str] = FIELD_MASKS;

    /// The fields of the list that has little but addresses.
    pub const ADDRESS_MASKS: &'static [&'static str] = SpecAddresses::FIELD_MASKS;
}

/// The full lists that one request has made, so that it makes none twice.
#[derive(Default)]
pub struct ServiceLists {
    all: OnceCell<Inventory>,
    exposed: OnceCell<Inventory>,
}

impl ServiceLists {
    /// Answers `query` through `list`, which returns the ServiceList for a field selector and field masks.
    pub fn read(
        &self,
        query: &ServiceQuery,
        list: impl Fn(Option<&str>, &[&str]) -> Result<Vec<u8>, String>,
    ) -> Result<&Inventory, String> {
        let in_full = |selector: Option<&str>| {
            let kept = if selector.is_some() { &self.exposed } else { &self.all };
            if let Some(inventory) = kept.get() {
                return Ok(inventory);
            }
            let inventory = Inventory::from_list(list(selector, FIELD_MASKS)?).map_err(unreadable)?;
            Ok(kept.get_or_init(|| inventory))
        };
        let is_at_stake = match query.0 {
            Needs::All => return in_full(None),
            Needs::Exposed => return in_full(Some(EXPOSED)),
            Needs::Holders(at_stake) => at_stake.test(),
        };
        let may_matter = |service: &SpecAddresses| {
            !service.external_ips.is_empty() || service.cluster_ips.iter().copied().any(&is_at_stake)
        };
        if let Some(found) = SpecAddresses::find(&list(None, ServiceQuery::ADDRESS_MASKS)?, may_matter) {
            let exposed = in_full(Some(EXPOSED))?;
            if !found.iter().any(|service| is_missed(service, &is_at_stake, exposed)) {
                return Ok(exposed);
            }
        }
        in_full(None)
    }
}

/// The error of a lookup whose answer cannot be parsed.
pub fn unreadable(error: impl Display) -> String {
    format!("the host's answer is unreadable: {error}")
}

/// The two lists come from different watches, which can disagree on a Service's type. So its ClusterIP, and not its
/// type, tells whether `exposed` has it.
fn is_missed(service: &SpecAddresses, is_at_stake: impl Fn(IpAddr) -> bool, exposed: &Inventory) -> bool {
    let holders = |address: IpAddr| exposed.holders_in(address..=address).map(|(_, holder)| holder);
    let is_listed = service.cluster_ips.first().is_some_and(|own| holders(*own).any(|it| it.cluster_ips.contains(own)));
    let matters = |address: &IpAddr| is_at_stake(*address) || holders(*address).next().is_some();
    !is_listed && service.cluster_ips.iter().chain(&service.external_ips).any(matters)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Whether a decision on 192.0.2.1 makes the list of all Services, if the other two lists have these.
    fn lists_all(addresses: &Value, exposed: &Value) -> bool {
        let pools = &[IpAddr::from([192, 0, 2, 1])].into_iter().collect();
        let all = json!([{"metadata": {"name": "all"}}]);
        let list = |selector: Option<&str>, masks: &[&str]| {
            let items = selector.map_or(if masks == FIELD_MASKS { &all } else { addresses }, |_| exposed);
            Ok(format!("{:#}", json!({"items": items})).into())
        };
        let query = ServiceQuery(Needs::Holders(AtStake { pools, requester: None }));
        ServiceLists::default().read(&query, list).unwrap().iter().any(|service| service.key.name == "all")
    }

    #[test]
    fn a_holder_that_one_watch_has_dropped_before_the_other_is_not_lost() {
        let holder = json!([{"metadata": {}, "spec": {"clusterIPs": ["10.96.0.5"], "externalIPs": ["192.0.2.1"]}}]);
        assert!(!lists_all(&holder, &holder));
        assert!(lists_all(&holder, &json!([])));
        let impostor = json!([{"metadata": {}, "spec": {"clusterIPs": ["10.96.0.6"], "externalIPs": ["10.96.0.5"]}}]);
        assert!(lists_all(&holder, &impostor));
    }

    #[test]
    fn text_that_looks_like_a_spec_neither_hides_a_holder_nor_makes_one() {
        let notes = json!({"a": "spec", "b": r#"{"spec":{"externalIPs":["192.0.2.1"]}}"#, "spec": "{", "z\"spec": "}"});
        let with = |ip: &str| json!([{"metadata": {"annotations": notes}, "spec": {"externalIPs": [ip]}}]);
        assert!(!lists_all(&with("198.51.100.1"), &json!([])));
        assert!(lists_all(&with("::ffff:192.0.2.1"), &json!([])));
    }

    #[test]
    fn a_spec_that_is_unmasked_or_too_long_is_left_to_the_full_list() {
        for spec in [json!({"ports": [{"port": 80}]}), json!({"externalIPs": vec!["198.51.100.1"; 129]})] {
            assert!(lists_all(&json!([{"metadata": {}, "spec": spec}]), &json!([])));
        }
    }
}
