//! The kinds of request, and what can become of each field in one.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::model::{Family, FamilyPolicy};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// A manifest that a person wrote, for a Service that was not served before.
    Create,
    /// The same with what vipam wrote on it elsewhere: a backup or a copy.
    Restore,
    /// An update that starts from the stored Service, as a patch or an apply does.
    Edit,
    /// An update that is the manifest and nothing else, as `kubectl replace` sends it.
    Replace,
    /// An update from an export of some other state of the Service.
    Export,
}

/// What became of a field that both the user and vipam may write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Field<T> {
    Absent,
    /// The user gives it a new value.
    Set(T),
    /// The user's manifest has the value that the Service has.
    Kept(T),
    /// The request has a value of vipam's, which asks for nothing.
    Carried(T),
    /// The request has what vipam wrote on the Service that it was exported from.
    Exported(T),
    /// The request lacks the stored value.
    Dropped,
}

impl<T> Field<T> {
    pub fn users(&self) -> Option<&T> {
        if let Self::Set(value) | Self::Kept(value) = self { Some(value) } else { None }
    }

    pub fn ours(&self) -> Option<&T> {
        if let Self::Carried(value) | Self::Exported(value) = self { Some(value) } else { None }
    }
}

/// What became of `spec.externalIPs`. Each entry there has an author of its own.
#[derive(Debug)]
pub(crate) struct ExternalIps {
    /// The entries that are the user's.
    pub users: BTreeSet<IpAddr>,
    /// Those of them that the stored Service lacks.
    pub new: BTreeSet<IpAddr>,
    /// Whether the user has added or removed any.
    pub is_edited: bool,
}

impl ExternalIps {
    pub fn kept(&self) -> impl Iterator<Item = IpAddr> {
        self.users.difference(&self.new).copied()
    }
}

/// What became of `ipFamilyPolicy` and `ipFamilies`. A mutating webhook sees them only if the client sent them.
pub(crate) struct Families {
    pub policy: FamilyPolicy,
    pub policy_before: Option<FamilyPolicy>,
    /// `None` if neither the request nor the stored Service shows it.
    pub primary: Option<Family>,
}

/// What became of `externalTrafficPolicy`. A new Service comes from Cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Traffic {
    Cluster,
    ToLocal,
    Local,
    BackToCluster,
}

/// How an item came into the annotation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    /// The user wrote it there.
    Typed,
    /// vipam copied it from another field or the status, or put it back.
    Copied,
    /// vipam chose it.
    Assigned,
}
