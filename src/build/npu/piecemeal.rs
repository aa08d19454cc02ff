//! Builds one piece at a time, as a Makefile asks for them, with whichever of AMD's tools there are.
//!
//! | There is        | An object  | A PDI          | Control code   |
//! |-----------------|------------|----------------|----------------|
//! | aiecc and Peano | Peano's    | aiecc's        | aiecc's        |
//! | aiecc           | the host's | simulator-only | aiecc's        |
//! | neither         | the host's | simulator-only | simulator-only |

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flags::AieccFlags;
use super::objects::Object;
use super::{assembly, links, sequence, xclbin};
use crate::arch::Target;
use crate::artifact::{FiledDesign, FiledKernel, Headers, read_file};
use crate::build::context::{Context, Log};
use crate::build::filing::headers_among;
use crate::build::{Design, Inputs, Kernel, Language, Toolchain, checks, host_objects};
use crate::cache::{self, absolute};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result, Source};
use crate::format::{ControlCode, simulator_only};
use crate::os::{Digest, WorkFolder};
use crate::tools::Product;

/// A file that aiecc can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Output {
    Xclbin,
    Pdi,
    Instructions,
    InstructionsElf,
    /// Left out if there is no aiecc to place the design.
    PlacedDesign,
    /// Stands for a full ELF: a simulator-only xclbin, to be run by the design's own sequence.
    WholeDesign,
}

impl Output {
    pub fn is_control_code(self) -> bool {
        matches!(self, Self::Instructions | Self::InstructionsElf)
    }

    pub fn holds_kernels(self) -> bool {
        matches!(self, Self::Xclbin | Self::Pdi | Self::WholeDesign)
    }
}

#[derive(Debug)]
pub(crate) struct Piece {
    pub bytes: Arc<[u8]>,
    pub is_simulator_only: bool,
}

#[derive(Debug)]
pub(crate) struct Pieces<T> {
    pub made: T,
    pub warnings: Vec<Diagnostic>,
}

impl Toolchain {
    /// Compiles the only kernel of a design that needs only a device, and lists the headers that it read.
    pub(crate) fn compile_piece(&self, design: &Design) -> Result<Pieces<(Piece, Vec<PathBuf>)>> {
        self.in_context(design, |context, _| {
            let (kernel, has_peano) = (
                &context.kernels[0],
                context.tools.installation()?.peano.is_some(),
            );
            let (bytes, headers) = compile(context, kernel, has_peano)?;
            let paths = headers.iter().map(|it| PathBuf::from(&it.0)).collect();
            self.file_object(&bytes, FiledKernel::new(kernel), headers);
            Ok((
                Piece {
                    bytes,
                    is_simulator_only: !has_peano,
                },
                paths,
            ))
        })
    }

    /// The design's kernels are sources, or objects that [`Self::compile_piece`] has made.
    pub(crate) fn assemble_pieces(
        &self,
        design: &Design,
        wanted: &BTreeSet<Output>,
        folder: &WorkFolder,
    ) -> Result<Pieces<BTreeMap<Output, Piece>>> {
        self.in_context(design, |context, inputs| {
            let mut job = Job::new(context, inputs, wanted)?;
            if job.wants_kernels() {
                job.add_sources(self)?;
            }
            let restored = self.restore(&job.filed, folder);
            let kernels = &restored.map(|it| it.kernels).unwrap_or_default();
            // A host that asks for no control code makes its own, and never runs the sequence.
            let files = match wanted.iter().any(|it| it.is_control_code()) {
                true => checks::run_alongside(
                    &Context {
                        kernels,
                        ..*context
                    },
                    Target::Npu,
                    || job.run_aiecc(),
                ),
                false => job.run_aiecc(),
            };
            job.finish(self, &files?)
        })
    }

    /// Files a design that aiecc has built by itself, under the digests of its control code.
    pub(crate) fn file_loader(&self, design: &Design, digests: &[Digest]) -> Result<Pieces<()>> {
        self.in_context(design, |context, inputs| {
            let wanted = [Output::PlacedDesign].into();
            let mut job = Job::new(context, inputs, &wanted)?;
            job.add_sources(self)?;
            job.place(&job.run_aiecc()?)?;
            let digests = digests.iter().filter(|_| job.is_complete);
            digests.for_each(|it| self.file_design(it.as_ref(), &job.filed));
            Ok(())
        })
    }

