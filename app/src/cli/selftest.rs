//! `flotsam selftest`.

use clap::Args;
use flotsam_graph::Diagnostic;

use super::terminal::Terminal;
use super::{Failure, Outcome};

#[derive(Args)]
pub struct Wish {}

pub(super) fn run(_wish: &Wish, _terminal: &mut Terminal) -> Result<Outcome, Failure> {
    Err(Diagnostic::error("this build has no self-test").into())
}
