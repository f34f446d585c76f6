//! Parts of a decision, for the simulator. Each runs the stages only as far as its answer.

use std::net::IpAddr;

use super::common::{Context, NamedPool};
use super::edit::Edit;
use super::{allocate, intent};
use crate::cluster::View;
use crate::input::request::Change;
use crate::model::{Family, Traces, Unavailable};

pub(crate) fn ask<T>(change: &Change, traces: &Traces, view: &View, question: impl FnOnce(&Context) -> T) -> T {
    question(&Context::new(change, &Edit::of(change, traces, view), view))
}

/// The addresses that a new Service asks for, in whichever way.
pub(crate) fn requested(context: &Context) -> Vec<IpAddr> {
    let intent = intent::read(context).unwrap_or_default();
    intent.addresses.iter().filter_map(|each| each.item.concrete()).chain(intent.external_ips).collect()
}

/// The addresses that the manifest behind an update names.
pub(crate) fn named(context: &Context) -> Vec<IpAddr> {
    let requested = intent::read(context).unwrap_or_default().addresses;
    requested.iter().filter(|each| each.is_named).filter_map(|each| each.item.address()).collect()
}

/// Whether the Service names a pool, and `address` is not in it.
pub(crate) fn is_outside_named_pool(context: &Context, address: IpAddr) -> bool {
    NamedPool::of(context).unwrap_or_default().is_some_and(|named| !named.pool.contains(address))
}

/// The reserved addresses of `family` that the Service gets if it asks for none.
pub(crate) fn reserved(context: &Context, family: Family) -> Vec<IpAddr> {
    let pool = NamedPool::of(context).unwrap_or_default();
    let found = allocate::reserved(context, pool, |address| Family::of(address) == family);
    found.into_iter().flatten().map(|(address, _)| address).collect()
}

pub(crate) fn pools_before(context: &Context, address: IpAddr) -> Vec<(String, Option<Unavailable>)> {
    let need = allocate::Need { context, family: Family::of(address), own: &[], intent: &Default::default() };
    need.pools_before(address).unwrap_or_default()
}
