//! Plain values, as people type them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::read::{Reader, Setting};
use crate::model::text::joined;
use crate::model::{Family, PortRange};

/// A scalar as text. YAML turns a bare `123` or `off` into a number or a boolean, whatever was meant.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The non-blank parts of text split by commas or line ends.
pub(super) fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', '\n', '\r']).map(str::trim).filter(|part| !part.is_empty())
}

/// Each option is its spellings, the proper one first, and its meaning.
pub(super) fn read_choice<T: Copy>(value: &Value, reader: &mut Reader, options: &[(&[&str], T)]) -> Option<T> {
    let text = scalar(value).unwrap_or_default();
    let found = options.iter().find(|(words, _)| words.iter().any(|word| word.eq_ignore_ascii_case(&text)));
    found.map(|(_, meaning)| *meaning).or_else(|| {
        reader.expected(format_args!("one of {}", joined(options.iter().map(|(words, _)| words[0]), ", ")), value)
    })
}

/// The proper spellings for editors to offer, and a pattern for all the others.
pub(super) fn choice_schema(options: &[&[&str]]) -> Value {
    let words = || options.iter().flat_map(|words| words.iter());
    let any_case = |word: &&str| -> String {
        word.chars().map(|letter| format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase())).collect()
    };
    let mut proper: Vec<Value> = options.iter().map(|words| json!(words[0])).collect();
    proper.extend(words().filter_map(|word| serde_json::from_str::<Value>(word).ok()));
    let pattern = format!(r"^\s*({})\s*$", joined(words().map(any_case), "|"));
    json!({"anyOf": [{"enum": proper}, {"type": "string", "pattern": pattern}]})
}

/// Declares a choice among words: with its enum, or for one of the model's. Further spellings follow after `|`.
macro_rules! choice {
    (enum $name:ident { $($(#[$meta:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name {
            $($(#[$meta])* $variant,)+
        }

        choice! { impl $name { $($variant = $word $(| $alias)*,)+ } }
    };
    (impl $name:ident { $($variant:ident = $word:literal $(| $alias:literal)*,)+ }) => {
        impl Setting for $name {
            fn read(value: &serde_json::Value, reader: &mut Reader) -> Option<Self> {
                $crate::input::settings::values::read_choice(value, reader, &[$((&[$word $(, $alias)*], Self::$variant)),+])
            }

            fn schema() -> serde_json::Value {
                $crate::input::settings::values::choice_schema(&[$(&[$word $(, $alias)*]),+])
            }
        }
    };
}

pub(crate) use choice;

impl Setting for bool {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        read_choice(value, reader, &[(&["true"], true), (&["false"], false)])
    }

    fn schema() -> Value {
        json!({"anyOf": [{"type": "boolean"}, choice_schema(&[&["true"], &["false"]])["anyOf"][1]]})
    }
}

choice! {
    impl Family { IPv4 = "IPv4", IPv6 = "IPv6", }
}

impl Setting for i64 {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        // Helm passes every number as a float.
        let number = scalar(value).and_then(|text| text.strip_suffix(".0").unwrap_or(&text).parse().ok());
        number.or_else(|| reader.expected("a whole number", value))
    }

    fn schema() -> Value {
        json!({"type": ["integer", "string"], "pattern": r"^\s*[+-]?[0-9]+(\.0)?\s*$"})
    }
}

impl Setting for usize {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        match i64::read(value, reader)? {
            ..0 => reader.expected("0 or more", value),
            number => Some(number.try_into().unwrap_or(Self::MAX)),
        }
    }

    fn schema() -> Value {
        i64::schema()
    }
}

impl Setting for String {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        scalar(value).or_else(|| reader.expected("text", value))
    }

    fn schema() -> Value {
        json!({"type": ["string", "number", "boolean"]})
    }
}

/// Text that is not blank.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Name(pub String);

impl Setting for Name {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        scalar(value).filter(|text| !text.is_empty()).map(Self).or_else(|| reader.expected("a name", value))
    }

    fn schema() -> Value {
        json!({"type": ["string", "number", "boolean"], "minLength": 1})
    }
}

impl<T: Setting> Setting for Option<T> {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        T::read(value, reader).map(Some)
    }

    fn schema() -> Value {
        T::schema()
    }
}

impl<T: Setting> Setting for Vec<T> {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        let items = value.as_array().or_else(|| reader.expected("a list", value))?.iter().enumerate();
        Some(items.filter_map(|(index, item)| reader.at_index(index, |reader| T::read(item, reader))).collect())
    }

    fn schema() -> Value {
        json!({"type": "array", "items": T::schema()})
    }
}

impl<T: Setting> Setting for BTreeMap<String, T> {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        let entries = reader.object(value)?.iter();
        Some(
            entries
                .filter_map(|(key, item)| Some((key.clone(), reader.at(key, |reader| T::read(item, reader))?)))
                .collect(),
        )
    }

    fn schema() -> Value {
        json!({"type": "object", "additionalProperties": T::schema()})
    }
}

impl Setting for PortRange {
    fn read(value: &Value, reader: &mut Reader) -> Option<Self> {
        let port = |text: &str| text.trim().parse::<u16>().ok().filter(|port| *port > 0).map(i32::from);
        let ends = value.as_str().and_then(|text| text.split_once('-'));
        let range = ends.and_then(|(first, last)| Some(Self { first: port(first)?, last: port(last)? }));
        range
            .filter(|range| range.first <= range.last)
            .or_else(|| reader.expected("a range such as 30000-32767", value))
    }

    fn schema() -> Value {
        json!({"type": "string", "pattern": r"^\s*\+?[0-9]+\s*-\s*\+?[0-9]+\s*$"})
    }
}
