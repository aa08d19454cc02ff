//! What the compiler reads, and what it would read now.

use std::fs;
use std::os::unix::fs::symlink;

use super::project::*;
use crate::common::Outcome;

/// A project whose kernel starts with `head`, built once.
fn including(head: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    project.write("scale.cc", kernel(head));
    for (name, text) in files {
        project.write(name, text);
    }
    project.starts(&[], BOTH);
    project.starts(&[], NOTHING);
    project
}

#[track_caller]
fn notices(project: &Project, header: &str, reason: &str) {
    let before = project.outputs("build");
    project.write(header, factor(header.len() + 100));
    project.misses(&[], BOTH, reason);
    assert!(project.outputs("build") != before);
}

#[test]
fn a_header_at_any_depth_and_of_any_name() {
    let name = "include/caf\u{e9} $1 #2.h";
    let nested = "\u{feff}#include \"caf\u{e9} $1 #2.h\"\r\n";
    let files = [("include/factor.h", nested), (name, &factor(3))];
    let project = including("#include <factor.h>", &files);
    edit_unseen(&project.path(name), "3", "4");
    project.misses(&[], BOTH, &format!("`{name}` changed"));
    edit_unseen(&project.path(name), "4", "3");
    project.starts(&[], NOTHING);
    project.is_right(&[]);
}

#[test]
fn a_header_that_is_gone_fails_the_build() {
    let project = Project::built();
    fs::remove_file(project.path("include/factor.h")).unwrap();
    let outcome = Outcome::of(&mut project.building(&[])).exits(1);
    outcome.mentions(&["`include/factor.h` is gone"]);
}

#[test]
fn a_header_that_is_not_read_does_not_matter() {
    let head = "#include \"factor.h\"\n#if 0\n#include \"unused.h\"\n#endif";
    let project = including(head, &[("first/factor.h", &factor(2))]);
    project.write("first/unused.h", "edited");
    project.write("include/factor.h", "shadowed");
    project.write("unrelated.h", "new");
    project.starts(&[], NOTHING);
}

#[test]
fn a_new_header_shadows_an_old_one() {
    let project = Project::built();
    notices(&project, "first/factor.h", "`first/factor.h` is new");
    notices(&project, "factor.h", "`factor.h` is new");
    fs::remove_file(project.path("factor.h")).unwrap();
    fs::remove_file(project.path("first/factor.h")).unwrap();
    project.starts(&[], NOTHING);
    project.is_right(&[]);
}

#[test]
fn one_of_many_headers_is_shadowed() {
    let head: String = (0..8).map(|n| format!("#include <{n}.h>\n")).collect();
    let names: Vec<_> = (0..8).map(|n| format!("include/{n}.h")).collect();
    let files: Vec<_> = names.iter().map(|name| (&**name, "")).collect();
    let project = including(&(head + "#ifndef FACTOR\n#define FACTOR 1\n#endif"), &files);
    notices(&project, "first/5.h", "`first/5.h` is new");
}

#[test]
fn a_shadow_in_a_new_subfolder_or_beside_a_header() {
    let files = [("include/sub/outer.h", "#include \"factor.h\"")];
    let project = including("#include <sub/outer.h>", &files);
    notices(&project, "include/sub/factor.h", "sub/factor.h` is new");
    notices(&project, "first/sub/outer.h", "`first/sub` is new");
}

#[test]
fn a_shadow_of_a_system_header() {
    let head = "#include <stdint.h>\n#ifndef FACTOR\n#define FACTOR 1\n#endif";
    let project = including(head, &[]);
    notices(&project, "include/stdint.h", "`include/stdint.h` is new");
}

#[test]
fn a_shadow_of_a_header_that_a_macro_names() {
    let project = including("#define NAME \"factor.h\"\n#include NAME", &[]);
    notices(&project, "first/factor.h", "`first/factor.h` is new");
}

