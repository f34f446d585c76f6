//! What `vipam doctor` has found.

use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
pub struct Finding {
    /// A short name that stays the same across releases.
    pub check: &'static str,
    pub problem: String,
    pub remedy: String,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub notes: Vec<Note>,
}

/// Advice that needs no action, and so does not count for the exit code.
#[derive(Serialize)]
pub struct Note {
    pub check: &'static str,
    pub text: String,
}

impl Report {
    pub fn add(&mut self, check: &'static str, problem: String, remedy: impl Into<String>) {
        self.findings.push(Finding { check, problem, remedy: remedy.into() });
    }

    pub fn note(&mut self, check: &'static str, text: String) {
        self.notes.push(Note { check, text });
    }

    /// A finding if `needs_action`, and otherwise a note.
    pub fn add_if(&mut self, needs_action: bool, check: &'static str, problem: String, remedy: impl Into<String>) {
        if needs_action {
            self.add(check, problem, remedy)
        } else {
            self.note(check, format!("{problem}; {}", remedy.into()))
        }
    }

    /// A check that could not run is a finding too, never a silent pass.
    pub fn ran<T>(&mut self, what: &str, result: Result<T>) -> Option<T> {
        let remedy = "mend that, or run this with more rights";
        result.inspect_err(|error| self.add("unchecked", format!("could not check {what}: {error:#}"), remedy)).ok()
    }
}
