//! Makes each file that the design links, from the kernels that the plan assigns to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Files;
use super::objects::Object;
use crate::arch::{Generation, Target};
#[cfg(feature = "cli")]
use crate::artifact::FiledKernel;
use crate::build::context::{Context, add_tool, add_values};
use crate::build::form::Form;
use crate::build::plan::{Member, Plan, is_named_for};
use crate::build::{Kernel, Step, checks};
use crate::cache::Product;
use crate::design::Link;
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result, Span};
use crate::os;

/// Takes the place of a file that the cores use nothing from.
const EMPTY_ARCHIVE: &[u8] = b"!<arch>\n";
const LONGEST_NAME: usize = 200;

#[derive(Debug, Default)]
pub(super) struct Linked {
    pub files: Files,
    /// Where the design names a file that is staged under another name, and that name.
    pub renamed_files: Vec<(Span, String)>,
    pub used_peano: bool,
}

struct Linker<'a> {
    context: &'a Context<'a>,
    generation: Option<Generation>,
    kernels: Vec<Kernel>,
    /// One for each kernel.
    objects: Vec<Object>,
}

pub(super) fn link(context: &Context<'_>, generation: Option<Generation>) -> Result<Linked> {
    let links = &context.reading.outline.links;
    let objects = context.jobs().map(context.kernels, |kernel| {
        let is_merged = links.iter().any(|it| it.merge && is_named_for(kernel, it))
            || !links.is_empty() && links.iter().all(|it| it.merge);
        Object::of(context, kernel, generation, is_merged)
    })?;
    let mut linker = Linker {
        context,
        generation,
        kernels: context.kernels.to_vec(),
        objects,
    };
    let plan = match linker.plan() {
        // A plan needs the kernels' symbols, which a dry run lacks.
        Err(_) if context.tools.runner().is_recording() && !context.kernels.is_empty() => {
            return Ok(Linked::default());
        }
        plan => plan?,
    };

    let pairs: Vec<_> = links.iter().zip(&plan.links).collect();
    let files = context
        .jobs()
        .map(&pairs, |(link, members)| linker.file(link, members))?;
    let mut linked = Linked {
        used_peano: linker.objects.iter().any(|it| it.is_compiled),
        ..Linked::default()
    };
    for (index, (link, bytes)) in links.iter().zip(files).enumerate() {
        let name = staged_name(index, &link.file);
        if name != link.file {
            let places = link.spans.iter().map(|&span| (span, name.clone()));
            linked.renamed_files.extend(places);
        }
        linked.files.insert(name, bytes);
    }
    if context.reading.model.is_err() {
        linker.stage_all(&mut linked.files);
    }
    Ok(linked)
}