#[test]
fn a_shadow_in_a_folder_of_isystem_or_of_a_forced_header() {
    let mut project = Project::new();
    project.write("scale.cc", kernel(""));
    project.write("late/forced.h", factor(3));
    let flags = [
        "-isystem", "early", "-isystem", "late", "-include", "forced.h",
    ];
    (project.arguments).extend(flags.map(|flag| format!("--kernel-flag={flag}")));
    project.starts(&[], BOTH);
    notices(&project, "early/forced.h", "`early` is new");
    notices(&project, "forced.h", "`forced.h` is new");
}

#[test]
fn a_shadow_in_a_folder_however_its_flag_is_spelled() {
    let project = Project::unchecked();
    project.write("scale.cc", kernel("#include \"late.h\""));
    project.write("late/late.h", factor(3));
    let flags = [
        "--include-directory=a",
        "-Wp,-Ib",
        "-Xpreprocessor -I -Xpreprocessor c",
        "--include-directory-after=d",
    ];
    let flags = flags.join(" ") + " --include-directory-after=late";
    project.write("flags", flags);
    project.starts(&["--kernel-flag=@flags"], BOTH);
    for (value, folder) in (4..).zip(["d", "c", "b", "a"]) {
        project.write(format!("{folder}/late.h"), factor(value));
        project.misses(&["--kernel-flag=@flags"], BOTH, "is new");
    }
}

#[test]
fn a_search_that_cannot_be_followed_is_not_kept() {
    let (project, flag) = (Project::unchecked(), ["--kernel-flag=--sysroot=/"]);
    project.starts(&flag, BOTH);
    project.starts(&flag, COMPILER).mentions(&["`--sysroot`"]);
}

#[test]
fn a_header_that_was_only_asked_after() {
    let head = "#if __has_include(<tuning.h>)\n#define FACTOR 2\n#else\n#define FACTOR 1\n#endif";
    notices(
        &including(head, &[]),
        "include/tuning.h",
        "tuning.h` is new",
    );
}

#[test]
fn include_folders_that_appear_move_or_swap() {
    let mut project = Project::new();
    project.arguments.truncate(2);
    let missing = project.sandbox.outside("not/yet/there");
    let first = format!("-I{}", missing.display());
    project.starts(&[&first, "-Iinclude"], BOTH);
    let other = project.sandbox.outside("other");
    project.write(other.join("factor.h"), factor(4));
    let other = format!("-I{}", other.display());
    project.misses(&[&other, "-Iinclude"], BOTH, "an include folder changed");
    project.write(missing.join("factor.h"), factor(5));
    project.misses(&[&first, "-Iinclude"], BOTH, "factor.h` changed");
    project.is_right(&["-Iinclude", &first]);
}

#[test]
fn a_link_that_points_elsewhere() {
    let project = Project::new();
    project.write("one/factor.h", factor(1));
    project.write("two/factor.h", factor(2));
    for target in ["one", "two"] {
        fs::remove_dir_all(project.path("first")).unwrap();
        symlink(target, project.path("first")).unwrap();
        project.starts(&[], BOTH);
        project.starts(&[], NOTHING);
    }
}

#[test]
fn a_header_above_the_project_is_the_copys_own() {
    let mut project = Project::new();
    project.write(
        "kernels/scale.cc",
        kernel("#include \"../include/factor.h\""),
    );
    project.write(
        "kernels/scale.mlir",
        fs::read(project.path("scale.mlir")).unwrap(),
    );
    project.arguments = vec!["kernels/scale.mlir".into(), "kernels/scale.cc".into()];
    project.starts(&[], BOTH);
    let copy = project.copy("copy");
    copy.starts(&[], NOTHING);
    notices(&copy, "include/factor.h", "factor.h` changed");
}