    /// The design as aiecc places it, with its kernels' sources. `None` if there is no aiecc for that.
    pub(crate) fn place_design(&self, design: &Design) -> Result<Option<FiledDesign>> {
        let placed = self.in_context(design, |context, inputs| {
            let wanted = [Output::PlacedDesign].into();
            let mut job = Job::new(context, inputs, &wanted)?;
            job.add_sources(self)?;
            let files = job.run_aiecc()?;
            job.place(&files)?;
            Ok(files
                .contains_key(&Product::PlacedDesign)
                .then_some(job.filed))
        });
        placed.map(|it| it.made)
    }

    fn in_context<T>(
        &self,
        design: &Design,
        work: impl FnOnce(&Context<'_>, &Inputs) -> Result<T>,
    ) -> Result<Pieces<T>> {
        let tools = &self.tools(design);
        let inputs = &Inputs::load(design, tools)?;
        let reading = &inputs.read(design, tools, Target::Npu)?;
        let log = &Log::new(self, design, &inputs.source);
        let made = work(
            &Context::outside_a_build(inputs, reading, tools, log),
            inputs,
        )?;
        log.warn(self.cache.take_warnings());
        let warnings = log.warnings().into_iter();
        Ok(Pieces {
            made,
            warnings: warnings.map(|it| inputs.source.relocate(it)).collect(),
        })
    }
}

/// The object, by Peano or by the host's compiler.
fn compile(context: &Context<'_>, kernel: &Kernel, by_peano: bool) -> Result<(Arc<[u8]>, Headers)> {
    // This step is here only to learn what the one inside it has read.
    let mut key = context.cache().key("headers", &kernel.title());
    kernel.add_to(&mut key);
    let mut object = Arc::default();
    let lookup = key.run(
        |_| context.tools.runner().check_cancelled(),
        |whole| {
            whole.do_not_keep("the step inside it is kept");
            let context = &Context {
                cache: whole.cache(),
                ..*context
            };
            object = match by_peano {
                true => Object::of(context, kernel, None, false)?.bytes,
                false => host_objects::compile(context, &context.host_compiler()?, kernel)?,
            };
            Ok(cache::Product::new(()))
        },
    )?;
    let headers = headers_among(&lookup.dependencies, &[&absolute(&kernel.path)]);
    Ok((object, headers))
}

type Products = BTreeMap<Product, Arc<[u8]>>;

struct Job<'a> {
    context: &'a Context<'a>,
    wanted: &'a BTreeSet<Output>,
    /// Whether aiecc makes the control code, and whether it makes the PDI too.
    has_aiecc: bool,
    is_real: bool,
    filed: FiledDesign,
    /// Whether `filed` has the source of every object.
    is_complete: bool,
}

impl<'a> Job<'a> {
    fn new(
        context: &'a Context<'a>,
        inputs: &Inputs,
        wanted: &'a BTreeSet<Output>,
    ) -> Result<Self> {
        let (tools, has_cores) = (context.tools, !context.reading.outline.cores.is_empty());
        let installation = tools.installation()?;
        let is_found = installation.aiecc.is_some() && !wanted.contains(&Output::WholeDesign);
        let is_real = is_found && (installation.peano.is_some() || !has_cores);
        Ok(Self {
            context,
            wanted,
            has_aiecc: is_real || is_found && !tools.aiecc()?.places_after_compiling()?,
            is_real,
            filed: FiledDesign::new(context.design, inputs, &inputs.source),
            is_complete: true,
        })
    }

    fn wants_kernels(&self) -> bool {
        self.wanted.iter().any(|it| it.holds_kernels())
    }

    fn add_sources(&mut self, toolchain: &Toolchain) -> Result<()> {
        for kernel in self.context.kernels {
            let sources = match Language::of(&kernel.path) {
                Some(_) => Some(vec![(
                    FiledKernel::new(kernel),
                    compile(self.context, kernel, false)?.1,
                )]),
                None => toolchain.sources_of(&read_file(&kernel.path)?),
            };
            match &sources {
                None if self.is_real => self.context.log.warn([Diagnostic::warning(unknown(&kernel.path)).note("what links it will run only on an NPU")]),
                None => return Err(Error::new(ErrorKind::Unavailable, unknown(&kernel.path))
                    .help("delete it, as with `make clean`, and compile it under `npu-build exec` with `$PEANO_INSTALL_DIR/bin/clang++`")),
                Some(_) => {}
            }
            self.is_complete &= sources.is_some();
            for (source, headers) in sources.into_iter().flatten() {
                let object = kernel.object.clone();
                self.filed.kernels.push(FiledKernel { object, ..source });
                self.filed.headers.extend(headers);
            }
        }
        Ok(())
    }

