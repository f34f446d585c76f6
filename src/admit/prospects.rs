//! What a manifest leads to before any address is picked, for tools that write or check reservations.

use std::net::IpAddr;

use super::context::Context;
use super::edit::Edit;
use super::named_pool::NamedPool;
use super::{allocate, intent};
use crate::cluster::View;
use crate::input::request::Change;
use crate::model::address::Family;
use crate::model::applied::Traces;

/// What its own fields and the settings say about the addresses of a Service, if it is created.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Prospects {
    /// The addresses that it names, in whichever way.
    pub named: Vec<IpAddr>,
    /// The pool that it names.
    pub pool: Option<String>,
    /// The reserved addresses that it gets where it names none.
    pub reserved: Vec<IpAddr>,
}

impl Prospects {
    pub(crate) fn of(change: &Change, view: &View) -> Self {
        let traces = Traces::default();
        let edit = Edit::of(change, &traces, view);
        let context = &Context::new(change, &edit, view);
        let intent = intent::read(context).unwrap_or_default();
        let pool = NamedPool::of(context).unwrap_or_default();
        let reserved = |family| allocate::reserved(context, pool, |address| Family::of(address) == family);
        Self {
            named: intent.wishes.iter().filter_map(|wish| wish.item.concrete()).chain(intent.external_wishes).collect(),
            pool: pool.map(|named| named.pool.name.clone()),
            reserved: Family::BOTH.into_iter().flat_map(reserved).flatten().map(|(address, _)| address).collect(),
        }
    }
}
