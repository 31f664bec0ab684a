//! The error of work that can go wrong in several places at once.

use std::fmt;

use flotsam_graph::Diagnostic;

/// Every error that stopped some work. It is displayed as one line for each.
#[derive(Clone, Debug)]
pub struct Failure(pub Vec<Diagnostic>);

impl Failure {
    /// The first error without its file, for a table's cell or a caption.
    pub fn brief(&self) -> Option<String> {
        self.0.first().map(|error| error.clone().brief().to_string())
    }
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self(vec![error])
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<String> = self.0.iter().map(Diagnostic::to_string).collect();
        formatter.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Failure {}
