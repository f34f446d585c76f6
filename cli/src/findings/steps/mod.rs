//! "It is pending" and "nothing answers" each have a dozen causes. These steps follow the way of a packet to a Pod, and
//! the first that is broken is the cause. `vipam explain` prints them all, and `vipam doctor` the broken ones.

mod address;
mod announcer;
mod endpoints;
mod lan;
mod owner;
mod step;

use anyhow::{Result, bail};
use serde::Deserialize;
use vipam::{Service, Simulator, listed};

pub use self::address::origin;
pub use self::lan::{devices, on_the_lan};
use self::step::Subject;
pub use self::step::{Sight, State, Step};
use crate::common::Common;
use crate::load::traffic::Traffic;

pub fn follow(service: &Service, simulator: &Simulator, traffic: &Traffic, sight: &Sight) -> Vec<Step> {
    let object = Deserialize::deserialize(simulator.object(service.key())).unwrap_or_default();
    let subject = &Subject { service, object, simulator, traffic, sight };
    let node = announcer::node(subject);
    let endpoints = endpoints::step(subject, node.as_deref());
    let announcer = announcer::step(subject, endpoints.state == State::Broken);
    vec![owner::step(subject), address::step(subject), address::holders(subject), announcer, endpoints]
}

/// `name` is `namespace/name`, or a name that only one Service has.
pub fn find_service<'a>(name: &str, simulator: &'a Simulator, common: &Common) -> Result<&'a Service> {
    let is_meant = |service: &&Service| match name.split_once('/') {
        Some((namespace, name)) => service.key().namespace == namespace && service.key().name == name,
        None => service.key().name == name && common.selects(service.key()),
    };
    match simulator.services().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => bail!("{name:?} is neither an address nor the name of a Service"),
        ref all => bail!("{name:?} may be {}; add the namespace", listed(all.iter().map(|service| service.key()))),
    }
}
