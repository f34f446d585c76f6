//! Keeps two Services that are admitted at the same instant off one address.
//!
//! Say Helm creates `web` and `mail` together. The API server asks the policy about each, and stores neither until it
//! has the answer. So both requests see the same list of Services, in which 192.0.2.10 is free, and both could take it.
//! A program would use a lock here, but a Kubewarden policy cannot write anything, and its list comes from a watch that
//! is a little behind. Three defences take the lock's place:
//!
//! 1. [`order`] makes it unlikely that the two want the same address. Each picks by a hash of its own name.
//! 2. [`guard`] has the API server refuse the second if they do. The API server hands out each ClusterIP and nodePort
//!    only once, so vipam derives both from the address.
//! 3. [`recheck`] catches the creates that a guard cannot, such as two with different sharing keys. It is a second call
//!    of the module, as a validating policy, in which a create waits for those before it and is checked against them.
//!
//! With Kubewarden's default rights there is no recheck, and `guard/alone.rs` has the guards make up for most of that.
//!
//! An update passes only the first two, and has no guard unless it gets a new nodePort. If two updates still end on one
//! address, `vipam reconcile --watch` moves the later. vipam's own webhook can write, and so has requests take turns.

pub(super) mod discovered;
pub(super) mod guard;
mod hash;
pub(super) mod order;
pub(super) mod recheck;
