//! The modules of src/ import in one direction, and no files import each other in a circle.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;

use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};
use walkdir::WalkDir;

use crate::common::repository;

/// A module or an item, as in `["cache", "key", "Key"]`.
type Path = Vec<String>;

/// Each file, with the other files that it relies on.
type Imports<'a> = BTreeMap<&'a Path, BTreeSet<&'a Path>>;

/// What one file defines and names, apart from its unit tests.
#[derive(Default)]
struct File {
    module: Path,
    defined: BTreeSet<String>,
    /// The path behind each name that a `use` brings in.
    aliases: BTreeMap<String, Path>,
    globs: Vec<Path>,
    /// Every path that it relies on. To export an item again is not to rely on it.
    named: Vec<Path>,
}

impl File {
    fn add_use(&mut self, tree: &UseTree, mut path: Path, is_export: bool) {
        let (name, alias) = match tree {
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.add_use(&it.tree, path, is_export);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(tree, path.clone(), is_export);
                }
                return;
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(it) => (&it.ident, &it.ident),
            UseTree::Rename(it) => (&it.ident, &it.rename),
        };
        let alias = match alias == "self" {
            true => path.last().unwrap().clone(),
            false => alias.to_string(),
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.named.extend((!is_export).then(|| path.clone()));
        self.aliases.insert(alias, path);
    }
}

impl Visit<'_> for File {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Mod(it) if it.ident == "tests" => return,
            Item::Use(it) => {
                let is_export = !matches!(it.vis, Visibility::Inherited);
                return self.add_use(&it.tree, Path::new(), is_export);
            }
            Item::Const(it) => Some(&it.ident),
            Item::Enum(it) => Some(&it.ident),
            Item::Fn(it) => Some(&it.sig.ident),
            Item::Static(it) => Some(&it.ident),
            Item::Struct(it) => Some(&it.ident),
            Item::Trait(it) => Some(&it.ident),
            Item::Type(it) => Some(&it.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names: Path = path
            .segments
            .iter()
            .map(|it| it.ident.to_string())
            .collect();
        // A lone word in lower case is a variable, or else a function that a `use` has named.
        if names.len() > 1 || names[0].starts_with(char::is_uppercase) {
            self.named.push(names);
        }
        visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<Path, File>);

impl Crate {
    fn read() -> Self {
        let root = repository("src");
        let mut files = BTreeMap::new();
        for path in WalkDir::new(&root)
            .into_iter()
            .map(|it| it.unwrap().into_path())
        {
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
            let Some(name) = name.strip_suffix(".rs").filter(|it| !it.ends_with("tests")) else {
                continue;
            };
            let parts = name.split('/').filter(|it| !["mod", "lib"].contains(it));
            let mut file = File {
                module: parts.map(String::from).collect(),
                ..File::default()
            };
            file.visit_file(&syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap());
            files.insert(file.module.clone(), file);
        }
        Self(files)
    }

    /// The file that defines what `path` means within `file`, unless that is outside the crate.
    fn resolve<'a>(&'a self, file: &'a File, path: &[String], hops: u8) -> Option<&'a File> {
        let Some((first, rest)) = path.split_first() else {
            return Some(file);
        };
        let through = |alias: &[String], rest: &[String]| {
            self.resolve(file, &[alias, rest].concat(), hops.checked_sub(1)?)
        };
        let module = match &**first {
            "crate" => Path::new(),
            "self" => file.module.clone(),
            "super" => file.module.split_last()?.1.to_vec(),
            _ => [&file.module[..], &path[..1]].concat(),
        };
        if let Some(next) = self.0.get(&module) {
            self.resolve(next, rest, hops)
        } else if file.defined.contains(first) {
            Some(file)
        } else if let Some(alias) = file.aliases.get(first) {
            through(alias, rest)
        } else {
            file.globs.iter().find_map(|glob| through(glob, path))
        }
    }

    fn imports(&self) -> Imports<'_> {
        const MAX_HOPS: u8 = 4;
        let mut imports = BTreeMap::new();
        for (module, file) in &self.0 {
            let found = (file.named.iter()).filter_map(|it| self.resolve(file, it, MAX_HOPS));
            let others = found.map(|it| &it.module).filter(|&it| it != module);
            imports.insert(module, others.collect());
        }
        imports
    }
}

/// The layers, from the table in docs/architecture.md.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|it| it.starts_with("Modules"));
    let cells = (section.unwrap().lines()).filter_map(|it| it.strip_prefix("| `")?.split_once('`'));
    cells.map(|(name, _)| name.to_owned()).collect()
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let layers = layers();
    let depth = |module: &Path| layers.iter().position(|it| Some(it) == module.first());
    let source = Crate::read();
    let mut faults = Vec::new();
    for (module, imports) in source.imports() {
        let is_entry_point =
            module.is_empty() || ["main", "fuzz", "internal"].contains(&&*module[0]);
        if !is_entry_point {
            assert!(depth(module).is_some(), "add `{}` to the table", module[0]);
            let below = imports.into_iter().filter(|it| depth(it) > depth(module));
            faults
                .extend(below.map(|it| format!("{} imports {}", module.join("::"), it.join("::"))));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// A file may use what the modules around it define: those are part of its own module.
#[test]
fn no_files_import_each_other_in_a_circle() {
    let source = Crate::read();
    let mut imports = source.imports();
    for (module, imports) in &mut imports {
        imports.retain(|it| !module.starts_with(it));
    }
    let circles = imports
        .keys()
        .filter_map(|start| shortest_circle(&imports, start));
    let circles: BTreeSet<_> = circles.map(|it| it.join(" -> ")).collect();
    assert!(circles.is_empty(), "{circles:#?}");
}

/// It begins with its first file by name, so that each of its files gives the same list.
fn shortest_circle(imports: &Imports<'_>, start: &Path) -> Option<Vec<String>> {
    let (mut chains, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(mut chain) = chains.pop_front() {
        let next = &imports[chain.last()?];
        if next.contains(start) {
            let first = (0..chain.len()).min_by_key(|&it| chain[it])?;
            chain.rotate_left(first);
            return Some(chain.iter().map(|it| it.join("::")).collect());
        }
        let unseen = next.iter().filter(|&&it| seen.insert(it));
        chains.extend(unseen.map(|&it| [&chain[..], &[it]].concat()));
    }
    None
}
