//! Messages for the user that name a place and a cause.

use std::fmt;
use std::path::PathBuf;

/// An unknown name is cut to this length, for the message and for the search for a near one.
const MAX_NAME_CHARS: usize = 60;
/// With more choices than this, a message lists none.
const MAX_CHOICES_LISTED: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

/// An error or a warning. Its fields are behind a pointer, so that results stay small.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, PartialEq)]
struct Details {
    severity: Severity,
    message: String,
    node: Option<String>,
    /// The parameter or input of the node; with no node, a control or timeline setting.
    field: Option<String>,
    frame: Option<i32>,
    file: Option<PathBuf>,
    /// Line and column, from 1.
    position: Option<(usize, usize)>,
    is_device_fault: bool,
    /// Errors of other nodes that the same pass found.
    others: Vec<Diagnostic>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            severity: Severity::Error,
            message,
            node: None,
            field: None,
            frame: None,
            file: None,
            position: None,
            is_device_fault: false,
            others: Vec::new(),
        }))
    }

    pub fn warning(message: impl Into<String>) -> Self {
        let mut warning = Self::error(message);
        warning.0.severity = Severity::Warning;
        warning
    }

    /// An error of the GPU's, which the CPU would not have.
    pub fn device_fault(message: impl Into<String>) -> Self {
        let mut fault = Self::error(message);
        fault.0.is_device_fault = true;
        fault
    }

    pub fn is_device_fault(&self) -> bool {
        self.0.is_device_fault
    }

    pub(crate) fn with_others(mut self, others: Vec<Self>) -> Self {
        self.0.others = others;
        self
    }

    /// The errors that were found beside this one, which a listing should show too.
    pub fn others(&self) -> &[Self] {
        &self.0.others
    }

    /// Adds a sentence.
    pub(crate) fn with_advice(mut self, advice: &str) -> Self {
        self.0.message += &format!(". {advice}");
        self
    }

    /// Names the node, unless one is named already. `on_field` and `at_frame` also keep what is there.
    pub fn on_node(mut self, node: &str) -> Self {
        self.0.node.get_or_insert_with(|| node.to_owned());
        self
    }

    pub fn on_field(mut self, field: &str) -> Self {
        self.0.field.get_or_insert_with(|| field.to_owned());
        self
    }

    pub fn at_frame(mut self, frame: i32) -> Self {
        self.0.frame.get_or_insert(frame);
        self
    }

    /// Does nothing if the diagnostic is about another file already.
    pub fn in_file(mut self, file: Option<&std::path::Path>, position: Option<(usize, usize)>) -> Self {
        if self.0.file.is_none() {
            self.0.file = file.map(PathBuf::from);
            self.0.position = self.0.position.or(position);
        }
        self
    }

    pub fn severity(&self) -> Severity {
        self.0.severity
    }

    pub fn is_error(&self) -> bool {
        self.0.severity == Severity::Error
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn node(&self) -> Option<&str> {
        self.0.node.as_deref()
    }

    pub fn field(&self) -> Option<&str> {
        self.0.field.as_deref()
    }

    pub fn frame(&self) -> Option<i32> {
        self.0.frame
    }

    pub fn file(&self) -> Option<&std::path::Path> {
        self.0.file.as_deref()
    }

    /// Line and column, from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.0.position
    }

    /// The diagnostic with only the file's name, and not its folders.
    pub fn brief(mut self) -> Self {
        self.0.file = self.0.file.as_ref().and_then(|file| file.file_name()).map(PathBuf::from);
        self
    }

    /// Whether the two say the same of the same node, at whatever frames.
    pub fn repeats(&self, other: &Self) -> bool {
        (self.node(), self.field(), self.message()) == (other.node(), other.field(), other.message())
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.file(), self.position()) {
            (Some(file), Some((line, column))) => write!(out, "{}:{line}:{column}: ", file.display())?,
            (Some(file), None) => write!(out, "{}: ", file.display())?,
            (None, Some((line, column))) => write!(out, "line {line}, column {column}: ")?,
            (None, None) => {}
        }
        let subject = [
            self.node().map(|node| format!("node `{node}`")),
            self.field().map(|field| format!("`{field}`")),
            self.frame().map(|frame| format!("frame {frame}")),
        ];
        match subject.into_iter().flatten().collect::<Vec<_>>().join(", ") {
            subject if subject.is_empty() => write!(out, "{}", self.message()),
            subject => write!(out, "{subject}: {}", self.message()),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// "There is no `what` called `name`", with the nearest of `known` or else a list of them.
pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let short: String = name.chars().take(MAX_NAME_CHARS).collect();
    let lower = short.to_lowercase();
    let distance = |other: &str| {
        strsim::damerau_levenshtein(
            &lower,
            &other.chars().take(MAX_NAME_CHARS).collect::<String>().to_lowercase(),
        )
    };
    let close = |other: &&&str| {
        distance(other) <= lower.len().div_ceil(3) || (lower.len() > 3 && other.contains(&lower))
    };
    let hint = match known.iter().filter(close).min_by_key(|other| distance(other)) {
        Some(nearest) => format!(". Did you mean `{nearest}`?"),
        None if known.is_empty() || known.len() > MAX_CHOICES_LISTED => String::new(),
        None => format!(". Choose from `{}`", known.join("`, `")),
    };
    format!("there is no {what} `{short}`{hint}")
}
