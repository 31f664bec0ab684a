//! Questions that only a person can answer.

use std::io::{IsTerminal, Write};

use super::terminal::printable;

/// Whether the user says yes. `None` if nobody is at a terminal to be asked.
pub(super) fn ask(question: &str) -> Option<bool> {
    if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        return None;
    }
    write!(std::io::stderr(), "{} [y/N] ", printable(question)).ok()?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).ok()?;
    Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
