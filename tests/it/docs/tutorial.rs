//! Follows docs/tutorial.md as a reader would. The heading of each block says what to do with it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Block, blocks};
use crate::common::{Outcome, Sandbox, repository};

struct Reader {
    sandbox: Sandbox,
    folder: PathBuf,
}

impl Reader {
    fn follow(&mut self, Block { heading, text }: Block<'_>) {
        match *heading.split(' ').collect::<Vec<_>>() {
            ["console"] => {
                for session in text.strip_prefix("$ ").unwrap().split("\n$ ") {
                    let (command, shown) = session.split_once('\n').unwrap_or((session, ""));
                    self.enter(command, shown);
                }
            }
            [_, "save", file] => fs::write(self.folder.join(file), text).unwrap(),
            [_, "quote", file] => {
                self.line_of(file, &text.lines().collect::<Vec<_>>());
            }
            ["diff", "edit", file] => text.split("@@\n").for_each(|it| self.edit(file, it)),
            // Commands that need an NPU or AMD's tools are left to `commands`.
            ["sh" | "text"] => {}
            _ => panic!("what does a reader do with a block of `{heading}`?"),
        }
    }

    /// The command must print the lines that are shown, and fail if one of them is an error.
    fn enter(&mut self, command: &str, shown: &str) {
        if let Some(folder) = command.strip_prefix("cd ") {
            return self.folder.push(folder);
        }
        let model = self.sandbox.command([""; 0]);
        let variables = model.get_envs().filter_map(|(name, it)| Some((name, it?)));
        let programs = Path::new(model.get_program()).parent().unwrap().display();
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("PATH={programs}:$PATH; {command} 2>&1")]);
        shell.current_dir(&self.folder).env_clear().envs(variables);
        let outcome = Outcome::of(shell.env("NPU_BUILD_BACKEND", "sim"));

        let printed = outcome.exits(shown.contains("error[").into()).stdout;
        let mut rest = printed.as_str();
        let pieces = shown.lines().flat_map(|it| it.split("..."));
        for piece in pieces.map(str::trim) {
            let found = rest.split_once(piece);
            (_, rest) = found.unwrap_or_else(|| panic!("`{command}` lacks `{piece}`:\n{printed}"));
        }
    }

    fn edit(&self, file: &str, hunk: &str) {
        let side = |other| {
            let lines = hunk.lines().filter(|it| !it.starts_with(other));
            Vec::from_iter(lines.map(|it| it.get(1..).unwrap_or_default()))
        };
        let (old, new, text) = (side('+'), side('-'), self.read(file));
        let (start, mut lines) = (self.line_of(file, &old), Vec::from_iter(text.lines()));
        lines.splice(start..start + old.len(), new);
        fs::write(self.folder.join(file), lines.join("\n") + "\n").unwrap();
    }

    /// Where the file has these lines, however they are indented.
    fn line_of(&self, file: &str, wanted: &[&str]) -> usize {
        let text = self.read(file);
        let lines = Vec::from_iter(text.lines().map(str::trim));
        let wanted = Vec::from_iter(wanted.iter().map(|it| it.trim()));
        let found = lines.windows(wanted.len()).position(|it| it == wanted);
        found.unwrap_or_else(|| panic!("{file} lacks {wanted:#?}"))
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn the_tutorial_goes_as_it_says() {
    let sandbox = Sandbox::new();
    let folder = sandbox.path("");
    let mut reader = Reader { sandbox, folder };
    let page = fs::read_to_string(repository("docs/tutorial.md")).unwrap();
    blocks(&page).for_each(|block| reader.follow(block));
    assert_eq!(reader.read("design.mlir").matches("aie.core(").count(), 2);
}
