//! What several stages need: the request with its view of the cluster, and the values that pass from one stage to the next.

pub(crate) mod allocated;
pub(crate) mod context;
pub(crate) mod decision;
pub(crate) mod families;
pub(crate) mod free_addresses;
pub(crate) mod lists;
pub(crate) mod named_pool;
pub(crate) mod outcome;
