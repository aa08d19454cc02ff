//! A design, with its kernels and build options.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::npu::AieccFlags;
use super::{CompileOptions, Kernel};
use crate::arch::{Device, Parameter};
use crate::artifact::Extra;
use crate::design::Selection;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result, Source, counted};
use crate::os::has_extension;
use crate::tools::Printed;
use crate::tools::host::Instrumentation;

/// An IRON design and its kernels. [`Toolchain::build`](crate::Toolchain::build) builds it.
///
/// ```no_run
/// use npu_build::{Design, Kernel};
///
/// let design = Design::open("design.mlir")?.kernel(Kernel::new("mul.cc").define("TILE", 1024));
/// # Ok::<(), npu_build::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Design {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    /// What its script has given, if that has run already.
    pub(crate) printed: Option<Arc<Printed>>,
    /// As given, without the shared options: see [`Self::effective`].
    pub(crate) kernels: Vec<Kernel>,
    /// Options for every kernel. A kernel's own take precedence.
    pub(crate) shared: CompileOptions,
    pub(crate) selection: Selection,
    pub(crate) parameter_names: Vec<String>,
    /// The scalars that it is built for: each by name or position, with its value.
    pub(crate) values: Vec<(String, String)>,
    pub(crate) script_arguments: Vec<OsString>,
    pub(crate) aiecc_flags: Vec<String>,
    pub(crate) extras: BTreeSet<Extra>,
    /// Whether faults that are found before a run stop the build.
    pub(crate) check: bool,
    /// The codes of findings that are not to be reported.
    pub(crate) allowed: BTreeSet<String>,
    /// How kernels are compiled for the simulator.
    pub(crate) instrumentation: Instrumentation,
}

/// Where a design's text comes from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// MLIR, or a Python script that prints it.
    File(PathBuf),
    Text(Arc<Source>),
}

