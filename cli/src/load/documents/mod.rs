//! Kubernetes objects and Helm values, and what they say about kube-vip and other allocators. Nothing here does I/O.

mod document;
pub mod helm;
pub mod kube_vip;
pub mod kubewarden;
mod packed;
mod parse;
pub mod pools;
pub mod provider;
pub mod workloads;

pub use self::document::{
    Conditions, Document, Scalar, is_true, items, metadata, normalised, parse_service, read, regex, split, strings,
    text,
};
pub use self::packed::Packed;
pub use self::parse::parse;
