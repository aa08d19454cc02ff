//! The cache's folder, and `npu-build cache`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use super::project::*;
use crate::common::Outcome;

#[test]
fn stats_count_entries_hits_and_misses() {
    let project = Project::unchecked();
    assert_eq!(project.stat("entries"), 0);
    for chore in ["gc", "verify", "clear"] {
        project.upkeep(&[chore]).succeeds();
    }
    assert!(!project.cache.exists(), "looking makes no cache");

    project.starts(&[], BOTH);
    project.starts(&[], NOTHING);
    let figures = ["entries", "misses", "hits", "max_bytes"].map(|name| project.stat(name));
    assert_eq!(figures, [3, 3, 1, 5 << 30]);
    let text = Outcome::of(&mut project.command(&["cache", "stats"])).succeeds();
    text.mentions(&["entries  3", "of 5.0 GiB", "1 local"]);
}

#[test]
fn the_default_folder_follows_xdg() {
    let project = Project::new().with("NPU_BUILD_CACHE", "");
    let folder = |project: &Project| project.upkeep(&["stats"]).json()["folder"].clone();
    let home = project.sandbox.outside("home/.cache/npu-build");
    assert_eq!(folder(&project), home.to_str().unwrap());
    assert_eq!(
        folder(&project.with("XDG_CACHE_HOME", "/x")),
        "/x/npu-build"
    );
}

#[test]
fn no_cache_neither_reads_nor_writes() {
    let project = Project::new();
    project
        .starts(&["--no-cache"], BOTH)
        .mentions(&["turned off"]);
    assert!(!project.cache.exists());
    project.starts(&[], BOTH);
    project.starts(&["--no-cache"], BOTH);
}

#[test]
fn editing_an_output_does_not_reach_the_entry() {
    let project = Project::built();
    let outputs = project.outputs("build");
    (files_below(&project.path("build")).iter()).for_each(|file| append(file, "scribble"));
    project.starts(&[], NOTHING);
    assert!(project.outputs("build") == outputs);
}

#[test]
fn a_damaged_entry_is_a_miss() {
    let project = Project::built();
    let outputs = project.outputs("build");
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
        },
        |bytes| bytes.truncate(bytes.len() / 2),
        Vec::clear,
    ];
    for (damage, only) in damages.into_iter().zip(["products", "", ""]) {
        for file in files_below(&project.cache.join("npu-build-v1").join(only)) {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        project.starts(&[], BOTH);
        project.starts(&[], NOTHING);
        assert!(project.outputs("build") == outputs);
    }
}

#[test]
fn verify_removes_what_is_damaged_or_misplaced() {
    let project = Project::unchecked();
    project.starts(&[], BOTH);
    project.upkeep(&["verify"]).succeeds();
    let products = files_below(&project.cache.join("npu-build-v1/products"));
    fs::copy(&products[0], &products[1]).unwrap();
    append(&products[2], "!");
    let report = project.upkeep(&["verify"]).exits(1).json();
    assert_eq!(report["damaged"].as_array().unwrap().len(), 2);
    project.upkeep(&["verify"]).succeeds();
    assert_eq!(project.stat("entries"), 1);
    project.is_right(&[]);
}

#[test]
fn gc_evicts_the_least_recently_used() {
    let project = Project::new();
    project.write("include/factor.h", factor("N"));
    let mut sizes = Vec::new();
    for define in ["-DN=1", "-DN=2", "-DN=3"] {
        project.starts(&[define], BOTH);
        sizes.push(project.stat("bytes"));
    }
    project.starts(&["-DN=1"], NOTHING);
    // The first's object and xclbin have not been used since, only its whole build.
    let room = sizes[1] - (sizes[1] - sizes[0]) / 2;
    project
        .upkeep(&["gc", &format!("--max-size={room}")])
        .succeeds();
    assert!(project.stat("bytes") <= room);
    project.starts(&["-DN=1"], NOTHING);
    project.starts(&["-DN=3"], NOTHING);
    project.starts(&["-DN=2"], BOTH);
}

