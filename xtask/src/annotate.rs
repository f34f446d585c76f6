//! Does what `kwctl annotate` does, so that building the module needs no kwctl.

use anyhow::{Context, Result};
use wasm_encoder::{CustomSection, Section};

/// The module with the section that policy-server refuses to load it without.
pub fn annotated(path: &str) -> Result<Vec<u8>> {
    let mut metadata = crate::read_yaml("metadata.yml")?;
    metadata["protocolVersion"] = "v1".into();
    metadata["annotations"]["io.kubewarden.policy.usage"] = crate::usage()?.into();

    let mut module = std::fs::read(path).with_context(|| format!("cannot read {path}"))?;
    CustomSection { name: "io.kubewarden.metadata".into(), data: serde_json::to_vec(&metadata)?.into() }
        .append_to(&mut module);
    Ok(module)
}
