//! The double of Podman, whose one image, `iron`, holds the tools' doubles. It takes bubblewrap.

use std::path::PathBuf;
use std::process::Command;

use super::super::{Outcome, Sandbox, script};
use super::{Doubles, executable};

pub struct Engine {
    program: PathBuf,
    image: PathBuf,
}

impl Engine {
    /// Where the tools are within the image.
    pub const INSIDE: &str = "/opt/only-inside";

    pub fn new(sandbox: &Sandbox) -> Self {
        let (program, image) = (sandbox.outside("engine"), sandbox.outside("image"));
        Doubles::at(&image, "1.4.4");
        let rewrite = r#"grep -rlF "$0" "$0" | xargs sed -i "s|$0|$1|g""#;
        let mut moving = Command::new("sh");
        Outcome::of(moving.args(["-c", rewrite]).arg(&image).arg(Self::INSIDE)).succeeds();
        script(&program, &format!("exec {:?} engine \"$@\"", executable()));
        Self { program, image }
    }

    /// Makes `command` use this engine.
    pub fn serve<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("NPU_BUILD_CONTAINER_ENGINE", &self.program);
        command.env("IMAGE_FOLDER", &self.image)
    }
}
