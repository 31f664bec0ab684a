//! Which modules may import which. The rules are read from the source, so a cycle fails here and not in review.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use flotsam_tests::in_repository;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};

#[test]
fn the_modules_of_graph_are_layered() {
    let graph = Imports::of("graph/src");
    graph.assert_no_cycles();
    graph.assert_no_import("compile", &["run", "cache"]);
    graph.assert_no_import("document", &["registry", "compile"]);
}

#[test]
fn the_modules_of_the_editor_are_layered() {
    let editor = Imports::of("app/src/editor");
    editor.assert_no_cycles();
    for drawing in ["canvas", "inspector", "viewport", "timeline", "panels"] {
        editor.assert_no_import(drawing, &["app", "workspace", "files", "perform"]);
    }
    for folder in ["canvas", "engine", "inspector", "panels", "viewport"] {
        Imports::of(&format!("app/src/editor/{folder}")).assert_no_cycles();
    }
}

#[test]
fn no_solver_imports_another_and_what_they_share_imports_none() {
    const SOLVERS: [&str; 4] = ["liquid", "particles", "smoke", "waves"];
    let sim = Imports::of("sim/src");
    for module in SOLVERS.into_iter().chain(["coupling", "emit", "markers", "cut_cells", "rigid", "solver"]) {
        sim.assert_no_import(module, &SOLVERS);
        sim.assert_no_import(module, &["world", "scene"]);
    }
    sim.assert_no_import("world", &SOLVERS);
    sim.assert_no_import("scene", &SOLVERS);
}

/// The name of the module that holds the items of a folder's own `lib.rs` or `mod.rs`.
const ROOT: &str = "mod";

/// The imports among the top-level modules of one folder.
///
/// An import is a `use` or a path in code, and counts towards the module that the folder's root takes the name
/// from. Re-exports by the root, doc links and `#[cfg(test)]` modules are not imports.
struct Imports {
    /// For each module, the modules that it imports, each with one file that does so.
    edges: BTreeMap<String, BTreeMap<String, PathBuf>>,
}

impl Imports {
    /// `folder` is a crate's `src` or a module's folder in it, from the repository's root.
    fn of(folder: &str) -> Self {
        let folder = in_repository(folder);
        let below_src: Vec<_> = folder.iter().rev().take_while(|part| *part != "src").collect();
        let root: Vec<String> = below_src.iter().rev().map(|part| part.to_string_lossy().into()).collect();
        let file = folder.join(if root.is_empty() { "lib.rs" } else { "mod.rs" });
        let mut scanner = Scanner { module: root.clone(), folder, ..Scanner::default() };
        scanner.scan(file);

        let mut edges = BTreeMap::from([(ROOT.to_owned(), BTreeMap::new())]);
        // The module that each name in the root's scope comes from.
        let mut owners = BTreeMap::new();
        for module in scanner.modules.iter().filter(|module| module.len() == root.len() + 1) {
            let name = &module[root.len()];
            edges.insert(name.clone(), BTreeMap::new());
            owners.insert(name.as_str(), Some(name.as_str()));
        }
        for reference in scanner.references.iter().filter(|reference| reference.module == root) {
            if let Some(name) = &reference.binds {
                let source = reference.path.strip_prefix(&root[..]).and_then(<[String]>::first);
                let source = source.map(String::as_str).filter(|source| edges.contains_key(*source));
                owners.entry(name).or_insert(source);
            }
        }
        for reference in &scanner.references {
            let from = reference.module.get(root.len()).map_or(ROOT, String::as_str);
            let Some([name, ..]) = reference.path.strip_prefix(&root[..]) else { continue };
            let Some(to) = owners.get(name.as_str()).copied().unwrap_or(Some(ROOT)) else { continue };
            if from != to && !(from == ROOT && reference.is_re_export) {
                edges.get_mut(from).unwrap().entry(to.to_owned()).or_insert(reference.file.clone());
            }
        }
        Self { edges }
    }

    /// Counts `parts` as part of `module`. It is for files that only hold `impl` blocks of that module's types.
    fn merging(mut self, module: &str, parts: &[&str]) -> Self {
        for &part in parts {
            let imported = self.edges.remove(part).unwrap_or_else(|| panic!("there is no module `{part}`"));
            self.edges.get_mut(module).expect("the module exists").extend(imported);
            for imported in self.edges.values_mut() {
                if let Some(file) = imported.remove(part) {
                    imported.insert(module.to_owned(), file);
                }
            }
            self.edges.get_mut(module).unwrap().remove(module);
        }
        self
    }

    /// The shortest chain of imports that leads from one module to another, a line for each import.
    fn chain(&self, from: &str, to: &str) -> Option<String> {
        let mut seen = Vec::new();
        let mut queue = VecDeque::from([(from, String::new())]);
        while let Some((module, chain)) = queue.pop_front() {
            for (next, file) in &self.edges[module] {
                let chain = format!("{chain}\n  {module} imports {next} in {}", file.display());
                if next == to {
                    return Some(chain);
                }
                if !seen.contains(&next) {
                    seen.push(next);
                    queue.push_back((next, chain));
                }
            }
        }
        None
    }

    #[track_caller]
    fn assert_no_cycles(&self) {
        let cycles: Vec<String> = self.edges.keys().filter_map(|module| self.chain(module, module)).collect();
        assert!(cycles.is_empty(), "modules import each other in a cycle:{}", cycles.join("\n"));
    }