impl Linker<'_> {
    fn plan(&mut self) -> Result<Plan> {
        let context = self.context;
        let mut symbols: Vec<_> = self.objects.iter().map(Object::symbols).collect();
        let draft = context.planner(&self.kernels, &symbols).draft()?;
        for (link, members) in context.reading.outline.links.iter().zip(&draft.links) {
            if members.is_empty()
                && let Some(kernel) = self.prebuilt(link)
            {
                checks::ready_object(context, &kernel.path)?;
                let object = Object::of(context, &kernel, self.generation, link.merge)?;
                symbols.push(object.symbols());
                self.objects.push(object);
                self.kernels.push(kernel);
            }
        }
        let planner = context.planner(&self.kernels, &symbols);
        let plan = planner.plan()?;
        let objects: Vec<_> = self.objects.iter().map(|it| &*it.bytes).collect();
        checks::kernels(context, planner, &plan, Target::Npu, &objects)?;
        Ok(plan)
    }

    /// The file itself, if it is beside the design, where aiecc alone would find it too.
    fn prebuilt(&self, link: &Link) -> Option<Kernel> {
        let path = self
            .context
            .design
            .path()?
            .with_file_name("")
            .join(&link.file);
        self.context.whole?.read(&path);
        path.is_file().then(|| {
            let message = format!(
                "no kernel was given for `{}`, so it is linked as it is",
                link.file
            );
            self.context
                .log
                .warn([Diagnostic::new_note(message).coded(Code::ReadyObject)]);
            Kernel::new(path).object(&link.file)
        })
    }

    fn file(&self, link: &Link, members: &[Member]) -> Result<Arc<[u8]>> {
        let objects = members.iter().map(|member| self.object_for(link, member));
        let objects = objects.collect::<Result<Vec<_>>>()?;
        match (members, &objects[..]) {
            ([], _) if link.finished_core => Err(self.refuse(link, "is not beside the design")),
            ([], _) if link.merge => Ok(Arc::default()),
            ([], _) => Ok(EMPTY_ARCHIVE.into()),
            // A linker looks at the content, so an object may have an archive's name.
            ([only], [object]) if only.renames.is_empty() => Ok(Arc::clone(&object.bytes)),
            ([_, _, ..], _) if link.merge => Err(self
                .refuse(link, "is merged, and so cannot be made of several kernels")
                .help("include the others' sources in one of them")),
            _ => self.combine(link, members, &objects),
        }
    }

    /// The member's object, compiled again if `link` needs it in the other form.
    fn object_for(&self, link: &Link, member: &Member) -> Result<Object> {
        let (kernel, object) = (&self.kernels[member.kernel], &self.objects[member.kernel]);
        if object.suits(link.merge) {
            return Ok(object.clone());
        }
        if object.is_compiled {
            return Object::of(self.context, kernel, self.generation, link.merge);
        }
        let (name, wanted) = (
            kernel.name(),
            if link.merge { "LLVM IR" } else { "an object" },
        );
        let error = self.refuse(link, &format!("must be {wanted}, which `{name}` is not"));
        Err(error.help("give the kernel's source"))
    }

    /// Renames the members' symbols, and archives them if there are several.
    fn combine(&self, link: &Link, members: &[Member], objects: &[Object]) -> Result<Arc<[u8]>> {
        let context = self.context;
        let peano = context.tools.peano()?;
        let mut key = context.cache().key("link", &link.file);
        key.folder("the design's folder", context.design.folder());
        for (member, object) in members.iter().zip(objects) {
            let mut names = member.renames.iter().flat_map(|(old, new)| [old, new]);
            names.try_for_each(|name| require_plain(name))?;
            let name = self.kernels[member.kernel].name();
            key.value(&format!("the code of `{name}`"), &object.bytes);
            add_values(&mut key, "the new name of", &member.renames);
        }
        add_tool(&mut key, &peano.renaming_identity());

        let product = context.run(&Step::new("Linking", &link.file), &key, |_| {
            let folder = context.tools.work_folder()?;
            let _slot = context.jobs().take(1);
            let mut paths: Vec<PathBuf> = Vec::new();
            for (member, object) in members.iter().zip(objects) {
                let name = format!("{}.{}", paths.len(), extension(object));
                let path = folder.write(name, &object.bytes)?;
                if !member.renames.is_empty() {
                    peano.rename(&path, &member.renames)?;
                }
                paths.push(path);
            }
            let mut output = paths[0].clone();
            if paths.len() > 1 {
                output = folder.path().join("all.a");
                peano.archive(&paths, &output)?;
            }
            Ok(Product::new(()).file("linked", os::read(&output)?))
        })?;
        Ok(product.only_file())
    }

    /// Stages every kernel under its usual name, in case the design links it in a way not known here.
    fn stage_all(&self, files: &mut Files) {
        for (kernel, object) in self.kernels.iter().zip(&self.objects) {
            let usual = Path::new(&kernel.name()).with_extension(extension(object));
            let name = (kernel.object.clone()).unwrap_or_else(|| usual.display().to_string());
            if is_plain_file_name(&name) {
                files
                    .entry(name)
                    .or_insert_with(|| Arc::clone(&object.bytes));
            }
        }
    }

    fn refuse(&self, link: &Link, why: &str) -> Error {
        let place = link
            .spans
            .first()
            .map(|&it| self.context.reading.source.place(it));
        Error::new(ErrorKind::Design, format!("`{}` {why}", link.file)).label(place, "")
    }
}

fn extension(object: &Object) -> &'static str {
    match object.form {
        Form::Machine if object.bytes.starts_with(EMPTY_ARCHIVE) => "a",
        Form::Machine => "o",
        Form::Ir => "ll",
        Form::Bitcode => "bc",
    }
}

/// Gives each kernel's object the name that it has in the design that aiecc has placed.
#[cfg(feature = "cli")]
pub(super) fn use_staged_names(links: &[Link], kernels: &mut [FiledKernel]) {
    for object in kernels.iter_mut().filter_map(|it| it.object.as_mut()) {
        if let Some(index) = links.iter().position(|it| it.file == *object) {
            *object = staged_name(index, object);
        }
    }
}

/// The design's name for the file, if that is safe in a folder, a linker script and a command.
/// Otherwise a new one, which cannot clash because no safe name starts with `_`.
fn staged_name(index: usize, file: &str) -> String {
    if is_plain_file_name(file) {
        return file.to_owned();
    }
    let last = file.rsplit('/').next().unwrap_or(file);
    let plain: String = last.chars().filter(|&c| is_plain(c)).collect();
    format!(
        "_{index}_{}",
        &plain[plain.len().saturating_sub(LONGEST_NAME)..]
    )
}

fn is_plain_file_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= LONGEST_NAME
        && name.chars().all(is_plain)
        && [".o", ".a", ".ll", ".bc"]
            .iter()
            .any(|it| name.ends_with(it))
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

/// Refuses a symbol that a tool could take for a path, a flag or several words.
pub(super) fn require_plain(symbol: &str) -> Result<()> {
    let is_allowed = |c: char| is_plain(c) || c == '$';
    if !symbol.is_empty() && !symbol.starts_with('-') && symbol.chars().all(is_allowed) {
        return Ok(());
    }
    let message = format!("the symbol {symbol:?} cannot be given to the tools");
    Err(Error::new(ErrorKind::Design, message).help("name it with letters, digits and `_`"))
}
