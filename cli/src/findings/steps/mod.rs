//! "It is pending" and "nothing answers" each have a dozen causes. These steps follow the way of a packet to a Pod, and
//! the first that is broken is the cause. `vipam explain` prints them all, and `vipam doctor` the broken ones.

mod address;
mod announcer;
mod endpoints;
mod lan;
mod owner;
mod step;

use anyhow::{Result, bail};
use vipam::{Service, Simulator, listed};

pub use self::address::origin;
pub use self::lan::{devices, on_the_lan};
pub use self::step::{Sight, State, Step, Subject};
use crate::common::Common;

pub fn follow(subject: &Subject) -> Vec<Step> {
    around(subject, address::lack(subject).or_else(|| Some(address::account(subject))))
}

/// The first step that is broken.
pub fn cause(subject: &Subject) -> Option<Step> {
    around(subject, address::lack(subject)).into_iter().find(|step| step.state == State::Broken)
}

/// The other steps, with `address` in its place among them.
fn around(subject: &Subject, address: Option<Step>) -> Vec<Step> {
    let endpoints = endpoints::step(subject, announcer::node(subject).as_deref());
    let announcer = announcer::step(subject, endpoints.state == State::Broken);
    [owner::step(subject)].into_iter().chain(address).chain([address::holders(subject), announcer, endpoints]).collect()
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
