//! Where the tools are, found by looking at files alone.

mod package;
mod parts;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Settings;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::env;

pub(crate) use package::{Package, names_in};
pub(super) use parts::Part;

/// What people call the virtual environment beside a project. `ironenv` is mlir-aie's own name.
const ENVIRONMENT_NAMES: [&str; 4] = [".venv", "venv", "ironenv", "env"];

/// The tools that there are, by the paths that they have where they run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Installation {
    pub aiecc: Option<PathBuf>,
    pub mlir_aie: Option<Package>,
    pub peano: Option<Package>,
    pub python: Option<PathBuf>,
    pub aiebu: Option<PathBuf>,
    pub objcopy: Option<PathBuf>,
    pub archiver: Option<PathBuf>,
    /// The `PATH` on which aiecc finds those very programs.
    pub search_path: Vec<PathBuf>,
}

/// The folder that `npu-build setup` installs into.
pub(crate) fn own_folder() -> Option<PathBuf> {
    let data = env::path("XDG_DATA_HOME").or_else(|| Some(env::path("HOME")?.join(".local/share")));
    Some(data?.join("npu-build/toolchains"))
}

/// The link in [`own_folder`] to the environment that is in use.
pub(crate) const CURRENT: &str = "current";

/// A path that the user has given, and how.
struct Given {
    path: PathBuf,
    by: &'static str,
}

impl Given {
    fn setting(path: &Option<PathBuf>, by: &'static str) -> Option<Self> {
        let path = std::path::absolute(path.as_ref()?).ok()?;
        Some(Self { path, by })
    }

    fn variable(by: &'static str) -> Option<Self> {
        env::path(by).map(|path| Self { path, by })
    }

    /// A variable that may also hold a name to look for on `PATH`.
    fn program_variable(by: &'static str) -> Option<Self> {
        let path = env::program(env::var(by)?).or_else(|| env::path(by))?;
        Some(Self { path, by })
    }

    fn program(&self) -> Result<PathBuf> {
        self.check(
            "a program",
            is_program(&self.path).then(|| self.path.clone()),
        )
    }

    /// A path that was given and is wrong is never passed over, since another tool would be a surprise.
    fn check<T>(&self, what: &str, found: Option<T>) -> Result<T> {
        found.ok_or_else(|| {
            let (by, path) = (self.by, self.path.display());
            let fault = match self.path.exists() {
                true => format!("is not {what}"),
                false => "does not exist".to_owned(),
            };
            Error::new(
                ErrorKind::Unavailable,
                format!("{by} names `{path}`, which {fault}"),
            )
            .help(format!(
                "correct {by}, or leave it out to have the tools looked for"
            ))
            .note("`npu-build run` needs no toolchain: it can use the simulator")
        })
    }
}

impl Installation {
    pub fn on_this_machine(settings: &Settings) -> Result<Self> {
        let (aiecc, mlir_aie) = find_mlir_aie(settings)?;
        let peano = find_peano(settings, mlir_aie.as_ref())?;

        let own_bin = mlir_aie.as_ref().map(Package::bin);
        let environment = mlir_aie.as_ref().and_then(Package::environment);
        let xrt = env::path("XILINX_XRT").unwrap_or_else(|| "/opt/xilinx/xrt".into());
        let xrt = [xrt.join("bin"), "/opt/xilinx/aiebu/bin".into()];
        let search_path: Vec<_> = own_bin
            .into_iter()
            .chain(environment.map(|folder| folder.join("bin")))
            .chain(env::paths("PATH").into_iter().filter(|it| it.is_absolute()))
            .chain(xrt.into_iter().filter(|folder| folder.is_dir()))
            .collect();

        let within = |folders: &[PathBuf], name: &str| {
            let mut files = folders.iter().map(|folder| folder.join(name));
            files.find(|file| is_program(file))
        };
        let peano_bin = Vec::from_iter(peano.as_ref().map(Package::bin));
        let llvm = |name| within(&peano_bin, name).or_else(|| within(&search_path, name));
        Ok(Self {
            python: (search_path.iter())
                .flat_map(|folder| ["python3", "python"].map(|name| folder.join(name)))
                .find(|file| is_program(file)),
            aiebu: within(&search_path, "aiebu-asm"),
            objcopy: llvm("llvm-objcopy"),
            archiver: llvm("llvm-ar"),
            aiecc,
            mlir_aie,
            peano,
            search_path,
        })
    }
}

