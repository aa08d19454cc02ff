//! A small project, with doubles of the tools.

use std::ops::Deref;

use super::doubles::{Doubles, SCALE_DESIGN, SCALE_KERNEL, Start};
use super::{Outcome, Sandbox};

/// A folder with `design.mlir` and `scale.cc`, and tools to build them with.
pub struct Project {
    pub sandbox: Sandbox,
    pub tools: Doubles,
}

impl Project {
    pub fn new() -> Self {
        Self::with(Doubles::new)
    }

    pub fn of_release(release: &str) -> Self {
        Self::with(|sandbox| Doubles::of_release(sandbox, release))
    }

    fn with(tools: impl FnOnce(&Sandbox) -> Doubles) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("design.mlir", SCALE_DESIGN);
        sandbox.write("scale.cc", SCALE_KERNEL);
        let tools = tools(&sandbox);
        Self { sandbox, tools }
    }

    /// Runs `npu-build` with arguments as a shell would split them.
    pub fn build(&self, arguments: &str) -> Outcome {
        self.tools.run(self, shlex::split(arguments).unwrap())
    }

    /// The tools that a successful build starts.
    #[track_caller]
    pub fn started_by(&self, arguments: &str) -> Vec<String> {
        self.tools.take_starts();
        self.build(arguments).succeeds();
        self.tools.take_tools()
    }

    /// The last start of `tool` since this was last asked.
    pub fn last(&self, tool: &str) -> Start {
        let mut starts = self.tools.take_starts().into_iter();
        starts.rfind(|start| start.tool == tool).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, file: &str, from: &str, to: &str) {
        let text = String::from_utf8(self.read(file)).unwrap();
        assert!(text.contains(from), "no `{from}` in {file}");
        self.write(file, text.replace(from, to));
    }

    /// Makes the core call these functions, each from its file, in place of `scale`.
    pub fn calls(&self, functions: &[(&str, &str)]) {
        let line = |part: &str| SCALE_DESIGN.lines().find(|it| it.contains(part)).unwrap();
        let mut design = SCALE_DESIGN.to_owned();
        for line in [line("func.func"), line("func.call")] {
            let copy = |(symbol, file): &(&str, &str)| {
                line.replace("scale.o", file)
                    .replace("@scale", &format!("@{symbol}"))
            };
            design = design.replace(
                line,
                &functions.iter().map(copy).collect::<Vec<_>>().join("\n"),
            );
        }
        self.write("design.mlir", design);
    }

    /// Writes a source that defines this function.
    pub fn defines(&self, file: &str, symbol: &str) {
        self.write(file, SCALE_KERNEL.replace("scale", symbol));
    }

    pub fn json(&self, file: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(file)).unwrap()
    }

    pub fn files_in(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().into_iter().flatten();
        let mut names: Vec<_> = entries
            .map(|it| it.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

pub const SCALE: &str = "design.mlir scale.cc";
pub const NONE: [&str; 0] = [];
