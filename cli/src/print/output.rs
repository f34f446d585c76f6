//! A Service's text could control the terminal, so everything that is printed passes through here.

use std::fmt::Display;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

pub const NO_CSV: &str = "-o csv is only for the overview of `vipam status`";

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    /// For status: the addresses, as NetBox imports them
    Csv,
}

impl Format {
    /// `report` in this format, or for a table what `table` makes of it.
    pub fn render<T: Serialize>(self, report: &T, table: impl FnOnce(&T) -> String) -> Result<String> {
        // The serializers leave some controls raw inside strings, where both formats also read the escaped form.
        let lines = |text: String| text.lines().map(|line| safe(line) + "\n").collect();
        Ok(match self {
            Self::Table => table(report),
            Self::Json => lines(serde_json::to_string_pretty(report)?),
            Self::Yaml => lines(serde_saphyr::to_string(report)?),
            Self::Csv => bail!(NO_CSV),
        })
    }
}

pub fn labelled(label: &str, text: &str) -> String {
    let colour = if label == "error" { AnsiColor::Red } else { AnsiColor::Yellow };
    format!("{}: {}", paint(colour, label), safe(text))
}

pub fn paint(colour: AnsiColor, text: impl Display) -> String {
    let style = Style::new().fg_color(Some(colour.into()));
    format!("{style}{text}{style:#}")
}

/// Escapes control characters, and those that reorder or break lines.
pub fn safe(text: &str) -> String {
    let is_unsafe = |c: char| {
        c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().fold(String::with_capacity(text.len()), |mut safe, c| {
        if is_unsafe(c) {
            safe += &format!("\\u{:04x}", c as u32)
        } else {
            safe.push(c)
        }
        safe
    })
}

/// Columns as kubectl prints them.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| if cell.is_empty() { "-".into() } else { safe(&cell) })));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt() + "\n"
}

/// A bar, or without a length a spinner, on standard error if that is a terminal.
pub fn progress(what: &'static str, length: Option<usize>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length as u64), "{msg} {bar:30} {pos}/{len}"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = bar.with_style(style).with_message(what).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}
