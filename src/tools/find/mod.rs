//! The search for the tools. It only looks at variables and files, here or behind a launcher.

pub(crate) mod drop_ins;
mod package;
mod parts;
mod system;

use std::path::{Path, PathBuf};

use super::Settings;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::env;
use package::{SITE_PACKAGES, aiecc_in, site_package};

pub(crate) use package::Package;
pub(super) use parts::Part;
#[cfg(feature = "cli")]
pub(crate) use system::names_in;
pub(crate) use system::{System, ThisMachine};

/// The usual names of a project's virtual environment. `ironenv` is mlir-aie's own.
const ENVIRONMENT_NAMES: [&str; 4] = [".venv", "venv", "ironenv", "env"];
/// The link in [`own_folder`] to the environment that is in use.
pub(crate) const CURRENT: &str = "current";

/// The tools that were found, by their paths on the machine where they run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Installation {
    pub aiecc: Option<PathBuf>,
    pub mlir_aie: Option<Package>,
    pub peano: Option<Package>,
    pub python: Option<PathBuf>,
    pub aiebu: Option<PathBuf>,
    pub objcopy: Option<PathBuf>,
    pub archiver: Option<PathBuf>,
    /// The `PATH` on which aiecc finds these same programs.
    pub search_path: Vec<PathBuf>,
}

impl Installation {
    pub fn on_this_machine(settings: &Settings) -> Result<Self> {
        Search::new(&ThisMachine, settings, &[]).run()
    }
}

/// The folder that `npu-build setup` installs into.
#[cfg(feature = "cli")]
pub(crate) fn own_folder() -> Option<PathBuf> {
    Search::new(&ThisMachine, &Settings::default(), &[]).own_folder()
}

pub(super) struct Search<'a> {
    system: &'a dyn System,
    settings: &'a Settings,
    /// Folders of mlir-aie or Peano to try first, of those that the user did not name.
    hints: &'a [PathBuf],
}

