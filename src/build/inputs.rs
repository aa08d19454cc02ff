//! A design's text and kernels, ready to be built.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::design::Origin;
use super::form::Form;
use super::npu::AieccFlags;
use super::{Design, Kernel, Language, is_script, scalars, tidied};
use crate::arch::{Parameter, Target};
use crate::design::{self, AieccOptions, Reading, Selection};
use crate::diagnostic::{Code, Error, ErrorKind, Result, Source, decode_text};
use crate::format::Kind;
use crate::os::has_extension;
use crate::tools::{Printed, ScriptKernel, Tools};

/// A core has 16 KiB for its program, so this leaves room for any debugging information.
const MAX_KERNEL_BYTES: u64 = 64 << 20;
const DATA_EXTENSIONS: [&str; 7] = ["npy", "npz", "safetensors", "csv", "tsv", "json", "gz"];

#[derive(Debug)]
pub(crate) struct Inputs {
    /// The MLIR. It is read once, so that the cache key and the tools see the same text.
    pub source: Arc<Source>,
    /// The user's and the script's, each with all its options.
    pub kernels: Vec<Kernel>,
    /// The script's come first, so that the user's win: aiecc takes the last of a repeated flag.
    pub aiecc_flags: Vec<String>,
    /// What the script printed, if the design is one.
    pub printed: Option<Arc<Printed>>,
    /// The scalars that `source` has constants for.
    values: scalars::Values,
}

impl Inputs {
    /// The design's own, with what aiecc's flags and release add to it.
    pub fn selection(&self, design: &Design, tools: &Tools, target: Target) -> Selection {
        // A file of flags that cannot be read is reported when aiecc is to run.
        let flags = AieccFlags::new(&self.aiecc_flags).expanded();
        // Looking behind a launcher starts a process, which only a build for an NPU may do.
        let can_look = target == Target::Npu || !tools.is_launched();
        let guards_queues = can_look && tools.guards_queues();
        Selection {
            aiecc: AieccOptions::new(flags.as_deref().unwrap_or(&self.aiecc_flags), guards_queues),
            ..design.selection.clone()
        }
    }

    /// The design as aiecc would take it.
    pub fn read(&self, design: &Design, tools: &Tools, target: Target) -> Result<Reading> {
        design::read(
            Arc::clone(&self.source),
            &self.selection(design, tools, target),
        )
    }

    /// Reads the design's file, or runs its script.
    pub fn load(design: &Design, tools: &Tools) -> Result<Self> {
        refuse_misuse(design)?;
        for name in &design.allowed {
            name.parse::<Code>()?;
        }
        let printed = match (&design.printed, design.path()) {
            (None, Some(path)) if is_script(path) => {
                let (arguments, device) = (&design.script_arguments, design.selection.device);
                Some(Arc::new(tools.run_script(path, arguments, device)?))
            }
            (printed, _) => printed.clone(),
        };
        let source = match (&printed, &design.origin) {
            (Some(printed), _) => Arc::clone(&printed.mlir),
            (None, Origin::Text(source)) => Arc::clone(source),
            (None, Origin::File(path)) => Arc::new(read_mlir(path)?),
        };
        let (source, values) = scalars::apply(design, source)?;
        let declared = printed.as_ref().map_or(&[][..], |it| &it.kernels);
        let mut kernels = Vec::new();
        for kernel in merged(&design.kernels, declared) {
            let kernel = design.effective(&kernel)?;
            kernel.options.validate()?;
            check_kernel_file(&kernel.path)?;
            if !kernels.contains(&kernel) {
                kernels.push(kernel);
            }
        }
        let scripts = printed.iter().flat_map(|it| &it.aiecc_flags);
        Ok(Self {
            source,
            kernels,
            aiecc_flags: scripts.chain(&design.aiecc_flags).cloned().collect(),
            printed,
            values,
        })
    }

    /// Gives the design's parameters the names and the values that the user chose.
    pub fn describe(&self, design: &Design, parameters: &mut Option<Vec<Parameter>>) -> Result<()> {
        for (index, parameter) in parameters.iter_mut().flatten().enumerate() {
            let value = self.values.iter().find(|it| it.0 == index);
            parameter.value = value.map(|it| it.1.bits());
        }
        design.apply_names(parameters)
    }

    /// The files, beyond the design's own, that loading has read.
    pub fn files_read(&self) -> impl Iterator<Item = &Path> {
        let scripts = self.printed.iter().flat_map(|it| &it.files_read);
        let flag_files = self.kernels.iter().flat_map(|it| &it.options.flag_files);
        scripts
            .chain(flag_files.map(|it| &it.path))
            .map(PathBuf::as_path)
    }
}

