//! Reads YAML and JSON as people save them.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_saphyr::{DuplicateKeyPolicy, UserMessageFormatter};

use super::packed::{Node, Packed};

/// How much aliases may add to a file, in parser events. Real anchors add thousands; a bomb adds billions.
const MAX_ALIAS_EVENTS: usize = 250_000;

pub struct Parsed {
    pub documents: Vec<Packed>,
    /// The first key that a map has twice. Its last value counts, as it does for Helm and kubectl.
    pub repeated_key: Option<String>,
}

/// Skips empty documents and unwraps Lists.
pub fn parse(origin: &str, bytes: &[u8]) -> Result<Parsed> {
    let (nodes, repeated_key) = decode(bytes).and_then(|text| nodes(&text)).with_context(|| origin.to_owned())?;
    let origin = Arc::from(origin);
    let documents = nodes.into_iter().flat_map(Node::into_objects).map(|json| Packed::new(&origin, json)).collect();
    Ok(Parsed { documents, repeated_key })
}

/// UTF-8, or what a byte order mark says: PowerShell's `>` writes UTF-16.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, is_broken) = encoding_rs::UTF_8.decode(bytes);
    if is_broken {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        bail!("line {line} is not {}; save the file as UTF-8", encoding.name());
    }
    Ok(text)
}

fn nodes(text: &str) -> Result<(Vec<Node>, Option<String>)> {
    // Much faster for a large export, and the only way to read several objects in a row as `jq` prints them.
    if text.trim_start().starts_with(['{', '['])
        && let Ok(nodes) = serde_json::Deserializer::from_str(text).into_iter().collect()
    {
        return Ok((nodes, None));
    }
    let (nodes, repeated_key) = match yaml(text, DuplicateKeyPolicy::Error) {
        // Its default wording advises a change to the parser's options.
        Err(error @ serde_saphyr::Error::DuplicateMappingKey { .. }) => {
            (yaml(text, DuplicateKeyPolicy::LastWins), Some(error.render_with_formatter(&UserMessageFormatter)))
        }
        nodes => (nodes, None),
    };
    // A copy from a web page brings these along, and no editor shows them.
    let explained = |error| match text.lines().position(|line| line.contains('\u{a0}')) {
        Some(index) => anyhow!("{error}; line {} has a no-break space, which is no space in YAML", index + 1),
        None => anyhow!("{error}"),
    };
    Ok((nodes.map_err(explained)?, repeated_key))
}

fn yaml(text: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Vec<Node>, serde_saphyr::Error> {
    // Without aliases, a file cannot have more events or scalar bytes than a small multiple of its size.
    let (events, bytes) = (text.len() * 3 + MAX_ALIAS_EVENTS, text.len() * 2 + (16 << 20));
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: duplicate_keys,
        budget: serde_saphyr::budget! {
            max_events: events,
            max_nodes: events,
            max_documents: events,
            max_total_scalar_bytes: bytes,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIAS_EVENTS },
    };
    serde_saphyr::from_str_multiple_with_options(text, options)
}
