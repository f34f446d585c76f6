//! Reads a ServiceCIDR.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::model::{Band, ServiceCidr};

impl ServiceCidr {
    /// Reads a ServiceCIDR as the API server writes it.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
            spec: Spec,
            #[serde(default)]
            status: Status,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            deletion_timestamp: Option<IgnoredAny>,
        }
        #[derive(Deserialize)]
        struct Spec {
            cidrs: Vec<String>,
        }
        #[derive(Deserialize, Default)]
        struct Status {
            conditions: Option<Vec<Condition>>,
        }
        #[derive(Deserialize)]
        struct Condition {
            r#type: String,
            status: String,
        }

        let Object { metadata, spec, status } = serde_json::from_str(json)?;
        let is_unready =
            status.conditions.iter().flatten().any(|each| each.r#type == "Ready" && each.status == "False");
        if is_unready || metadata.deletion_timestamp.is_some() {
            // The API server gives no further address from it.
            return Ok(Self { bands: Vec::new() });
        }
        let band = |cidr: &String| cidr.parse().map(Band::of).map_err(serde::de::Error::custom);
        Ok(Self { bands: spec.cidrs.iter().map(band).collect::<serde_json::Result<_>>()? })
    }
}
