//! The things that vipam reasons about, and the rules between them. This layer imports nothing else of ours.

pub(crate) mod address;
pub(crate) mod applied;
pub(crate) mod denial;
pub(crate) mod earmarks;
pub(crate) mod kube_vip;
pub(crate) mod labels;
pub(crate) mod lease;
pub(crate) mod memory;
pub(crate) mod mistakes;
pub(crate) mod name_list;
pub mod names;
pub(crate) mod notes;
pub(crate) mod order;
pub(crate) mod ownership;
pub(crate) mod peer;
pub(crate) mod pools;
pub(crate) mod port;
pub(crate) mod quota;
pub(crate) mod service;
pub(crate) mod service_cidr;
pub(crate) mod sharing;
pub(crate) mod spelling;
pub(crate) mod text;
pub(crate) mod ticket;
pub(crate) mod verdict;
pub(crate) mod warning;
