//! Parses a crate into its tree of modules, with the names that each one defines, imports and mentions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// An index into [`ModuleTree::modules`].
pub type ModuleId = usize;
pub const ROOT: ModuleId = 0;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourcePath {
    pub segments: Vec<String>,
    /// Whether the last segment may be a module, as it may only in a `use`.
    pub is_import: bool,
}

/// A `use` inside a function is treated as if it stood at the top of the function's module.
#[derive(Default)]
pub struct Module {
    pub name: String,
    pub file: PathBuf,
    pub parent: Option<ModuleId>,
    pub children: BTreeMap<String, ModuleId>,
    /// The names of the types, traits, functions and constants that the module defines.
    pub items: BTreeSet<String>,
    /// Each imported name, with the path that it stands for.
    pub imports: Vec<(String, SourcePath)>,
    /// The path before the `*` of each glob import.
    pub globs: Vec<SourcePath>,
    /// The names of local variables, which shadow glob imports.
    pub locals: BTreeSet<String>,
    /// Every path that the module's own text mentions.
    pub paths: BTreeSet<SourcePath>,
}

pub struct ModuleTree {
    pub modules: Vec<Module>,
}

impl ModuleTree {
    pub fn read(root: &Path) -> ModuleTree {
        let mut tree = ModuleTree { modules: vec![Module { file: root.into(), ..Module::default() }] };
        Collector { tree: &mut tree, module: ROOT, folder: folder_of(root) }.visit_file(&parse(root));
        tree
    }

    /// The modules from the root down to `id`, inclusive.
    pub fn ancestry(&self, id: ModuleId) -> Vec<ModuleId> {
        let mut ancestry: Vec<_> = std::iter::successors(Some(id), |&id| self.modules[id].parent).collect();
        ancestry.reverse();
        ancestry
    }

    pub fn qualified_name(&self, id: ModuleId) -> String {
        let names: Vec<&str> = self.ancestry(id)[1..].iter().map(|&id| self.modules[id].name.as_str()).collect();
        names.join("::")
    }
}

fn parse(file: &Path) -> syn::File {
    let text = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().expect("a file is in a folder").into()
}

/// The value of a module's `#[path = "..."]` attribute.
fn path_attribute(module: &syn::ItemMod) -> Option<String> {
    let attribute = module.attrs.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

/// Fills in one module from its syntax tree.
struct Collector<'a> {
    tree: &'a mut ModuleTree,
    module: ModuleId,
    /// The folder that holds the files of the module's children.
    folder: PathBuf,
}

impl Collector<'_> {
    fn current(&mut self) -> &mut Module {
        &mut self.tree.modules[self.module]
    }

    fn add_use_tree(&mut self, mut prefix: Vec<String>, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.add_use_tree(prefix, &path.tree);
            }
            syn::UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use_tree(prefix.clone(), tree);
                }
            }
            syn::UseTree::Glob(_) => {
                let path = SourcePath { segments: prefix, is_import: true };
                self.current().globs.push(path.clone());
                self.current().paths.insert(path);
            }
            syn::UseTree::Name(name) => self.add_import(prefix, &name.ident, None),
            syn::UseTree::Rename(rename) => self.add_import(prefix, &rename.ident, Some(&rename.rename)),
        }
    }

    fn add_import(&mut self, mut segments: Vec<String>, last: &syn::Ident, alias: Option<&syn::Ident>) {
        if last != "self" {
            segments.push(last.to_string());
        }
        let name = alias.map(syn::Ident::to_string).or(segments.last().cloned()).unwrap_or_default();
        let path = SourcePath { segments, is_import: true };
        self.current().imports.push((name, path.clone()));
        self.current().paths.insert(path);
    }

    /// A macro's body has no syntax tree, so each run of names joined by `::` is taken for a path.
    fn add_paths_in_tokens(&mut self, tokens: TokenStream) {
        let mut runs: Vec<Vec<String>> = Vec::new();
        let mut colons = 0;
        for token in tokens {
            match (token, runs.last_mut()) {
                (TokenTree::Punct(mark), _) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                (TokenTree::Ident(name), Some(run)) if colons == 2 => run.push(name.to_string()),
                (TokenTree::Ident(name), _) => runs.push(vec![name.to_string()]),
                (TokenTree::Group(group), _) => self.add_paths_in_tokens(group.stream()),
                _ => {}
            }
            colons = 0;
        }
        self.current().paths.extend(runs.into_iter().map(|segments| SourcePath { segments, is_import: false }));
    }
}

impl Visit<'_> for Collector<'_> {
    fn visit_item(&mut self, item: &syn::Item) {
        let name = match item {
            syn::Item::Const(item) => Some(&item.ident),
            syn::Item::Enum(item) => Some(&item.ident),
            syn::Item::Fn(item) => Some(&item.sig.ident),
            syn::Item::Static(item) => Some(&item.ident),
            syn::Item::Struct(item) => Some(&item.ident),
            syn::Item::Trait(item) => Some(&item.ident),
            syn::Item::Type(item) => Some(&item.ident),
            syn::Item::Union(item) => Some(&item.ident),
            _ => None,
        };
        self.current().items.extend(name.map(syn::Ident::to_string));
        visit::visit_item(self, item);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let name = item.ident.to_string();
        let mut folder = self.folder.join(&name);
        let mut file = self.current().file.clone();
        if let Some(path) = path_attribute(item) {
            file = folder_of(&file).join(path);
            folder = folder_of(&file);
        } else if item.content.is_none() {
            let beside = folder.with_extension("rs");
            file = if beside.exists() { beside } else { folder.join("mod.rs") };
        }
        let items = item.content.as_ref().map_or_else(|| parse(&file).items, |(_, items)| items.clone());

        let child = self.tree.modules.len();
        self.current().children.insert(name.clone(), child);
        self.tree.modules.push(Module { name, file, parent: Some(self.module), ..Module::default() });
        let mut collector = Collector { tree: self.tree, module: child, folder };
        for item in &items {
            collector.visit_item(item);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if item.leading_colon.is_none() {
            self.add_use_tree(Vec::new(), &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            let segments = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
            self.current().paths.insert(SourcePath { segments, is_import: false });
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.visit_path(&invocation.path);
        self.add_paths_in_tokens(invocation.tokens.clone());
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.current().locals.insert(pattern.ident.to_string());
        visit::visit_pat_ident(self, pattern);
    }
}