    fn run_aiecc(&self) -> Result<Products> {
        let (context, reading) = (self.context, self.context.reading);
        if self.wanted.iter().any(|it| it.is_control_code()) {
            sequence::refuse_scalar_dependence(reading)?;
        }
        if !self.has_aiecc {
            return Ok(Products::new());
        }
        let wants = |output| self.wanted.contains(&output);
        let products = [
            (Product::Pdi, self.is_real && self.wants_kernels()),
            (
                Product::PlacedDesign,
                self.wants_kernels() || wants(Output::PlacedDesign),
            ),
            (Product::Instructions, wants(Output::Instructions)),
            (Product::InstructionsElf, wants(Output::InstructionsElf)),
        ];
        let products: Vec<_> = products.iter().filter(|it| it.1).map(|it| it.0).collect();
        let links = self.is_real && (self.wants_kernels() || !context.kernels.is_empty());
        let linked = links.then(|| links::link(context, super::generation(context)?));
        assembly::run_once(context, linked.transpose()?.as_ref(), &products)
    }

    /// Control code names channels and addresses, so the design is filed as aiecc has placed it.
    fn place(&mut self, files: &Products) -> Result<()> {
        let reading = self.context.reading;
        if let Some(placed) = files.get(&Product::PlacedDesign) {
            self.filed.file = format!("{} as aiecc placed it", reading.source.name());
            self.filed.text = Source::decode(&self.filed.file, placed)?.text().to_owned();
        }
        if self.is_real {
            links::use_staged_names(&reading.outline.links, &mut self.filed.kernels);
        }
        Ok(())
    }

    fn finish(
        mut self,
        toolchain: &Toolchain,
        files: &Products,
    ) -> Result<BTreeMap<Output, Piece>> {
        let reading = self.context.reading;
        let code = (files.get(&Product::Instructions)).and_then(|it| ControlCode::parse(it).ok());
        if let Some(code) = &code {
            sequence::refuse_omissions(reading, code)?;
        }
        self.place(files)?;
        let piece = |real: Option<&Arc<[u8]>>, stand_in: Vec<u8>| Piece {
            is_simulator_only: real.is_none(),
            bytes: real.cloned().unwrap_or_else(|| stand_in.into()),
        };
        let pdi = || piece(files.get(&Product::Pdi), self.filed.to_pdi());
        if let Some(real) = files.get(&Product::Pdi).filter(|_| self.is_complete) {
            toolchain.file_design(real, &self.filed);
        }
        let mut pieces = BTreeMap::new();
        for &output in self.wanted {
            let real = |product| files.get(&product).map(|it| piece(Some(it), Vec::new()));
            let made = match output {
                Output::Pdi => Some(pdi()),
                Output::Xclbin | Output::WholeDesign => {
                    let (flags, pdi) = (AieccFlags::new(self.context.aiecc_flags), pdi());
                    let bytes = xclbin::pack(reading, &flags, &pdi.bytes, code.as_ref())?.into();
                    Some(Piece { bytes, ..pdi })
                }
                Output::PlacedDesign => real(Product::PlacedDesign),
                Output::Instructions if self.has_aiecc => real(Product::Instructions),
                Output::InstructionsElf if self.has_aiecc => real(Product::InstructionsElf),
                Output::InstructionsElf => return Err(needs_aiecc("an ELF of instructions")),
                Output::Instructions if reading.outline.reconfigures => {
                    return Err(needs_aiecc("a sequence that loads devices"));
                }
                Output::Instructions => {
                    let sequence = self.filed.sequence_digest();
                    Some(piece(
                        None,
                        simulator_only::code_naming(reading.device()?, sequence),
                    ))
                }
            };
            pieces.extend(made.map(|it| (output, it)));
        }
        Ok(pieces)
    }
}

fn unknown(object: &Path) -> String {
    format!(
        "the simulator does not know the source of `{}`",
        object.display()
    )
}

fn needs_aiecc(what: &str) -> Error {
    Error::new(
        ErrorKind::Unavailable,
        format!("{what} cannot be built without AMD's tools"),
    )
    .help("`npu-build setup` installs them")
}
