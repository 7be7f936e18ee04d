//! Name resolution: which modules a path passes through on the way to its definition.

use std::collections::BTreeSet;

use crate::tree::{ModuleId, ModuleTree, ROOT, SourcePath};

/// The modules that `path` names when it is written in `scope`, directly or through re-exports.
pub fn modules_named_by(tree: &ModuleTree, scope: ModuleId, path: &SourcePath) -> Vec<ModuleId> {
    if !path.is_import && matches!(&path.segments[..], [name] if tree.modules[scope].locals.contains(name)) {
        return Vec::new();
    }
    let mut resolver = Resolver { tree, named: Vec::new(), in_progress: BTreeSet::new() };
    resolver.resolve(scope, path);
    resolver.named
}

#[derive(Clone, Copy)]
enum Definition {
    Module(ModuleId),
    /// Anything else, or something in another crate.
    Other,
}

struct Resolver<'a> {
    tree: &'a ModuleTree,
    named: Vec<ModuleId>,
    /// The lookups under way. Two globs may import each other, and must not be followed for ever.
    in_progress: BTreeSet<(ModuleId, &'a str)>,
}

impl<'a> Resolver<'a> {
    fn resolve(&mut self, mut scope: ModuleId, path: &'a SourcePath) -> Definition {
        for (index, segment) in path.segments.iter().enumerate() {
            let may_be_module = path.is_import || index + 1 < path.segments.len();
            scope = match segment.as_str() {
                "crate" => ROOT,
                "self" => scope,
                "super" => self.tree.modules[scope].parent.unwrap_or(ROOT),
                name => match self.look_up(scope, name, may_be_module) {
                    Some(Definition::Module(module)) => module,
                    _ => return Definition::Other,
                },
            };
            self.named.push(scope);
        }
        Definition::Module(scope)
    }

    fn look_up(&mut self, scope: ModuleId, name: &'a str, may_be_module: bool) -> Option<Definition> {
        if !self.in_progress.insert((scope, name)) {
            return None;
        }
        let definition = self.find_in(scope, name, may_be_module);
        self.in_progress.remove(&(scope, name));
        definition
    }

    fn find_in(&mut self, scope: ModuleId, name: &'a str, may_be_module: bool) -> Option<Definition> {
        let module = &self.tree.modules[scope];
        if may_be_module && let Some(&child) = module.children.get(name) {
            return Some(Definition::Module(child));
        }
        if module.items.contains(name) {
            return Some(Definition::Other);
        }
        if let Some((_, path)) = module.imports.iter().find(|(imported, _)| imported == name) {
            return Some(self.resolve(scope, path));
        }
        for glob in &module.globs {
            let named_before = self.named.len();
            if let Definition::Module(source) = self.resolve(scope, glob)
                && let Some(definition) = self.look_up(source, name, may_be_module)
            {
                return Some(definition);
            }
            // The name does not come from this glob, so the path does not depend on it.
            self.named.truncate(named_before);
        }
        None
    }
}
