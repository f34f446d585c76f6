//! Problems that more than one command reports, so that all find and word them alike.

pub mod advice;
pub mod disagreements;
pub mod handovers;
pub mod steps;
