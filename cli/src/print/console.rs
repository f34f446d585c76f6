//! Tests run commands within their own process, so standard input, output and error can be replaced by buffers.

use std::io::{Cursor, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anstream::adapter::strip_str;
use anyhow::{Context, Result};

use super::output::labelled;

/// Where a command reads `-` from, and writes to. Its clones share their streams.
#[derive(Clone, Default)]
pub struct Console(Arc<Mutex<Streams>>);

#[derive(Default)]
struct Streams {
    /// `None` once it has been read.
    input: Option<Box<dyn Read + Send>>,
    /// The output and the errors, if they are kept in place of being shown.
    captured: Option<(String, String)>,
}

impl Console {
    /// The process's own streams.
    pub fn standard() -> Self {
        Self(Mutex::new(Streams { input: Some(Box::new(std::io::stdin())), captured: None }).into())
    }

    /// Reads from `input`, and keeps what is written for [`Self::captured`].
    pub fn in_memory(input: Vec<u8>) -> Self {
        Self(
            Mutex::new(Streams { input: Some(Box::new(Cursor::new(input))), captured: Some(Default::default()) })
                .into(),
        )
    }

    /// The output and the errors so far, without colours.
    pub fn captured(&self) -> (String, String) {
        self.streams().captured.clone().unwrap_or_default()
    }

    pub(crate) fn take_input(&self) -> Result<Box<dyn Read + Send>> {
        self.streams().input.take().context("standard input can be read only once")
    }

    /// Colours are dropped unless the output is a terminal and `NO_COLOR` is unset.
    pub(crate) fn print(&self, text: &str) -> Result<()> {
        if let Some((output, _)) = &mut self.streams().captured {
            output.extend(strip_str(text));
            return Ok(());
        }
        let mut stdout = anstream::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.context("cannot write the output"),
        }
    }

    /// One line on standard error.
    pub(crate) fn note(&self, label: &str, text: &str) {
        self.print_error(&format!("{}\n", labelled(label, text)));
    }

    /// Shows the help or the complaint of the argument parser, and returns the exit code that goes with it.
    pub(crate) fn usage(&self, usage: &clap::Error) -> u8 {
        let text = usage.render().ansi().to_string();
        if usage.use_stderr() {
            self.print_error(&text);
            return 2;
        }
        if self.print(&text).is_ok() { 0 } else { 2 }
    }

    fn print_error(&self, text: &str) {
        match &mut self.streams().captured {
            Some((_, errors)) => errors.extend(strip_str(text)),
            None => _ = anstream::stderr().write_all(text.as_bytes()),
        }
    }

    fn streams(&self) -> MutexGuard<'_, Streams> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
