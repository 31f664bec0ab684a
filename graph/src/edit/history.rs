//! Undo and redo, by keeping whole documents.

use std::sync::Arc;

use super::command::Command;
use crate::document::Document;
use crate::registry::Registry;

const MAX_UNDO_STEPS: usize = 500;

/// A document and its earlier and later states.
pub struct History {
    current: Arc<Document>,
    earlier: Vec<Arc<Document>>,
    later: Vec<Arc<Document>>,
    /// Whether the next edit joins the last undo step, as the parts of one drag do.
    joining: bool,
}

impl History {
    pub fn new(document: Document) -> Self {
        Self { current: Arc::new(document), earlier: Vec::new(), later: Vec::new(), joining: false }
    }

    pub fn document(&self) -> &Arc<Document> {
        &self.current
    }

    /// Applies all of `commands` or none. Edits are one undo step until [`Self::end_step`].
    pub fn apply(
        &mut self,
        commands: impl IntoIterator<Item = Command>,
        registry: &Registry,
    ) -> Result<(), String> {
        let mut edited = Document::clone(&self.current);
        commands.into_iter().try_for_each(|command| command.apply(&mut edited, registry))?;
        if edited != *self.current {
            self.push(edited);
        }
        Ok(())
    }

    pub fn end_step(&mut self) {
        self.joining = false;
    }

    /// Takes a whole new state, such as a reloaded file, as an undo step of its own.
    pub fn replace(&mut self, document: Document) {
        self.end_step();
        self.push(document);
        self.end_step();
    }

    /// Swaps the present state for one that says the same, with no undo step.
    pub fn refresh(&mut self, document: Document) {
        self.current = Arc::new(document);
    }

    /// Changes every state in the same way, as moving the file does.
    pub fn rewrite(&mut self, change: impl Fn(&Document) -> Document) {
        for state in self.earlier.iter_mut().chain([&mut self.current]).chain(&mut self.later) {
            *state = Arc::new(change(state));
        }
    }

    fn push(&mut self, document: Document) {
        let before = std::mem::replace(&mut self.current, Arc::new(document));
        if !std::mem::replace(&mut self.joining, true) {
            self.earlier.push(before);
            self.earlier.drain(..self.earlier.len().saturating_sub(MAX_UNDO_STEPS));
        }
        self.later.clear();
    }

    /// Takes back the step that is under way, as if it had never begun.
    pub fn abandon_step(&mut self) {
        if self.joining {
            self.undo();
            self.later.clear();
        }
    }

    pub fn can_undo(&self) -> bool {
        !self.earlier.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.later.is_empty()
    }

    pub fn undo(&mut self) {
        self.end_step();
        if let Some(state) = self.earlier.pop() {
            self.later.push(std::mem::replace(&mut self.current, state));
        }
    }

    pub fn redo(&mut self) {
        self.end_step();
        if let Some(state) = self.later.pop() {
            self.earlier.push(std::mem::replace(&mut self.current, state));
        }
    }
}
