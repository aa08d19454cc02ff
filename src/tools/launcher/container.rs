//! The `run` command of Podman or Docker, with mounts, working directory and user worked out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use nix::unistd::{getegid, geteuid};

use super::{Access, assignments};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{Invocation, env};

/// A mount on one of these would hide the image's own programs.
const SYSTEM_FOLDERS: [&str; 10] = [
    "/",
    "/bin",
    "/etc",
    "/lib",
    "/opt",
    "/usr",
    "/usr/bin",
    "/usr/lib",
    "/usr/local",
    "/var",
];

fn engine(image: &str) -> Result<PathBuf> {
    if image.is_empty() || image.starts_with('-') {
        let message = format!("`{image}` is not the name of a container image");
        return Err(Error::new(ErrorKind::Usage, message));
    }
    let engine = match env::var("NPU_BUILD_CONTAINER_ENGINE") {
        Some(name) => env::program(name),
        None => env::program("podman").or_else(|| env::program("docker")),
    };
    engine.ok_or_else(|| {
        let message = format!("found no Podman or Docker to run the image `{image}`");
        Error::new(ErrorKind::Unavailable, message)
            .help("install one, or name the program in NPU_BUILD_CONTAINER_ENGINE")
    })
}

pub(super) fn wrap(image: &str, tool: &Invocation, access: &Access) -> Result<Invocation> {
    let engine = &engine(image)?;
    let name = format!("npu-build-{:016x}", fastrand::u64(..));
    let mut run = Invocation::new(engine)
        .args(["run", "--rm", "--network=none", "--env=HOME=/tmp"])
        // Relabelling for SELinux would change the user's own folders.
        .arg("--security-opt=label=disable")
        .joined("--name=", &name)
        .joined("--user=", user(engine));
    for folder in outermost(&access.read) {
        run = run.arg(mount(&folder, "ro"));
    }
    for folder in &access.write {
        run = run.arg(mount(folder, "rw"));
    }
    for assignment in assignments(tool) {
        run = run.joined("--env=", assignment);
    }
    if let Some(folder) = &tool.folder {
        run = run.joined("--workdir=", folder);
    }
    run = run.args(["--entrypoint=", image]).args(tool.words());
    // The first process of a container ignores the signals that it has no handler for.
    let stop = Invocation::new(engine).args(["kill", &name]);
    run.on_interrupt = Some(Box::new(stop));
    Ok(run)
}

/// The user to run as, so that the outputs belong to us. A rootless engine maps root to us.
fn user(engine: &Path) -> String {
    let name = engine.file_name().unwrap_or_default();
    // The podman-docker package installs a script under Docker's name.
    let is_podman = name.to_string_lossy().contains("podman")
        || std::fs::metadata(engine).is_ok_and(|it| it.len() < 4096)
            && std::fs::read_to_string(engine).is_ok_and(|it| it.contains("podman"));
    // Only Docker knows which daemon its settings and contexts choose.
    static IS_ROOTLESS: OnceLock<bool> = OnceLock::new();
    let is_rootless = || {
        let question = Invocation::new(engine).args(["info", "--format={{.SecurityOptions}}"]);
        question
            .ask()
            .is_ok_and(|it| it.stdout.contains("name=rootless"))
    };
    if is_podman || *IS_ROOTLESS.get_or_init(is_rootless) {
        return "0:0".to_owned();
    }
    format!("{}:{}", geteuid(), getegid())
}

/// The folders to mount: each existing one by its given and its real path, unless another holds it.
fn outermost(folders: &[PathBuf]) -> Vec<PathBuf> {
    let spellings = |folder: &PathBuf| {
        let is_direct = !folder.iter().any(|step| step == "..");
        let given = is_direct.then(|| folder.components().collect());
        given.into_iter().chain(folder.canonicalize().ok())
    };
    let is_system = |folder: &PathBuf| SYSTEM_FOLDERS.iter().any(|it| folder == Path::new(it));
    let all: BTreeSet<PathBuf> = (folders.iter().flat_map(spellings))
        .filter(|folder| folder.is_dir() && !is_system(folder))
        .collect();
    let is_outermost = |folder: &&PathBuf| !folder.ancestors().skip(1).any(|it| all.contains(it));
    all.iter().filter(is_outermost).cloned().collect()
}

/// `--volume` splits at colons, and `--mount` takes CSV, which older Podmans do not unquote.
fn mount(folder: &Path, mode: &str) -> String {
    let folder = folder.to_string_lossy();
    if !folder.contains(':') {
        return format!("--volume={folder}:{folder}:{mode}");
    }
    let field = |key| match folder.contains([',', '"']) {
        true => format!("\"{key}={}\"", folder.replace('"', "\"\"")),
        false => format!("{key}={folder}"),
    };
    let (source, target, read_only) = (field("source"), field("target"), mode == "ro");
    format!("--mount=type=bind,{source},{target},readonly={read_only}")
}
