//! Throwaway certificates.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::Network;

/// An authority and one certificate from it, good for every loopback server and as a client's.
#[derive(Clone)]
pub struct Pki {
    pub ca: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Pki {
    /// Overwrites any earlier one in `folder`.
    pub fn new(folder: &Path) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "vipam lab authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();

        // Kubewarden's clients expect the second name, wherever the API server is.
        let on_a_node = [Network::IPV4, Network::IPV6].map(|network| [network.node, network.api_service]);
        let names: Vec<_> = [["127.0.0.1", "kubernetes.default.svc"]]
            .iter()
            .chain(&on_a_node)
            .flatten()
            .map(|name| name.to_string())
            .collect();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();

        fs::create_dir_all(folder).unwrap();
        let write = |name: &str, pem: String| {
            fs::write(folder.join(name), pem).unwrap();
            folder.join(name)
        };
        Self {
            ca: write("ca.crt", authority.pem()),
            certificate: write("tls.crt", certificate.pem()),
            key: write("tls.key", key.serialize_pem()),
        }
    }

    pub fn ca_bundle(&self) -> String {
        BASE64_STANDARD.encode(fs::read(&self.ca).unwrap())
    }
}