impl Design {
    /// The design in an MLIR file, or the one that a Python script prints.
    ///
    /// The file is read by each build. The design is named after its stem.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let metadata = fs::metadata(path).map_err(|cause| Error::io("read", path, cause))?;
        if metadata.is_dir() {
            let message = format!("`{}` is a folder, not a design", path.display());
            return Err(Error::new(ErrorKind::Usage, message).help("name its .mlir or .py file"));
        }
        Ok(Self::from_file(path.to_owned()))
    }

    /// A design from text that the program has generated or embedded.
    pub fn from_mlir(name: &str, mlir: &str) -> Result<Self> {
        let source = Source::decode(format!("{name}.mlir"), mlir.as_bytes())?;
        Ok(Self::new(name.to_owned(), Origin::Text(Arc::new(source))))
    }

    /// As [`Self::open`], but a missing file is noticed only by a build.
    pub(crate) fn from_file(path: PathBuf) -> Self {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::new(name.into_owned(), Origin::File(path))
    }

    pub(super) fn new(name: String, origin: Origin) -> Self {
        Self {
            name,
            origin,
            printed: None,
            kernels: Vec::new(),
            shared: CompileOptions::default(),
            selection: Selection::default(),
            parameter_names: Vec::new(),
            values: Vec::new(),
            script_arguments: Vec::new(),
            aiecc_flags: Vec::new(),
            extras: BTreeSet::new(),
            check: true,
            allowed: BTreeSet::new(),
            instrumentation: Instrumentation::default(),
        }
    }

    /// Names the artifact and its files.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Adds a kernel. A path will do for one that needs no options.
    pub fn kernel(mut self, kernel: impl Into<Kernel>) -> Self {
        self.kernels.push(kernel.into());
        self
    }

    /// Defines a macro for every kernel that does not define it itself.
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        self.shared.defines.push(format!("{name}={value}"));
        self
    }

    /// Searches a folder for every kernel's headers.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.shared.includes.push(folder.into());
        self
    }

    /// Passes flags to Peano for every kernel, as [`Kernel::flags`] does for one.
    pub fn kernel_flags(mut self, flags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.shared.extend(flags, Path::new(""));
        self
    }

    /// Passes flags to aiecc.
    pub fn aiecc_flags(mut self, flags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.aiecc_flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Passes arguments to the design's Python script.
    pub fn script_args(mut self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        let arguments = arguments.into_iter().map(Into::into);
        self.script_arguments.extend(arguments);
        self
    }

    /// Builds for `device`, in place of the design's own or of a placeholder such as `NPUDEVICE`.
    pub fn device(mut self, device: Device) -> Self {
        self.selection.device = Some(device);
        self
    }

    /// Chooses an `aie.device` by its symbol, in a module with several.
    pub fn device_symbol(mut self, symbol: impl Into<String>) -> Self {
        self.selection.device_symbol = Some(symbol.into());
        self
    }

    /// Chooses a runtime sequence by its symbol, in a device with several.
    pub fn sequence(mut self, symbol: impl Into<String>) -> Self {
        self.selection.sequence = Some(symbol.into());
        self
    }

    /// Names the sequence's arguments, in order. IRON prints them as `arg0`, `arg1` and so on.
    pub fn parameter_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.parameter_names = names.into_iter().map(Into::into).collect();
        self
    }

    /// Builds the sequence for one value of a scalar argument, which is given by name or position.
    ///
    /// An NPU's instructions are fixed, so a sequence that depends on a scalar needs this. A build for
    /// another value makes only the instructions again. Runs may leave the argument out, and any
    /// other value is refused.
    pub fn arg(mut self, name: &str, value: impl Display) -> Self {
        self.values.push((name.to_owned(), value.to_string()));
        self
    }

    /// Asks for a further output of aiecc, beside the xclbin and the instructions.
    pub fn emit(mut self, extra: Extra) -> Self {
        self.extras.insert(extra);
        self
    }

    /// Builds the design without looking for faults in it, as `--no-check` does.
    pub fn no_check(mut self) -> Self {
        self.check = false;
        self
    }

    /// Silences the findings that have this [code](crate::Diagnostic::code). One that no finding
    /// has fails the build.
    pub fn allow(mut self, code: impl Into<String>) -> Self {
        self.allowed.insert(code.into());
        self
    }

    /// The design's file, if it has one.
    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::File(path) => Some(path),
            Origin::Text(_) => None,
        }
    }

    /// Where the design's file is, or else the working directory.
    pub(crate) fn folder(&self) -> &Path {
        let parent = self.path().and_then(Path::parent);
        let parent = parent.filter(|it| !it.as_os_str().is_empty());
        parent.unwrap_or(Path::new("."))
    }

    pub(crate) fn allows(&self, finding: &Diagnostic) -> bool {
        finding.code().is_some_and(|it| self.allowed.contains(it))
    }

    /// Gives the parameters, if they are known, the names that the user chose.
    pub(crate) fn apply_names(&self, parameters: &mut Option<Vec<Parameter>>) -> Result<()> {
        let (title, names) = (&self.name, &self.parameter_names);
        let Some(parameters) = parameters else {
            return Ok(());
        };
        if names.len() > parameters.len() {
            let (has, given) = (counted(parameters.len(), "argument"), names.join(", "));
            let message = format!("`{title}` has {has}, but more are named: {given}");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        if let Some(name) = names.iter().find(|it| it.parse::<usize>().is_ok()) {
            let message =
                format!("an argument of `{title}` is named `{name}`, which reads as a position");
            return Err(Error::new(ErrorKind::Usage, message).help("begin the name with a letter"));
        }
        for (parameter, name) in parameters.iter_mut().zip(names) {
            parameter.name.clone_from(name);
        }
        let is_repeated =
            |name: &&String| parameters.iter().filter(|it| it.name == **name).count() > 1;
        names.iter().find(is_repeated).map_or(Ok(()), |name| {
            let message = format!("two arguments of `{title}` are named `{name}`");
            Err(Error::new(ErrorKind::Usage, message))
        })
    }

    /// The options that affect the outputs, as text that holds no path.
    pub(super) fn options_as_text(&self) -> String {
        let flags = AieccFlags::new(&self.aiecc_flags);
        let flags: Vec<_> = flags.without_paths().collect();
        let values = self
            .values
            .iter()
            .map(|(name, value)| format!(" {name}={value}"));
        serde_json::json!([self.selection, flags, self.extras]).to_string()
            + &String::from_iter(values)
    }

    /// `kernel` with all the options that it is compiled with.
    pub(crate) fn effective(&self, kernel: &Kernel) -> Result<Kernel> {
        Ok(Kernel {
            options: kernel.options.over(&self.shared).with_flag_files_read()?,
            ..kernel.clone()
        })
    }
}

/// Whether the name says that the file is a Python script.
pub(crate) fn is_script(path: &Path) -> bool {
    has_extension(path, "py")
}

impl<P: AsRef<Path>> From<P> for Kernel {
    fn from(path: P) -> Self {
        Self::new(path.as_ref())
    }
}
