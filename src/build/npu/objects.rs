//! Each kernel as a core can link it: compiled by Peano, or ready as it is.

use std::path::Path;
use std::sync::Arc;

use object::read::archive::ArchiveFile;

use super::precompiled::{Preamble, Report};
use crate::arch::Generation;
use crate::build::context::{Context, add_peano};
use crate::build::form::Form;
use crate::build::plan::Symbols;
use crate::build::{Kernel, Step, headers};
use crate::cache::Product;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os;
use crate::tools::{Compile, Peano};

/// `e_machine` of every generation's objects.
const EM_AIE: u16 = 264;
const EM_X86_64: u16 = 62;

#[derive(Clone, Debug)]
pub(super) struct Object {
    pub bytes: Arc<[u8]>,
    pub form: Form,
    /// Whether Peano made it here, and so could make it in another form.
    pub is_compiled: bool,
}

impl Object {
    /// Compiles a source, to IR if it is to be merged. Anything else is taken as it is.
    pub fn of(
        context: &Context<'_>,
        kernel: &Kernel,
        generation: Option<Generation>,
        merge: bool,
    ) -> Result<Self> {
        let path = &kernel.path;
        let bytes = os::read(path)?;
        if let Some(form) = Form::of(path, &bytes)? {
            if let Some(generation) = generation {
                require_architecture(path, &bytes, generation)?;
            }
            return Ok(Self {
                bytes: bytes.into(),
                form,
                is_compiled: false,
            });
        }
        let generation = match generation {
            Some(generation) => generation,
            None => context.reading.device()?.generation(),
        };
        Ok(Self {
            bytes: compile(context, kernel, &compile_of(kernel, generation, merge))?,
            form: if merge { Form::Ir } else { Form::Machine },
            is_compiled: true,
        })
    }

    pub fn symbols(&self) -> Symbols {
        Symbols::of(&self.bytes)
    }

    pub fn suits(&self, merge: bool) -> bool {
        self.form != if merge { Form::Machine } else { Form::Ir }
    }
}

pub(in crate::build) fn compile_of(
    kernel: &Kernel,
    generation: Generation,
    merge: bool,
) -> Compile<'_> {
    Compile {
        source: &kernel.path,
        generation,
        defines: &kernel.options.defines,
        includes: &kernel.options.includes,
        flags: &kernel.options.flags,
        merge,
    }
}

fn compile(context: &Context<'_>, kernel: &Kernel, compile: &Compile<'_>) -> Result<Arc<[u8]>> {
    let peano = context.tools.peano()?;
    let title = kernel.title();
    let mut key = context
        .cache()
        .key("kernel", &format!("{title} {}", compile.merge));
    kernel.add_to(&mut key);
    key.value("the architecture", compile.generation.facts().architecture)
        .list("Peano's flags", peano.fixed_flags(compile));
    add_peano(&mut key, peano);

    let product = context.run(&Step::new("Compiling", title), &key, |work| {
        let folder = context.tools.work_folder()?;
        work.ignore(folder.path());
        let compilable = crate::build::pasted::compilable(kernel, folder.path())?;
        let compile = &compile_of(&compilable, compile.generation, compile.merge);
        let output = folder.path().join(if compile.merge {
            "kernel.ll"
        } else {
            "kernel.o"
        });
        let compiled = {
            let _slot = context.jobs().take(1);
            run_peano(context, peano, compile, &output)?
        };
        let arguments = peano.command(compile, &output).arguments;
        let is_launched = context.tools.is_launched();
        headers::observe(work, compiled.headers, &arguments, is_launched);
        let product = Product::new(()).file("object", os::read(&output)?);
        Ok(product.warnings(compiled.warnings))
    })?;
    Ok(product.only_file())
}

fn run_peano(
    context: &Context<'_>,
    peano: Peano<'_>,
    compile: &Compile<'_>,
    output: &Path,
) -> Result<Report> {
    let preamble = Preamble::of(context, peano, compile);
    if let Some(report) = preamble.as_ref().and_then(|it| it.compile(output)) {
        return Ok(report);
    }
    let compiled = peano.compile(compile, output)?;
    let report = Report {
        headers: headers::listed(&compiled.depfile),
        warnings: compiled.warnings,
    };
    preamble.inspect(|it| it.note(&report));
    Ok(report)
}

/// An object for another architecture can link, and then hangs the NPU.
fn require_architecture(path: &Path, bytes: &[u8], generation: Generation) -> Result<()> {
    let wanted = generation.facts().architecture;
    let members: Vec<_> = match ArchiveFile::parse(bytes) {
        Ok(archive) => (archive.members().map_while(|it| it.ok()?.data(bytes).ok())).collect(),
        Err(_) => vec![bytes],
    };
    let mut architectures = members.into_iter().filter_map(architecture);
    let Some(found) = architectures.find(|found| found != wanted) else {
        return Ok(());
    };
    let path = path.display();
    let message = format!("`{path}` was compiled for {found}, but {generation} needs {wanted}");
    Err(Error::new(ErrorKind::Invalid, message).help(format!(
        "give its source instead, or compile it with --target={wanted}-none-unknown-elf"
    )))
}

/// `None` if it is not an ELF file, or does not say.
fn architecture(bytes: &[u8]) -> Option<String> {
    let header = bytes
        .strip_prefix(b"\x7fELF")
        .and(bytes.first_chunk::<40>())?;
    let machine = u16::from_le_bytes([header[18], header[19]]);
    let flags = u32::from_le_bytes([header[36], header[37], header[38], header[39]]);
    let known = Generation::ALL.map(Generation::facts);
    match machine {
        EM_AIE if flags == 1 => Some("aie".to_owned()),
        EM_AIE => {
            (known.iter().find(|it| it.elf_flags == flags)).map(|it| it.architecture.to_owned())
        }
        EM_X86_64 => Some("x86-64".to_owned()),
        other => Some(format!("ELF machine {other}")),
    }
}
