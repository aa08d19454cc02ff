//! Designs as part of a crate: [`Build`] in its build script, [`include_design!`] in its code.
//!
//! ```text
//! build.rs ─ Build ─ builds (prebuilt, or the toolchain) ─ bindings ─ OUT_DIR
//!                                                                        │
//! lib.rs ─ include_design! ─ Embedded ─ Session ◄────────────────────────┘
//! ```

mod bindings;
mod builds;
mod embedded;
pub(crate) mod identifier;
mod prebuilt;
mod protocol;

use std::path::PathBuf;
use std::process;

pub use embedded::Embedded;

use crate::arch::Device;
use crate::build::{Design, Toolchain};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::manifest::{Entry, Group, Manifest};
use builds::Builder;
use protocol::Cargo;

/// Builds designs in a build script, for [`include_design!`](crate::include_design) to embed.
///
/// ```no_run
/// // In build.rs:
/// npu_build::Build::new().manifest("npu.toml").compile();
/// ```
///
/// It tells Cargo every file and variable to watch, takes its jobs from Cargo's jobserver, and
/// passes warnings on. Paths start from the crate's folder.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is built until `compile` is called"]
pub struct Build {
    manifests: Vec<PathBuf>,
    designs: Vec<Design>,
    groups: Vec<Group>,
    devices: Vec<Device>,
    simulator: bool,
    prebuilt: Option<PathBuf>,
    toolchain: Option<Toolchain>,
}

impl Build {
    /// A build with no designs yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds every design of an npu.toml.
    pub fn manifest(mut self, path: impl Into<PathBuf>) -> Self {
        self.manifests.push(path.into());
        self
    }

    /// Adds a design.
    pub fn design(mut self, design: Design) -> Self {
        self.designs.push(design);
        self
    }

    /// Adds designs that are [fused](crate::Artifact::fuse) under `name`, as `[fuse]` does in npu.toml.
    pub fn fuse(mut self, name: &str, designs: impl IntoIterator<Item = Design>) -> Self {
        let first = self.designs.len();
        self.designs.extend(designs);
        let members = self.designs[first..].iter().map(|it| it.name.clone());
        self.groups.push(Group {
            name: name.to_owned(),
            members: members.collect(),
        });
        self
    }

    /// Builds every design for each of these devices, in place of its own.
    pub fn devices(mut self, devices: impl IntoIterator<Item = Device>) -> Self {
        self.devices = devices.into_iter().collect();
        self
    }

    /// With `true`, builds for the simulator as well.
    ///
    /// A debug build then gets by without AMD's tools, with a warning. A release build does not,
    /// unless `NPU_BUILD_BACKEND` is `sim`.
    pub fn simulator(mut self, simulator: bool) -> Self {
        self.simulator = simulator;
        self
    }

    /// Uses the artifacts that `npu-build -o FOLDER` left, for as long as they match the sources.
    pub fn prebuilt(mut self, folder: impl Into<PathBuf>) -> Self {
        self.prebuilt = Some(folder.into());
        self
    }

    /// Uses these tools and this cache, in place of [the environment's](Toolchain::from_env).
    pub fn toolchain(mut self, toolchain: Toolchain) -> Self {
        self.toolchain = Some(toolchain);
        self
    }

    /// Builds the designs and writes their bindings. On failure, it reports why and exits.
    pub fn compile(self) {
        if let Err(error) = self.try_compile() {
            error.diagnostics().iter().for_each(|it| eprintln!("{it}"));
            process::exit(1);
        }
    }

    /// As [`compile`](Self::compile), but returns a failure.
    pub fn try_compile(self) -> Result<()> {
        let cargo = Cargo::from_env()?;
        let (entries, groups) = self.contents(&cargo)?;
        let names = entries.iter().map(|entry| &*entry.design.name);
        let names = names.chain(groups.iter().map(|group| &*group.name));
        let modules = identifier::distinct(names, "design", "give one another name")?;

        let toolchain = self.toolchain.unwrap_or_else(Toolchain::from_env);
        let builder = Builder {
            toolchain: &cargo.configure(toolchain),
            cargo: &cargo,
            prebuilt: self.prebuilt.as_deref(),
            simulator: self.simulator,
        };
        let folder = cargo.out_dir.join("npu-build");
        bindings::clear_once(&folder)?;
        let mut builds = builder.build_all(&entries)?;
        for group in &groups {
            group.fuse(builds.iter_mut().flat_map(|it| &mut it.npu))?;
            group.fuse(builds.iter_mut().flat_map(|it| &mut it.simulator))?;
        }
        let designs = || modules.iter().map(String::as_str).zip(&builds);
        designs().try_for_each(|(module, builds)| bindings::write(&folder, module, builds))?;
        for (module, group) in modules[builds.len()..].iter().zip(&groups) {
            let members = designs().filter(|it| group.members.contains(&it.1.name));
            bindings::write_group(&folder, module, members)?;
        }
        cargo.finish(&folder)
    }

    fn contents(&self, cargo: &Cargo) -> Result<(Vec<Entry>, Vec<Group>)> {
        let (mut entries, mut groups) = (Vec::new(), self.groups.clone());
        for path in &self.manifests {
            cargo.watch(path);
            let manifest = Manifest::open(path)?;
            entries.extend(manifest.entries);
            groups.extend(manifest.groups);
        }
        entries.extend(self.designs.iter().map(|design| Entry {
            design: design.clone(),
            devices: Vec::new(),
        }));
        if entries.is_empty() {
            return Err(Error::new(ErrorKind::Usage, "there is no design to build")
                .help("call `.manifest(\"npu.toml\")` or `.design(..)` first"));
        }
        if !self.devices.is_empty() {
            for entry in &mut entries {
                entry.devices.clone_from(&self.devices);
            }
        }
        Ok((entries, groups))
    }
}

/// Embeds a design that [`Build`] has built, as a module with the design's name.
///
/// ```ignore
/// npu_build::include_design!(mul);
///
/// let program = mul::load(&session)?;
/// let mut c = session.alloc(mul::C_LEN)?;
/// program.run(mul::Args { a: &a, b: &b, c: &mut c })?;
/// ```
///
/// | Item | Is |
/// |---|---|
/// | `load`, `load_with` | Loads the build that fits a [`Session`](crate::Session) |
/// | `Program` | What they return, with `run`, `start` and `append_to`. It dereferences to [`Program`](crate::Program) |
/// | `Args` | A field for each argument: `&Buffer` for an input, `&mut Buffer` for an output, or a slice of either |
/// | `A_LEN`, … | The number of elements of each buffer |
///
/// The name of a group of [fused](crate::Artifact::fuse) designs gives a module that holds one such
/// module for each of them, and embeds the files that they share only once.
///
/// Attributes and a visibility may come before the name. Names are turned to snake case, and a
/// keyword gains an underscore: `in_`.
#[macro_export]
macro_rules! include_design {
    ($(#[$attribute:meta])* $visibility:vis $name:ident) => {
        $(#[$attribute])*
        #[doc = ""]
        #[doc = concat!("The design `", stringify!($name), "`, for an AMD XDNA NPU.")]
        #[allow(dead_code, unreachable_pub, clippy::all, clippy::pedantic)]
        $visibility mod $name {
            use $crate as npu;
            include!(concat!(
                env!("OUT_DIR", "add a build.rs that calls `npu_build::Build`"),
                "/npu-build/",
                stringify!($name),
                ".rs"
            ));
        }
    };
}
