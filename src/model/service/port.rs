//! Ports and nodePorts.

use std::fmt::{self, Display, Formatter};

use serde::Deserialize;

/// A port number with its protocol, shown as `53/UDP`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Port {
    #[serde(rename = "port")]
    pub(crate) number: i32,
    #[serde(default)]
    pub(crate) protocol: Protocol,
}

impl Port {
    /// Its number, if its protocol is TCP.
    pub fn tcp_number(self) -> Option<u16> {
        self.number.try_into().ok().filter(|_| self.protocol == Protocol::Tcp)
    }
}

impl Display for Port {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.protocol.name())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Protocol {
    Udp,
    Sctp,
    /// The API server refuses an unknown protocol after admission, with a better message than ours.
    #[default]
    #[serde(other)]
    Tcp,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
            Self::Sctp => "SCTP",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ServicePort {
    pub name: String,
    pub port: Port,
    pub node_port: Option<i32>,
}

/// The API server's `--service-node-port-range`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PortRange {
    pub first: i32,
    pub last: i32,
}