#[test]
fn builds_keep_the_cache_within_its_limit() {
    let project = Project::built();
    let limit = project.stat("bytes") * 2;
    let project = project.with("NPU_BUILD_CACHE_SIZE", limit.to_string());
    for value in 4..8 {
        project.write("include/factor.h", factor(value));
        project.starts(&[], BOTH);
        assert!(project.stat("bytes") <= limit);
    }
    project.starts(&[], NOTHING);

    let tiny = project.with("NPU_BUILD_CACHE_SIZE", "1");
    tiny.write("include/factor.h", factor(9));
    tiny.starts(&[], BOTH);
    tiny.starts(&[], NOTHING);
}

#[test]
fn a_size_that_makes_no_sense_is_named() {
    let project = Project::new();
    project
        .upkeep(&["gc", "--max-size=lots"])
        .exits(2)
        .mentions(&["not a size"]);
    let outcome = project.with("NPU_BUILD_CACHE_SIZE", "lots").build(&[]);
    outcome.mentions(&["NPU_BUILD_CACHE_SIZE is ignored"]);
}

#[test]
fn clear_and_gc_delete_only_what_the_cache_made() {
    for chore in [&["clear"][..], &["gc", "--max-size=0"]] {
        let mut project = Project::new();
        project.cache = project.folder.clone();
        project.starts(&[], BOTH);
        let lookalike = "0123456789abcdef".repeat(4);
        let own = project.cache.join("npu-build-v1");
        let foreign = [
            project.path(&lookalike),
            project.path("products").join(&lookalike),
            project.path("partial-results"),
            own.join("products/notes.txt"),
        ];
        foreign.iter().for_each(|path| project.write(path, "mine"));
        _ = fs::remove_dir_all(own.join("hashes"));
        symlink("../products", own.join("hashes")).unwrap();
        symlink(&foreign[0], own.join("products").join(&lookalike)).unwrap();
        let is_users =
            |path: &std::path::PathBuf| !path.starts_with(&own) || foreign.contains(path);
        let mut kept = files_below(&project.folder);
        kept.retain(is_users);

        project.upkeep(chore).succeeds();
        let mut left = files_below(&project.folder);
        left.retain(|it| *it != own.join("counters") && *it != own.join("CACHEDIR.TAG"));
        assert_eq!(left, kept);
        project.starts(&[], BOTH);
    }
}

#[test]
fn a_cache_that_cannot_be_made_costs_one_warning() {
    let mut project = Project::new();
    project.cache = project.path("scale.cc/cache");
    let log = project.starts(&[], BOTH).stderr;
    assert_eq!(log.matches("cannot write to the cache").count(), 1, "{log}");
    let record = fs::read_to_string(project.path("build/scale.json")).unwrap();
    assert!(!record.contains("cannot write"), "{record}");
}

/// Builds with something mounted over the cache. Permissions would not stop root.
fn build_with_mount(project: &Project, mount: &[&str]) -> Outcome {
    let inner = project.building(&[]);
    let mut command = Command::new("bwrap");
    command
        .args(["--dev-bind", "/", "/"])
        .args(mount)
        .arg(&project.cache);
    command.arg(inner.get_program()).args(inner.get_args());
    let variables = inner.get_envs().filter_map(|(name, it)| Some((name, it?)));
    command
        .env_clear()
        .envs(variables)
        .current_dir(&project.folder);
    Outcome::of(&mut command).succeeds()
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_read_only_or_full_cache_does_not_fail_the_build() {
    let project = Project::built();
    let read_only = ["--ro-bind", project.cache.to_str().unwrap()];
    let log = build_with_mount(&project.copy("copy"), &read_only).stderr;
    assert_eq!(project.tools.take_tools(), NOTHING);
    assert!(!log.contains("warning"), "{log}");

    project.write("include/factor.h", factor(4));
    let expected = project.uncached(&[]);
    build_with_mount(&project, &read_only).mentions(&["Read-only file system"]);
    assert!(project.outputs("build") == expected);
    fs::remove_dir_all(project.path("build")).unwrap();
    build_with_mount(&project, &["--size", "8192", "--tmpfs"]).mentions(&["No space left"]);
    assert!(project.outputs("build") == expected);
}