    /// Fails if `module` itself imports any of `others`. What those that it imports go on to import does not count.
    #[track_caller]
    fn assert_no_import(&self, module: &str, others: &[&str]) {
        for name in others.iter().chain([&module]) {
            assert!(self.edges.contains_key(*name), "there is no module `{name}`");
        }
        for &other in others {
            if let Some(file) = self.edges[module].get(other) {
                panic!("{module} must not import {other}, but does in {}", file.display());
            }
        }
    }
}

/// A path that some code names.
struct Reference {
    file: PathBuf,
    module: Vec<String>,
    /// From the crate's root.
    path: Vec<String>,
    /// The name that it brings into scope, if it is a `use` of one item.
    binds: Option<String>,
    is_re_export: bool,
}

/// Collects the references of a module and of all modules within it.
#[derive(Default)]
struct Scanner {
    /// The current file, the current module's path, and the folder of that module's children.
    file: PathBuf,
    module: Vec<String>,
    folder: PathBuf,
    modules: Vec<Vec<String>>,
    references: Vec<Reference>,
}

impl Scanner {
    fn scan(&mut self, file: PathBuf) {
        let text = std::fs::read_to_string(&file).unwrap_or_else(|why| panic!("{}: {why}", file.display()));
        let outer = std::mem::replace(&mut self.file, file);
        self.visit_file(&syn::parse_file(&text).expect("the source parses"));
        self.file = outer;
    }

    fn note(&mut self, written: Vec<String>, binds: Option<String>, is_public: bool) {
        let mut path = self.module.clone();
        for segment in written {
            match segment.as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                _ => path.push(segment),
            }
        }
        let is_re_export = is_public && binds.is_some();
        let file = self.file.clone();
        self.references.push(Reference { file, module: self.module.clone(), path, binds, is_re_export });
    }

    fn note_use(&mut self, tree: &syn::UseTree, prefix: &[String], is_public: bool) {
        let with = |segment: &dyn ToString| [prefix, &[segment.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.note_use(&path.tree, &with(&path.ident), is_public),
            syn::UseTree::Name(name) => self.note(with(&name.ident), Some(name.ident.to_string()), is_public),
            syn::UseTree::Rename(name) => {
                self.note(with(&name.ident), Some(name.rename.to_string()), is_public)
            }
            syn::UseTree::Glob(_) => self.note(with(&"*"), None, is_public),
            syn::UseTree::Group(group) => {
                for tree in &group.items {
                    self.note_use(tree, prefix, is_public);
                }
            }
        }
    }
}

impl Visit<'_> for Scanner {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let is_for_tests = |attribute: &syn::Attribute| {
            let list = attribute.meta.require_list();
            list.is_ok_and(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
        };
        if item.attrs.iter().any(is_for_tests) {
            return;
        }
        self.module.push(item.ident.to_string());
        self.folder.push(item.ident.to_string());
        self.modules.push(self.module.clone());
        if item.content.is_some() {
            visit::visit_item_mod(self, item);
        } else {
            let single_file = self.folder.with_extension("rs");
            self.scan(if single_file.is_file() { single_file } else { self.folder.join("mod.rs") });
        }
        self.folder.pop();
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.note_use(&item.tree, &[], !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A lone name is a variable, or has been noted at its `use`.
        if path.segments.len() > 1 {
            self.note(path.segments.iter().map(|segment| segment.ident.to_string()).collect(), None, false);
        }
        visit::visit_path(self, path);
    }

    /// `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    /// Looks into macros whose arguments are expressions, such as `format!`.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated);
        for argument in arguments.iter().flatten() {
            self.visit_expr(argument);
        }
        visit::visit_macro(self, call);
    }
}

/// The imports in a crate of three modules, where `top` imports `middle`, which imports `bottom`.
fn toy_crate(folder: &Path, bottom: &str) -> Imports {
    let src = folder.join("src");
    std::fs::create_dir_all(src.join("middle")).unwrap();
    let files = [
        ("lib.rs", "mod top; mod middle; mod bottom; pub use top::Top; pub use bottom::Bottom;"),
        ("top.rs", "use crate::middle::Middle;"),
        ("middle/mod.rs", "mod inner;"),
        ("middle/inner.rs", "use super::super::bottom::Bottom;"),
        ("bottom.rs", bottom),
    ];
    for (name, text) in files {
        std::fs::write(src.join(name), text).unwrap();
    }
    Imports::of(src.to_str().unwrap())
}

#[test]
fn a_cycle_is_found_however_the_import_is_written() {
    let folder = tempfile::tempdir().unwrap();
    for harmless in ["/// See [`crate::Top`].\nstruct Bottom;", "#[cfg(test)] mod tests { use crate::Top; }"]
    {
        toy_crate(folder.path(), harmless).assert_no_cycles();
    }
    for upward in [
        "use crate::top::Top;",
        "use crate::{Bottom, Top as Other};",
        "use super::top::*;",
        "fn make() -> Vec<crate::Top> {}",
        "fn show() { println!(\"{}\", crate::top::NAME); }",
    ] {
        let imports = toy_crate(folder.path(), upward);
        let cycle = imports.chain("top", "top").unwrap_or_else(|| panic!("`{upward}` makes a cycle"));
        assert_eq!(cycle.matches(" imports ").count(), 3, "{cycle}");
        imports.merging("top", &["middle", "bottom"]).assert_no_cycles();
    }
}