/// A copy still reads the first checkout's header, however well its own matches.
#[test]
fn a_header_named_by_its_full_path_does_not_move() {
    let base = Project::new();
    for way in ["source", "flag", "variable"] {
        let mut project = base.copy(way);
        project.arguments.truncate(2);
        let folder = project.path("include").display().to_string();
        match way {
            "source" => project.replace("scale.cc", "factor.h", &format!("{folder}/factor.h")),
            "flag" => (project.arguments)
                .extend(["-isystem", &folder].map(|it| format!("--kernel-flag={it}"))),
            _ => project = project.with("CPATH", folder),
        }
        project.build(&[]);
        let copy = project.copy(&format!("copy with {way}"));
        project.write("include/factor.h", factor(4));
        copy.is_right(&[]);
    }
}

#[test]
fn a_path_that_is_built_into_the_object_stays_with_its_checkout() {
    let project = Project::new();
    project.tools.after(
        "clang++",
        "while [ \"$1\" != -o ]; do shift; done; echo \"$PWD/x\" >>\"$2\"",
    );
    project.starts(&[], BOTH);
    project.starts(&[], NOTHING);
    project.copy("copy").misses(&[], BOTH, "was built in");
}

#[test]
fn a_kernel_that_reads_the_clock_is_compiled_each_time() {
    let project = including(
        "// __TIME__ in a comment is harmless.\n#include \"factor.h\"",
        &[],
    );
    project.write("include/factor.h", factor("sizeof __TIME__"));
    project.starts(&[], BOTH);
    project.starts(&[], COMPILER).mentions(&["`__TIME__`"]);
}

#[test]
fn what_changes_during_a_build_is_not_kept() {
    let four = "echo '#define FACTOR 4' >";
    for (tool, edit) in [
        ("clang++", format!("{four} include/factor.h")),
        ("clang++", format!("{four} first/factor.h")),
        ("clang++", "sed -i 's/FACTOR /7 /' scale.cc".into()),
        ("clang++", "mv include old && mv spare include".into()),
        ("aiecc", format!("{four} include/factor.h")),
    ] {
        let project = Project::new();
        project.write("spare/factor.h", factor(5));
        let folder = &project.folder;
        project
            .tools
            .after(tool, &format!("cd {folder:?} && {edit}"));
        project.starts(&[], BOTH);
        project.tools.after(tool, "");
        project.misses(&[], BOTH, "scale.cc");
    }
}

#[test]
fn nor_is_what_changes_and_changes_back() {
    let project = Project::new();
    let source = project.path("scale.cc");
    let save = format!("cp -p {source:?} saved; sed -i 's/FACTOR /7 /' {source:?}");
    project.tools.before("clang++", &save);
    project
        .tools
        .after("clang++", &format!("cp -p saved {source:?}"));
    project.starts(&[], BOTH);
    project.tools.before("clang++", "");
    project.tools.after("clang++", "");
    project.misses(&[], BOTH, "`scale.cc` changed during the build");
}

#[test]
fn a_new_header_answers_a_has_include_of_a_macro() {
    let probe = "#if __has_include(NAME)\n#include NAME\n#else\n#define FACTOR 1\n#endif";
    for definition in [
        "#define NAME \"user.h\"",
        "#define A <user.h>\n#define NAME A",
    ] {
        let project = including(&format!("{definition}\n{probe}"), &[]);
        notices(&project, "include/user.h", "`include/user.h` is new");
    }

    let mut project = Project::new();
    project.write("scale.cc", kernel(probe));
    project.arguments.push("-DNAME=\"user.h\"".into());
    project.starts(&[], BOTH);
    project.starts(&[], NOTHING);
    notices(&project, "user.h", "`user.h` is new");

    // Only a preprocessor can tell this name.
    let quoted = format!("#define QUOTE(x) #x\n#define NAME QUOTE(other.h)\n{probe}");
    project.arguments.pop();
    project.write("scale.cc", kernel(&quoted));
    project.build(&[]);
    project.write("other.h", factor(9));
    project.is_right(&[]);
}