fn read_mlir(path: &Path) -> Result<Source> {
    let (name, bytes) = (path.display().to_string(), Source::read_bytes(path)?);
    let refuse = |what: &str, help: &str| {
        Err(Error::new(
            ErrorKind::Invalid,
            format!("`{name}` is {what}, not a design"),
        )
        .help(help))
    };
    let give_mlir = "give the MLIR that an IRON program prints, or the Python file itself";
    match Kind::of(&bytes) {
        Kind::LfsPointer => Err(Kind::LfsPointer.refusal(&format!("`{name}`"), "a design")),
        kind @ (Kind::Xclbin | Kind::ControlCode) => refuse(
            kind.description(),
            "`npu-build run` and `npu-build inspect` take what is already built",
        ),
        kind @ (Kind::Pdi | Kind::Elf | Kind::Empty) => refuse(kind.description(), give_mlir),
        _ => match Source::decode(&name, &bytes)? {
            source if Language::of(path).is_some() && !source.text().contains("aie.device") => {
                refuse("C or C++", "put the design first, and its kernels after it")
            }
            source => Ok(tidied(source)),
        },
    }
}

/// Refuses what cannot be a kernel from its size and its first bytes, before anything reads it all.
pub(crate) fn check_kernel_file(path: &Path) -> Result<()> {
    let unreadable = |cause| Error::io("read", path, cause);
    let refuse = |kind, what: &str| Error::new(kind, format!("`{}` is {what}", path.display()));
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() {
        let help = "a kernel is a C++ or C source, an object, an archive, or LLVM IR";
        return Err(refuse(ErrorKind::Usage, "not a regular file").help(help));
    }
    let mut start = Vec::new();
    let file = File::open(path).map_err(unreadable)?;
    file.take(4096)
        .read_to_end(&mut start)
        .map_err(unreadable)?;

    let is_source = matches!(Form::of(path, &start), Ok(None));
    let is_named_data = DATA_EXTENSIONS.iter().any(|it| has_extension(path, it));
    let text = decode_text(&start);
    let is_numeric = |c: char| c.is_ascii_digit() || c.is_whitespace() || "+-.,;eE".contains(c);
    let is_numbers = !text.trim().is_empty() && text.chars().all(is_numeric);
    if is_source && (is_named_data || text.contains('\0') || is_numbers) {
        let help = format!(
            "`npu-build run` takes data as `--in ARG={}`",
            path.display()
        );
        return Err(refuse(ErrorKind::Usage, "data, not a kernel").help(help));
    }
    if metadata.len() > MAX_KERNEL_BYTES {
        let what = format!(
            "larger than the limit of {} MiB for a kernel",
            MAX_KERNEL_BYTES >> 20
        );
        return Err(refuse(ErrorKind::Invalid, &what));
    }
    Ok(())
}

fn refuse_misuse(design: &Design) -> Result<()> {
    let is_design = |path: &&Path| is_script(path) || has_extension(path, "mlir");
    let misplaced = design.kernels.iter().map(|it| &*it.path).find(is_design);
    if let Some(misplaced) = misplaced {
        let message = format!("`{}` is a design, not a kernel", misplaced.display());
        let help = match design.path().filter(|path| Language::of(path).is_some()) {
            Some(kernel) => format!("put the design first, and `{}` after it", kernel.display()),
            None => "build one design at a time, or declare several in an npu.toml".to_owned(),
        };
        return Err(Error::new(ErrorKind::Usage, message).help(help));
    }
    if !design.script_arguments.is_empty() && !design.path().is_some_and(is_script) {
        let message = format!("`{}` is not a script, and takes no arguments", design.name);
        return Err(Error::new(ErrorKind::Usage, message).help("what follows `--` is for a .py"));
    }
    Ok(())
}

/// The user's kernels and the script's. If both name the same object, the user's is kept.
fn merged(given: &[Kernel], declared: &[ScriptKernel]) -> Vec<Kernel> {
    let is_replaced = |it: &&ScriptKernel| {
        let mut objects = given.iter().flat_map(|kernel| &kernel.object);
        objects.any(|object| *object == it.object)
    };
    let declared: Vec<_> = declared.iter().filter(|it| !is_replaced(it)).collect();
    let is_repeated = |kernel: &&Kernel| {
        let same =
            |it: &&ScriptKernel| it.source.canonicalize().ok() == kernel.path.canonicalize().ok();
        **kernel == Kernel::new(&kernel.path) && declared.iter().any(same)
    };
    let from_script = declared.iter().map(|it| Kernel {
        prefix: it.prefix.clone(),
        renames: it.renames.clone(),
        ..Kernel::new(&it.source).flags(&it.flags).object(&it.object)
    });
    let own = given.iter().filter(|kernel| !is_repeated(kernel));
    own.cloned().chain(from_script).collect()
}
