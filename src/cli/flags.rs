//! The flags that say how builds are carried out.

use std::path::PathBuf;

use clap::Args;

use crate::build::Event;
use crate::cli::files::FileGuard;
use crate::cli::output::Output;
use crate::cli::progress::{Progress, Verbosity};
use crate::tools::{Launcher, Settings};
use crate::{Result, Toolchain};

/// Where AMD's tools are, and how they are started.
#[derive(Debug, Args)]
#[command(next_help_heading = "Tools")]
pub(in crate::cli) struct LocationOptions {
    /// mlir-aie's folder [default: $MLIR_AIE_INSTALL_DIR, or else searched for]
    #[arg(long, value_name = "DIR")]
    mlir_aie: Option<PathBuf>,

    /// The aiecc program [default: $AIECC_PATH, or else mlir-aie's]
    #[arg(long, value_name = "FILE")]
    aiecc: Option<PathBuf>,

    /// Peano's folder [default: $PEANO_INSTALL_DIR, or else searched for]
    #[arg(long, value_name = "DIR")]
    peano: Option<PathBuf>,

    /// Run every AMD tool as `CMD tool args...` [default: $IRON_TOOL_LAUNCHER]
    #[arg(long, value_name = "CMD", allow_hyphen_values = true)]
    launcher: Option<String>,

    /// Run every AMD tool in this Podman or Docker image
    #[arg(long, value_name = "IMAGE", conflicts_with = "launcher")]
    container: Option<String>,
}

/// Which tools and cache are used, and how much is said.
#[derive(Debug, Args)]
#[command(next_help_heading = "Tools")]
pub(in crate::cli) struct ToolOptions {
    #[command(flatten)]
    location: LocationOptions,

    /// Run at most N compilers at once, aiecc's own included [default: one for each CPU]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,

    /// Neither read nor write the cache
    #[arg(long)]
    no_cache: bool,

    /// Say why each step could not be taken from the cache
    #[arg(long)]
    explain: bool,

    /// Print every command, and the steps that the cache answers
    #[arg(short, long)]
    verbose: bool,

    /// Print no progress
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,
}

impl LocationOptions {
    pub fn settings(&self) -> Settings {
        let container = self.container.clone().map(Launcher::Container);
        Settings {
            aiecc: self.aiecc.clone(),
            mlir_aie: self.mlir_aie.clone(),
            peano: self.peano.clone(),
            launcher: container.or(self.launcher.clone().map(Launcher::Prefix)),
            ..Settings::default()
        }
    }
}

impl ToolOptions {
    /// A toolchain that shows its progress, and prints each warning as it comes.
    pub fn toolchain(&self, output: &Output) -> Result<Toolchain> {
        self.guarded_toolchain(output, &FileGuard::default())
    }

    /// The same, and it tells `guard` of every file that its builds read.
    pub fn guarded_toolchain(&self, output: &Output, guard: &FileGuard) -> Result<Toolchain> {
        let guard = guard.clone();
        let progress = Progress::new(*output, self.verbosity());
        let mut toolchain = Toolchain::from_env();
        toolchain.settings = self.location.settings();
        if let Some(jobs) = self.jobs {
            toolchain = toolchain.jobs(jobs);
        }
        let toolchain = toolchain.explain(self.explain);
        let toolchain = toolchain.observe(move |event| match event {
            Event::ReadFile(path) => guard.protect(path),
            _ => progress.show(event),
        });
        Ok(match self.no_cache {
            true => toolchain.no_cache(),
            false => toolchain,
        })
    }

    pub fn verbosity(&self) -> Verbosity {
        Verbosity::of(self.quiet, self.verbose)
    }
}