/// A path that the user has given, and the flag or variable that gave it.
type Given = (PathBuf, &'static str);

impl<'a> Search<'a> {
    pub fn new(system: &'a dyn System, settings: &'a Settings, hints: &'a [PathBuf]) -> Self {
        Self {
            system,
            settings,
            hints,
        }
    }

    pub fn run(&self) -> Result<Installation> {
        let system = self.system;
        let (aiecc, mlir_aie) = self.mlir_aie()?;
        let peano = self.peano(mlir_aie.as_ref())?;

        let environment = mlir_aie.as_ref().and_then(Package::environment);
        let xrt = system
            .path_var("XILINX_XRT")
            .unwrap_or_else(|| "/opt/xilinx/xrt".into());
        let xrt = [xrt.join("bin"), "/opt/xilinx/aiebu/bin".into()];
        let search_path: Vec<_> = (mlir_aie.iter().map(Package::bin))
            .chain(environment.map(|folder| folder.join("bin")))
            .chain(
                system
                    .search_path()
                    .into_iter()
                    .filter(|it| it.is_absolute()),
            )
            .chain(xrt.into_iter().filter(|folder| system.is_folder(folder)))
            .collect();
        let llvm_path: Vec<_> = peano
            .iter()
            .map(Package::bin)
            .chain(search_path.clone())
            .collect();
        Ok(Installation {
            python: (search_path.iter())
                .flat_map(|folder| ["python3", "python"].map(|name| folder.join(name)))
                .find(|file| system.is_program(file)),
            aiebu: system.program_in(&search_path, "aiebu-asm".as_ref()),
            objcopy: system.program_in(&llvm_path, "llvm-objcopy".as_ref()),
            archiver: system.program_in(&llvm_path, "llvm-ar".as_ref()),
            aiecc,
            mlir_aie,
            peano,
            search_path,
        })
    }

    fn mlir_aie(&self) -> Result<(Option<PathBuf>, Option<Package>)> {
        let system = self.system;
        let (root, program) = self.given_mlir_aie();
        let what = "an installation of mlir-aie, with bin/aiecc or bin/aiecc.py";
        let mut package = match &root {
            // If aiecc is named separately, the folder need only hold the headers.
            Some((root, _)) if program.is_some() && system.is_folder(root) => {
                Some(Package::at(system, root))
            }
            Some(root) => Some(self.require(root, what, Package::mlir_aie(system, &root.0))?),
            None => None,
        };
        let program = match &program {
            Some(given) => {
                let found = Some(given.0.clone()).filter(|it| system.is_program(it));
                Some(self.require(given, "a program", found)?)
            }
            None if package.is_some() => None,
            None => {
                let mut folders = self.hints.iter().cloned().chain(self.environments());
                package = folders.find_map(|folder| Package::mlir_aie(system, &folder));
                let on_path = || {
                    self.on_path("aiecc".as_ref())
                        .or_else(|| self.on_path("aiecc.py".as_ref()))
                };
                package.is_none().then(on_path).flatten()
            }
        };
        let Some(program) = program else {
            let package = package.or_else(|| Package::mlir_aie(system, &self.own_environment()?));
            return Ok((
                package.as_ref().and_then(|it| aiecc_in(system, &it.root)),
                package,
            ));
        };
        let (program, its_package) = Package::of_program(system, program);
        Ok((Some(program), package.or(its_package)))
    }

    fn peano(&self, mlir_aie: Option<&Package>) -> Result<Option<Package>> {
        let system = self.system;
        if let Some(given) = self.given_peano() {
            let what = "an installation of Peano, with bin/clang++";
            return self
                .require(&given, what, Package::peano(system, &given.0))
                .map(Some);
        }
        let beside = mlir_aie.into_iter().flat_map(|Package { root, .. }| {
            let sibling = |name| root.with_file_name(name);
            [sibling("llvm-aie"), root.join("peano"), sibling("peano")]
        });
        // Any clang may be on PATH, or in a conda environment. Only Peano has the cores' C library.
        let on_path = system.search_path().into_iter().filter_map(|mut folder| {
            let has_library =
                |root: &Path| system.is_folder(&root.join("lib/aie2-none-unknown-elf"));
            (folder.pop() && has_library(&folder)).then_some(folder)
        });
        let own = std::iter::once_with(|| self.own_environment());
        let wheel = |folder: PathBuf| site_package(system, &folder, "llvm-aie");
        let mut candidates = (beside.chain(self.hints.iter().cloned()))
            .chain(self.environments().filter_map(wheel))
            .chain(on_path)
            .chain(own.flatten().filter_map(wheel));
        Ok(candidates.find_map(|root| Package::peano(system, &root)))
    }

    /// mlir-aie's folder and aiecc. Either flag overrides both variables.
    fn given_mlir_aie(&self) -> (Option<Given>, Option<Given>) {
        let Settings {
            mlir_aie, aiecc, ..
        } = self.settings;
        let (root, program, by) = match (mlir_aie, aiecc) {
            (None, None) => {
                let program = self.system.var("AIECC_PATH").map(PathBuf::from);
                (self.variable("MLIR_AIE_INSTALL_DIR"), program, "AIECC_PATH")
            }
            _ => (
                given(mlir_aie.as_ref(), "--mlir-aie"),
                aiecc.clone(),
                "--aiecc",
            ),
        };
        let program = program.map(|name| self.on_path(&name).unwrap_or(name));
        (root, given(program.as_ref(), by))
    }

    fn given_peano(&self) -> Option<Given> {
        given(self.settings.peano.as_ref(), "--peano")
            .or_else(|| self.variable("PEANO_INSTALL_DIR"))
    }

    fn variable(&self, name: &'static str) -> Option<Given> {
        Some((self.system.path_var(name)?, name))
    }

    fn on_path(&self, name: &Path) -> Option<PathBuf> {
        let is_bare = name.components().count() == 1;
        is_bare.then(|| self.system.program_in(&self.system.search_path(), name))?
    }

    /// A wrong path is an error, since to use another tool in its place would surprise the user.
    fn require<T>(&self, (path, by): &Given, what: &str, found: Option<T>) -> Result<T> {
        found.ok_or_else(|| {
            let fault = match self.system.resolve(path) {
                Some(_) => format!("is not {what}"),
                None => "does not exist".to_owned(),
            };
            let message = format!("{by} names `{}`, which {fault}", path.display());
            Error::new(ErrorKind::Unavailable, message)
                .help(format!(
                    "correct {by}, or leave it out to have the tools looked for"
                ))
                .note("`npu-build run` needs no toolchain: it can use the simulator")
        })
    }

    /// The active virtual environment, then those in or above the project or the working directory.
    fn environments(&self) -> impl Iterator<Item = PathBuf> {
        let system = self.system;
        let starts = self.settings.near.iter().map(PathBuf::as_path);
        // Anyone can leave a `.venv` in /tmp.
        let nearby = (starts
            .chain([Path::new(".")])
            .flat_map(|it| self.nearby(it)))
        .filter(|it| !system.glob(it, "pyvenv.cfg").is_empty() && system.is_trusted(it));
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter();
        active
            .filter_map(|name| system.path_var(name))
            .chain(nearby)
    }

    /// Where a virtual environment could be, in or above `start`.
    fn nearby(&self, start: &Path) -> Vec<PathBuf> {
        let start = self.system.resolve(&Path::new(".").join(start));
        let folders = start.iter().flat_map(|it| it.ancestors());
        folders
            .flat_map(|it| ENVIRONMENT_NAMES.map(|name| it.join(name)))
            .collect()
    }

    fn own_folder(&self) -> Option<PathBuf> {
        let home = || Some(self.system.path_var("HOME")?.join(".local/share"));
        Some(
            self.system
                .path_var("XDG_DATA_HOME")
                .or_else(home)?
                .join("npu-build/toolchains"),
        )
    }

    fn own_environment(&self) -> Option<PathBuf> {
        self.system.resolve(&self.own_folder()?.join(CURRENT))
    }

    /// Paths at which something appears when the missing tools are installed.
    pub fn places_to_install(&self) -> Vec<PathBuf> {
        let nearby = self.settings.near.iter().flat_map(|it| self.nearby(it));
        let sites = self
            .environments()
            .flat_map(|it| self.system.glob(&it, SITE_PACKAGES));
        let (root, program) = self.given_mlir_aie();
        let bins = root
            .map(|it| it.0.join("bin"))
            .into_iter()
            .chain(env::paths("PATH"));
        (self.own_folder().map(|it| it.join(CURRENT)).into_iter())
            .chain(nearby.map(|it| it.join("pyvenv.cfg")))
            .chain(sites.flat_map(|site| ["mlir_aie", "llvm-aie"].map(|it| site.join(it))))
            .chain(bins.map(|it| it.join("aiecc")))
            .chain(program.map(|it| it.0))
            .chain(self.given_peano().map(|it| it.0.join("bin/clang++")))
            .collect()
    }
}

fn given(path: Option<&PathBuf>, by: &'static str) -> Option<Given> {
    Some((std::path::absolute(path?).ok()?, by))
}
