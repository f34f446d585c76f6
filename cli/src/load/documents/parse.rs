//! Reads YAML and JSON as people save them.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, bail};
use regex::{Captures, Regex};
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, UserMessageFormatter};

use super::document::regex;
use super::packed::{Node, Packed};

/// How much aliases may add to a file, in parser events. Real anchors add thousands; a bomb adds billions.
const MAX_ALIAS_EVENTS: usize = 250_000;

static EXPONENT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u:\b)[0-9][0-9.]*[eE]\+?[0-9]+(?-u:\b)"));
/// A private-use character, which no manifest has.
const NO_NUMBER: &str = "\u{10fffd}";

pub struct Parsed {
    pub documents: Vec<Packed>,
    /// The first key that a map has twice. Its last value counts, as it does for Helm and kubectl.
    pub repeated_key: Option<String>,
}

/// Skips empty documents and unwraps Lists.
pub fn parse(origin: &str, bytes: &[u8]) -> Result<Parsed> {
    let text = decode(bytes).with_context(|| origin.to_owned())?;
    let (nodes, repeated_key) = nodes(&text).with_context(|| origin.to_owned())?;
    let origin = Arc::from(origin);
    let unmarked = |json: Box<str>| if json.contains(NO_NUMBER) { json.replace(NO_NUMBER, "").into() } else { json };
    let objects = nodes.into_iter().flat_map(Node::into_objects);
    Ok(Parsed { documents: objects.map(|json| Packed::new(&origin, unmarked(json))).collect(), repeated_key })
}

/// To Helm and kubectl, a short hash such as `12e4567` is text, since no number is that large. The parser would make it
/// infinity, unless something follows it.
fn with_hashes_marked(text: &str) -> Cow<'_, str> {
    let is_too_large = |number: &str| number.parse::<f64>().is_ok_and(f64::is_infinite);
    EXPONENT.replace_all(text, |found: &Captures| {
        [&found[0], if is_too_large(&found[0]) { NO_NUMBER } else { "" }].concat()
    })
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
    let text = &with_hashes_marked(text);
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
        emit_comments: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // Helm and kubectl read YAML 1.1.
        legacy_octal_numbers: true,
        allow_numeric_underscores: true,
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
