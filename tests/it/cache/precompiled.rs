//! Peano's precompiled headers give the object that it would make without them.

use super::project::{Project, edit_unseen, factor};

/// `large.h` is large enough to be worth precompiling, and the kernel's code depends on it.
fn project() -> Project {
    let project = Project::unchecked().with("NPU_BUILD_HEADER_CACHE", "");
    let padding = "// Some more of a library.\n".repeat(40_000);
    let text = format!("#ifndef LARGE\n#define LARGE\n{padding}const int large = 10;\n#endif\n");
    project.write("include/large.h", text);
    project
}

/// Builds a new version of the kernel. Returns whether it precompiled, and whether it used that.
#[track_caller]
fn edit(project: &Project, preamble: &str) -> [bool; 2] {
    let body = format!("*out = large * FACTOR + {};", fastrand::u16(..));
    let kernel = format!("{preamble}\nextern \"C\" void scale(int *, int *out) {{ {body} }}\n");
    project.write("scale.cc", kernel);
    project.tools.take_starts();
    project.is_right(&[]);
    let starts = project.tools.take_starts();
    ["-fno-pch-timestamp", "-include-pch"].map(|flag| starts.iter().any(|it| it.has(flag)))
}

const PLAIN: [bool; 2] = [false, false];
const MADE: [bool; 2] = [true, true];
const REUSED: [bool; 2] = [false, true];

#[test]
fn a_preamble_is_precompiled_at_its_second_use_and_until_anything_changes() {
    let project = project();
    let preamble = "// A kernel.\n#include \"factor.h\"\n#define X \\\n 1\n#include <large.h>";
    for expected in [PLAIN, MADE, REUSED] {
        assert_eq!(edit(&project, preamble), expected);
    }
    assert_eq!(edit(&project, &preamble.replace(" 1", " 2")), PLAIN);

    // A header beside the kernel now comes first.
    project.write("factor.h", factor(4));
    for expected in [PLAIN, MADE] {
        assert_eq!(edit(&project, preamble), expected);
    }

    // The kernel's object depends on the headers that were precompiled.
    edit_unseen(&project.path("include/large.h"), "= 10", "= 11");
    project.is_right(&[]);
    assert_eq!(edit(&project, preamble), MADE);
    project.write("first/large.h", "const int large = 12;");
    assert_eq!(edit(&project, preamble), PLAIN);
}

#[test]
fn a_preamble_that_cannot_be_read_twice_is_not_precompiled() {
    let project = project();
    project.write("unguarded.h", "int count;\n#define FACTOR 1\n");
    let toggle = "#undef FACTOR\n#ifdef LARGE\n#define FACTOR 2\n#else\n#define FACTOR 3\n#endif";
    project.write("toggle.h", toggle);
    for header in ["unguarded.h", "toggle.h"] {
        let preamble = format!("#include \"{header}\"\n#include <large.h>");
        assert_eq!([(); 2].map(|()| edit(&project, &preamble)), [PLAIN; 2]);
    }
}
