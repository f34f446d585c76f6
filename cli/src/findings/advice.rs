//! Some addresses would change in a rebuild. `plan` and `doctor` both say so, and point to `vipam lock`.

use std::fmt::Display;
use std::net::IpAddr;

use vipam::listed;

/// `pins` are addresses, each with whoever asks for it.
pub fn exposed_pins<'a>(pins: impl IntoIterator<Item = (&'a IpAddr, impl Display)>) -> String {
    format!(
        "pinned inside a pool, so a Service that is created earlier can be assigned it: {}; `vipam lock` prevents that",
        listed(pins.into_iter().map(|(address, asker)| format!("{address} of {asker}")))
    )
}

pub fn placed_by_order(services: impl IntoIterator<Item = impl Display>) -> String {
    format!("the address depends on the order of creation for {}; `vipam lock` settles it", listed(services))
}