fn find_mlir_aie(settings: &Settings) -> Result<(Option<PathBuf>, Option<Package>)> {
    let root = Given::setting(&settings.mlir_aie, "--mlir-aie");
    let program = Given::setting(&settings.aiecc, "--aiecc");
    let (root, program) = match (&root, &program) {
        (None, None) => (
            Given::variable("MLIR_AIE_INSTALL_DIR"),
            Given::program_variable("AIECC_PATH"),
        ),
        _ => (root, program),
    };
    let what = "an installation of mlir-aie, with bin/aiecc or bin/aiecc.py";
    let mut package = match &root {
        // With aiecc named apart, the folder need only hold the headers.
        Some(root) if program.is_some() && root.path.is_dir() => Some(Package::at(&root.path)),
        Some(root) => Some(root.check(what, Package::mlir_aie(&root.path))?),
        None => None,
    };
    let program = match &program {
        Some(given) => Some(given.program()?),
        None if package.is_some() => None,
        None => {
            package = environments(settings).find_map(|folder| Package::mlir_aie(&folder));
            let on_path = || env::program("aiecc").or_else(|| env::program("aiecc.py"));
            package.is_none().then(on_path).flatten()
        }
    };
    let Some(program) = program else {
        let own = || Package::mlir_aie(&own_folder()?.join(CURRENT).canonicalize().ok()?);
        let package = package.or_else(own);
        return Ok((package.as_ref().and_then(Package::aiecc), package));
    };
    let (program, home) = Package::behind(program);
    Ok((Some(program), package.or(home)))
}

fn find_peano(settings: &Settings, mlir_aie: Option<&Package>) -> Result<Option<Package>> {
    let given = Given::setting(&settings.peano, "--peano");
    if let Some(given) = given.or_else(|| Given::variable("PEANO_INSTALL_DIR")) {
        let what = "an installation of Peano, with bin/clang++";
        return given.check(what, Package::peano(&given.path)).map(Some);
    }
    let beside = mlir_aie.into_iter().flat_map(|Package { root, .. }| {
        let sibling = |name| root.with_file_name(name);
        [sibling("llvm-aie"), root.join("peano"), sibling("peano")]
    });
    // Any clang may be on PATH, or in a conda environment. Only Peano has the cores' C library.
    let on_path = env::paths("PATH").into_iter().filter_map(|mut folder| {
        let has_library = |root: &Path| root.join("lib/aie2-none-unknown-elf").is_dir();
        (folder.pop() && has_library(&folder)).then_some(folder)
    });
    let own = std::iter::once_with(|| own_folder()?.join(CURRENT).canonicalize().ok());
    let wheel = |folder: PathBuf| package::site_package(&folder, "llvm-aie");
    let mut candidates = beside
        .chain(environments(settings).filter_map(wheel))
        .chain(on_path)
        .chain(own.flatten().filter_map(wheel));
    Ok(candidates.find_map(|root| Package::peano(&root)))
}

/// The active virtual environment, then those in or above the project.
fn environments(settings: &Settings) -> impl Iterator<Item = PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter();
    let starts = settings.near.iter().map(PathBuf::as_path);
    let starts = starts.chain([Path::new(".")]);
    let nearby = starts
        .filter_map(|start| Path::new(".").join(start).canonicalize().ok())
        .flat_map(|start| start.ancestors().map(Path::to_owned).collect::<Vec<_>>())
        .flat_map(|folder| ENVIRONMENT_NAMES.map(|name| folder.join(name)))
        .filter(|folder| folder.join("pyvenv.cfg").is_file() && is_trusted(folder));
    active.filter_map(env::path).chain(nearby)
}

impl super::Tools {
    /// Paths at which something appears when the missing tools are installed.
    pub fn places_to_install(&self) -> Vec<PathBuf> {
        let mut places = Vec::from_iter(own_folder().map(|it| it.join(CURRENT)));
        for folder in self.settings.near.iter().flat_map(|it| it.canonicalize()) {
            let nearby = folder
                .ancestors()
                .flat_map(|it| ENVIRONMENT_NAMES.map(|name| it.join(name)));
            places.extend(nearby.map(|it| it.join("pyvenv.cfg")));
        }
        for lib in environments(&self.settings).map(|it| it.join("lib")) {
            let pythons = names_in(&lib)
                .into_iter()
                .filter(|it| it.starts_with("python3"));
            for site in pythons.map(|it| lib.join(it).join("site-packages")) {
                places.extend(["mlir_aie", "llvm-aie"].map(|it| site.join(it)));
            }
        }
        let Settings {
            aiecc,
            mlir_aie,
            peano,
            ..
        } = self.settings.clone();
        let aieccs = mlir_aie
            .into_iter()
            .chain(env::path("MLIR_AIE_INSTALL_DIR"));
        let bins = aieccs.map(|it| it.join("bin")).chain(env::paths("PATH"));
        places.extend(
            bins.map(|it| it.join("aiecc"))
                .chain(aiecc)
                .chain(env::path("AIECC_PATH")),
        );
        let peanos = peano.into_iter().chain(env::path("PEANO_INSTALL_DIR"));
        places.extend(peanos.map(|it| it.join("bin/clang++")));
        places
    }
}

/// Anyone can leave a `.venv` in /tmp, and nobody asked us to run what is in it.
fn is_trusted(folder: &Path) -> bool {
    let owners = [0, nix::unistd::geteuid().as_raw()];
    (folder.symlink_metadata()).is_ok_and(|metadata| owners.contains(&metadata.uid()))
}

fn is_program(path: &Path) -> bool {
    (path.metadata()).is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}
